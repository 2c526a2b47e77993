#include "commands/stack/window.h"

enum { EXCEPTION_FRAME_BYTES = 256, GROWTH = 3 };

/* Between two words that the firmware writes. */
static uint64_t largest_gap(FrameSizes frames)
{
    return (uint64_t)frames.largest + EXCEPTION_FRAME_BYTES;
}

void window_place(Mark *mark, uint32_t sp, FrameSizes frames)
{
    uint64_t depth = MAX(mark->high - sp, GROWTH * MAX(mark_used(mark), 0));
    uint64_t size = WINDOW_MIN_BYTES;
    while (size < depth + WINDOW_MIN_BYTES / 2 + 2 * largest_gap(frames))
        size *= 2;
    if (2 * size >= mark->high - mark->low)
        return;
    mark->fill.low = mark->fill.high = mark->high - size;
    mark->fill.is_window = true;
}

uint32_t window_edge(Fill fill, FrameSizes frames)
{
    return MIN(fill.low + largest_gap(frames), fill.high);
}
