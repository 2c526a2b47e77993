/* How far a pointer into the firmware's data can reach. As in C, it stays within its object. */
#pragma once

#include "elf/symbols.h"

typedef struct Objects Objects;

Objects *objects_new(const Image *image);
void objects_free(Objects *objects);

/* All that a pointer can reach which was made from the address `origin`, and has been seen at
 * `seen`. Both count, since compilers address several objects from one anchor, and fold offsets
 * such as that of `table[i - 1]` into the address. */
Range objects_extent(const Objects *objects, uint32_t origin, Range seen);

/* The variable or constant that holds `address`, or NULL. */
const Symbol *objects_at(const Objects *objects, uint32_t address);

/* Whether `address` starts an array that the linker gathers, and that may be empty. */
bool objects_start_linker_array(const Objects *objects, uint32_t address);

static inline Range range_hull(Range a, Range b)
{
    uint32_t low = MIN(a.address, b.address);
    return (Range){ low, MIN(MAX(range_end(a), range_end(b)) - low, UINT32_MAX) };
}

static inline bool ranges_overlap(Range a, Range b)
{
    return a.address < range_end(b) && b.address < range_end(a);
}
