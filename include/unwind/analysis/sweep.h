/* Visits the instructions in a range in the order of their addresses, passing over data. */
#pragma once

#include "unwind/thumb.h"

typedef struct {
    const Image *image;
    Range range;
    uint32_t address;
    ThumbInstruction instruction;
} Sweep;

static inline Sweep sweep_new(const Image *image, Range range)
{
    return (Sweep){ .image = image, .range = range, .address = range.address };
}

/* Moves to the first instruction, or to the next. False at the end. */
bool sweep_next(Sweep *sweep);

/* The part of image_functions()[index] that comes before the next function's entry. */
Range sweep_own_range(const Image *image, size_t index);
