/* The registers that a task switch left for a task that is not running. */
#pragma once

#include "rtos/rtos.h"

enum { SAVED_CONTEXT_MAX_CANDIDATES = 5 };

/* Ports differ in how many words they save below the exception frame. This gives a candidate for
 * each number that leads to a plausible frame, for a walk to tell apart. */
bool saved_context_read(Target *target, const Image *image, uint32_t saved_sp, uint32_t stack_high,
                        Registers candidates[SAVED_CONTEXT_MAX_CANDIDATES], size_t *count,
                        GError **error);

/* FreeRTOS's MPU ports keep the registers in the control block, and `saved_sp` points past them.
 * `psp` becomes 0 unless there is such a context, whose PSP is on the task's stack. */
bool saved_context_read_apart(Target *target, const Task *task, Registers *registers, uint32_t *psp,
                              GError **error);
