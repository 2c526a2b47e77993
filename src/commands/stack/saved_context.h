/* The registers that a task switch left on the stack of a task that is not running. */
#pragma once

#include "elf/image.h"
#include "target/target.h"

enum { SAVED_CONTEXT_MAX_CANDIDATES = 5 };

/* Ports differ in how many words they save below the exception frame. This gives a candidate for
 * each number that leads to a plausible frame, for a walk to tell apart. */
bool saved_context_read(Target *target, const Image *image, uint32_t saved_sp, uint32_t stack_high,
                        Registers candidates[SAVED_CONTEXT_MAX_CANDIDATES], size_t *count,
                        GError **error);
