/* Says which task a stack belongs to, reading as little of the target as it can. */
#pragma once

#include "rtos/rtos.h"
#include "unwind/unwind.h"

/* For one core. A Task that it returns is valid until the next call. */
typedef struct Tasks Tasks;

Tasks *tasks_new(const Rtos *rtos, const Image *image, Target *target, unsigned core);
void tasks_free(Tasks *tasks);

/* Asks the kernel whether tasks have come or gone since the last call, and if so forgets them.
 * What was looked up between two calls is sure only if the second finds no change. */
bool tasks_refresh(Tasks *tasks, bool *changed, GError **error);

/* `task` becomes NULL if `handle` leads to none. */
bool tasks_look_up(Tasks *tasks, uint32_t handle, const Task **task, GError **error);

/* The task at the root of `stack`, or NULL. `current` is the handle that the kernel held when the
 * stack was taken, or 0. `in_handler` is whether its innermost frame is a handler's. */
bool tasks_find_root(Tasks *tasks, const Stack *stack, bool in_handler, uint32_t current,
                     const Task **task, GError **error);

/* The frame at which handlers interrupted a thread on the process stack, or NULL. */
const StackFrame *stack_interrupted_process(const StackFrame *frames, size_t depth);
