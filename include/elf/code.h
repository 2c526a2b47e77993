/* The firmware's instructions. */
#pragma once

#include "arm/thumb.h"
#include "elf/image.h"

/* 0 if `image` is NULL or has nothing there. */
uint16_t code_halfword(const Image *image, uint32_t address);

/* False if the image has no code for the whole instruction. */
bool thumb_fetch(const Image *image, uint32_t address, ThumbInstruction *instruction);

/* Whether the bytes just before `address` read as a call. */
bool thumb_call_ends_at(const Image *image, uint32_t address);

bool thumb_is_svc(const Image *image, uint32_t address);

/* Whether a WFI or WFE starts at `address`. `image` may be NULL. */
bool sleep_starts_at(const Image *image, uint32_t address);

/* Whether `address` comes right after one, which is where a halt finds a core that it woke. */
bool sleep_ends_at(const Image *image, uint32_t address);

/* Visits the instructions in a range in the order of their addresses, skipping data. */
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
