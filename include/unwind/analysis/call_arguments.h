/* What a call on a stack was given in r0 to r3, as far as that is still certain. */
#pragma once

#include "unwind/unwind.h"

enum { CALL_ARGUMENTS = 4 };

typedef struct {
    bool known[CALL_ARGUMENTS];
    uint32_t value[CALL_ARGUMENTS];
} CallArguments;

typedef struct {
    const Registers *registers; /* of the stack's first frame */
    bool (*read_word)(void *data, uint32_t address, uint32_t *word);
    void *data;
} CoreMemory;

/* The function that the frame `caller` has called, before any tail call. NULL if unknown. */
const Symbol *call_target(const Image *image, const StackFrame *caller);

/* Of the call that the frame at `index`, which is not 0, has made. */
CallArguments call_arguments(const Image *image, const Stack *stack, size_t index, CoreMemory core);
