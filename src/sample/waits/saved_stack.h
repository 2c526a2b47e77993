/* The stack of a task that is switched out. */
#pragma once

#include "rtos/status.h"
#include "unwind/unwind.h"

/* Walks from the task's saved context, reading only the words that decide the result. If the
 * context is damaged, the stack is truncated and has no frames. */
bool saved_stack_walk(const Rtos *rtos, Target *target, const Unwinder *unwinder, const Task *task,
                      Stack *stack, GError **error);
