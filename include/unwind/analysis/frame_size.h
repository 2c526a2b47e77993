/* How much stack the firmware's functions take, as far as the rules tell. */
#pragma once

#include "unwind/unwind.h"

/* From the frame's sp up to its caller's. False if that is not a constant. */
bool unwinder_frame_size(const Unwinder *unwinder, const StackFrame *frame, uint32_t *bytes);

typedef struct {
    uint32_t largest; /* of those that are constant */
    bool some_vary;   /* as with alloca; also if there are no rules */
} FrameSizes;

FrameSizes unwinder_frame_sizes(const Unwinder *unwinder);

/* The most stack that `function` and its callees hold when one of them writes MSP or CONTROL, as a
 * kernel's start does. False if no direct calls lead there, or a frame on the way varies. */
bool unwinder_depth_at_stack_switch(const Unwinder *unwinder, uint32_t function, uint32_t *bytes);

/* Whether any function but the entry function writes MSP. */
bool image_resets_msp(const Image *image);
