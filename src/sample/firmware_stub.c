#include "sample/firmware_stub.h"

#include "elf/symbols.h"

/* Not image_read(): a table of constructors beside the constants makes their section writable. */
static bool read_constant(const Image *image, uint32_t address, void *bytes, uint32_t size)
{
    const Segment *segment = image_segment_at(image, address);
    if (!segment || segment->range.size - (address - segment->range.address) < size)
        return false;
    memcpy(bytes, segment->bytes + (address - segment->range.address), size);
    return true;
}

bool stub_find(const Image *image, const StubPart *part, void *info, uint32_t size, GError **error)
{
    const char *path = image_file(image, 0)->path;
    const Symbol *symbol = image_find_symbol(image, part->symbol);
    uint32_t version;
    if (!symbol || !read_constant(image, symbol->range.address, &version, sizeof version))
        return fail(error, FAILURE_INPUT, "%s has no symbol %s\nhint: link firmware-stub/%s and %s",
                    path, part->symbol, part->file, part->advice);
    if (version != part->version || !read_constant(image, symbol->range.address, info, size))
        return fail(error, FAILURE_INPUT,
                    "%s has version %u of %s, and this fpprof knows version %u\n"
                    "hint: build it with the firmware-stub/ that came with this fpprof",
                    path, version, part->file, part->version);
    return true;
}

bool stub_check_ram(const Image *image, const StubPart *part, uint32_t address, uint64_t size,
                    GError **error)
{
    const Range *ram = image_ram_at(image, address);
    if (ram && address % 4 == 0 && size > 0 && size <= ram->size - (address - ram->address))
        return true;
    return fail(error, FAILURE_INPUT,
                "%s: %s names memory that is not RAM\nhint: rebuild it with an unchanged %s",
                image_file(image, 0)->path, part->symbol, part->file);
}

static void add_range(GArray *ranges, uint32_t low, uint32_t high)
{
    FpprofRange range = { low, high };
    g_array_append_val(ranges, range);
}

void stub_fill_ranges(const Image *image, FpprofRange ranges[FPPROF_RANGE_COUNT])
{
    g_autoptr(GArray) wide = g_array_new(false, false, sizeof(FpprofRange));
    for (size_t i = 0; i < image_file_count(image); i++) {
        const VectorTable *vectors = image_file(image, i)->vectors;
        const Range *ram = vectors ? image_ram_at(image, vectors->initial_sp - 1) : NULL;
        if (ram && ram->address + ram->size != vectors->initial_sp)
            add_range(wide, ram->address, vectors->initial_sp);
    }
    size_t ram_count;
    const Range *ram = image_ram(image, &ram_count);
    for (size_t i = 0; i < ram_count; i++)
        add_range(wide, ram[i].address, ram[i].address + ram[i].size);

    size_t count = MIN(wide->len, FPPROF_RANGE_COUNT);
    memset(ranges, 0, FPPROF_RANGE_COUNT * sizeof *ranges);
    for (size_t i = 0; i < count; i++)
        ranges[FPPROF_RANGE_COUNT - count + i] = g_array_index(wide, FpprofRange, i);
}

static bool is_inside_any(const FpprofRange *ranges, FpprofRange inner)
{
    for (size_t i = 0; i < FPPROF_RANGE_COUNT; i++)
        if (ranges[i].low <= inner.low && inner.low < inner.high && inner.high <= ranges[i].high)
            return true;
    return false;
}

bool stub_add_task_ranges(const Rtos *rtos, Target *target, FpprofRange ranges[FPPROF_RANGE_COUNT],
                          GError **error)
{
    g_autoptr(GArray) handles = g_array_new(false, false, sizeof(uint32_t));
    bool is_complete;
    if (!rtos_list_tasks(rtos, target, handles, &is_complete, error))
        return false;
    FpprofRange *range = ranges;
    for (size_t i = 0; i < handles->len && range < ranges + FPPROF_RANGE_COUNT && !range->high;
         i++) {
        Task task;
        if (!rtos->ops->read_task(rtos, target, g_array_index(handles, uint32_t, i), &task, error))
            return false;
        FpprofRange stack = { task.stack_low, task.stack_high };
        /* A damaged control block must not send the firmware outside its RAM. */
        if (task.state == TASK_LISTED && is_inside_any(ranges, stack))
            *range++ = stack;
    }
    return true;
}

bool stub_read(Target *target, uint32_t address, void *words, uint32_t size, GError **error)
{
    bool readable;
    if (!target->ops->read(target, (Span){ address, size / 4 }, words, &readable, error))
        return false;
    return readable || fail(error, FAILURE_TARGET,
                            "cannot read the target's memory at 0x%08x\n"
                            "hint: check that --elf names the firmware that is running",
                            address);
}

bool stub_write(Target *target, uint32_t address, const void *words, uint32_t size, GError **error)
{
    return target->ops->write(target, (Span){ address, size / 4 }, words, error);
}
