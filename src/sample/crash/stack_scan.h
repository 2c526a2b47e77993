/* Finds the outer frames of a stack whose innermost ones are lost, with the pc and lr. */
#pragma once

#include "sample/crash/backtrace.h"

/* The most that a scan looks at. It leaves a Snapshot room for a second stack. */
enum { STACK_SCAN_MAX_BYTES = 48 * 1024 };

typedef struct {
    uint32_t lowest_sp; /* of the lowest frame that may be live; 0 if none was found */
    bool reaches_floor; /* the calls of that frame can account for the stack down to the floor */
} StackScan;

/* Fills `outer` with the frames that are certain. The true sp must not lie above `floor`, so that
 * every word from there up belongs to a live frame. `unwinder` is of UNWIND_AUTO. */
StackScan stack_scan(const Dump *dump, const Image *image, const Unwinder *unwinder, uint32_t floor,
                     Stack *outer);
