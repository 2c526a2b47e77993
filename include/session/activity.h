/* What a command has seen of a core. Whoever samples or traces it fills this in, which spares the
 * crash monitor most looks of its own. */
#pragma once

#include "unwind/unwind.h"

typedef struct {
    uint64_t signs_of_life; /* rises with every sample, pass and event */
    uint64_t progress;      /* rises with everything that brings the end of the run nearer */
    bool in_pass;           /* one is open, and earlier ones have come to an end */

    uint64_t stacks; /* rises when the two below are set */
    bool in_handler;
    Stack stack; /* the latest sample's */
} Activity;

static inline void activity_note_stack(Activity *activity, const Stack *stack, bool in_handler)
{
    activity->stacks++;
    activity->in_handler = in_handler;
    activity->stack.end = stack->end;
    activity->stack.depth = stack->depth;
    memcpy(activity->stack.frames, stack->frames, stack->depth * sizeof *stack->frames);
}
