#include "commands/stack/window.h"

enum { EXCEPTION_FRAME_BYTES = 256, GROWTH = 3 };

/* Between two words that the firmware writes. */
static uint64_t largest_gap(FrameSizes frames)
{
    return (uint64_t)frames.largest + EXCEPTION_FRAME_BYTES;
}

void window_place(StackUsage *usage, uint32_t sp, FrameSizes frames)
{
    uint64_t depth = MAX(usage->high - sp, GROWTH * MAX(stack_usage_used(usage), 0));
    uint64_t size = WINDOW_MIN_BYTES;
    while (size < depth + WINDOW_MIN_BYTES / 2 + 2 * largest_gap(frames))
        size *= 2;
    if (2 * size >= usage->high - usage->low)
        return;
    usage->fill.low = usage->fill.high = usage->high - size;
    usage->fill.is_window = true;
}

uint32_t window_edge(Fill fill, FrameSizes frames)
{
    return MIN(fill.low + largest_gap(frames), fill.high);
}
