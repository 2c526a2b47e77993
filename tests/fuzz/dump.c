/* Any file is refused with a hint, or gives a backtrace whose own dump gives the same again. */
#include "cli/stack_listing.h"
#include "fuzz.h"
#include "sample/crash/backtrace.h"

/* The firmware that dump.py took its starting inputs from. */
static const char *const FIRMWARE[] = { "build/fuzz/corpus/dump.elf", NULL };

static const BacktraceOptions *options(void)
{
    static BacktraceOptions made = { .unwind.through_interrupts = true, .whole_stacks = true };
    if (!made.image) {
        made.image = image_open(FIRMWARE, NULL);
        g_assert(made.image);
        made.unwinder = unwinder_new(made.image, made.unwind);
    }
    return &made;
}

static Backtrace *backtrace_of(const void *data, size_t size)
{
    g_autoptr(GBytes) file = g_bytes_new(data, size);
    g_autoptr(GError) error = NULL;
    Dump *dump = dump_parse(file, &error);
    if (!dump) {
        g_assert(strstr(error->message, "\nhint: "));
        return NULL;
    }
    Target *target = dump_target_new(dump, "input");
    Backtrace *backtrace = backtrace_take(target, options(), NULL);
    g_assert(backtrace && target->ops->close(target, NULL));
    return backtrace;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(Backtrace) first = backtrace_of(data, size);
    if (!first)
        return 0;
    g_autoptr(StackListing) listing = stack_listing_new(options()->image);
    stack_listing_add_core(listing, 0, first, NULL);

    g_autofree char *saved = NULL;
    size_t saved_size;
    FILE *stream = open_memstream(&saved, &saved_size);
    dump_write(first->dump, stream);
    fclose(stream);
    g_autoptr(Backtrace) second = backtrace_of(saved, saved_size);
    g_assert(second && second->stack.depth == first->stack.depth &&
             !memcmp(second->stack.frames, first->stack.frames,
                     first->stack.depth * sizeof(StackFrame)));
    return 0;
}
