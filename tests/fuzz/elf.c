/* Any file is refused with a hint, or is an image whose promises hold.
 *
 * A crash file that appears while the run goes on is from the worker, where libdwarf's faults are
 * meant to end. To see its report, run it with ASAN_OPTIONS=log_path=FILE. */
#include "elf/cfi.h"
#include "elf/source.h"
#include "elf/symbols.h"
#include "elf/types.h"
#include "fuzz.h"
#include "unwind/bound/bound.h"
#include "unwind/unwind.h"

enum { PROBES_PER_FUNCTION = 16 };

static void assert_printable(const char *text)
{
    g_assert(!text || g_utf8_validate(text, -1, NULL));
    for (; text && *text; text++)
        g_assert(!g_ascii_iscntrl(*text));
}

static void probe_function(const Image *image, const Symbol *function)
{
    assert_printable(symbol_name(image, function));
    uint32_t step = function->range.size / PROBES_PER_FUNCTION + 1;
    for (uint64_t offset = 0; offset < function->range.size; offset += step) {
        uint32_t address = function->range.address + offset;
        g_assert(image_is_code(image, address) && image_function_at(image, address));
        SourceFrame frames[SOURCE_MAX_FRAMES];
        for (size_t i = image_source_at(image, address, frames); i--;) {
            assert_printable(frames[i].function);
            assert_printable(frames[i].file);
        }
    }
}

static void probe_cfi(const Image *image)
{
    size_t count;
    const CfiRow *rows = image_cfi_rows(image, &count);
    for (size_t i = 0; i < count; i++)
        g_assert(image_cfi_at(image, rows[i].range.address) == &rows[i]);
}

static void probe_types(const Image *image)
{
    const Type *task = type_element(image_variable_type(image, "current_task"));
    uint32_t offset;
    type_size(type_member(task, "name", &offset));
    type_size(type_member(task, "high", &offset));
    type_size(image_find_type(image, "queue"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Image) image = image_open((const char *[]){ fuzz_file(data, size), NULL }, &error);
    if (!image) {
        g_assert(strstr(error->message, "\nhint: "));
        return 0;
    }
    size_t count;
    const Symbol *functions = image_functions(image, &count);
    for (size_t i = 0; i < count; i++)
        probe_function(image, &functions[i]);
    probe_cfi(image);
    probe_types(image);
    unwinder_free(unwinder_new(image, (UnwindOptions){ .method = UNWIND_AUTO }));
    g_autoptr(Bounds) bounds = bounds_new(image, &(BoundSetup){ 0 }, NULL);
    for (guint i = 0; bounds && i < bounds->stacks->len; i++) {
        const StackBound *stack = &g_array_index(bounds->stacks, StackBound, i);
        g_assert((stack->bound == NO_BOUND) == (stack->unresolved->len > 0));
    }
    return 0;
}
