/* The compiler's call frame information (.debug_frame), parsed when the Image is opened. */
#pragma once

#include "elf/image.h"

/* Where the caller's value of a register is. */
typedef enum {
    CFI_SAME,        /* still in the register; also what is assumed where CFI says nothing */
    CFI_AT_OFFSET,   /* in memory, at the CFA plus `value` */
    CFI_IN_REGISTER, /* in register number `value` */
    CFI_UNDEFINED,   /* lost, by the CFI's own word; for lr this marks the outermost frame */
    CFI_UNSUPPORTED  /* given in a form that is not kept, such as an expression */
} CfiPlace;

typedef struct {
    int32_t place : 4; /* a CfiPlace */
    int32_t value : 28;
} CfiRule;

enum { CFI_REGISTER_COUNT = 15 }; /* r0 to lr */

/* The CFA is the caller's sp. The return address is the caller's value of lr. */
typedef struct {
    Range range;    /* the instructions that this row describes */
    Range function; /* all that its FDE describes */
    uint32_t cfa_register;
    int32_t cfa_offset;
    CfiRule registers[CFI_REGISTER_COUNT];
} CfiRow;

/* NULL where there is no CFI, or its CFA is not a core register plus an offset. */
const CfiRow *image_cfi_at(const Image *image, uint32_t address);

/* Sorted by address. No two overlap, and none is of a function that the linker dropped. */
const CfiRow *image_cfi_rows(const Image *image, size_t *count);
