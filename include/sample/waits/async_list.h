/* The async tasks of embassy or RTIC at one moment, in the form of a kernel's. */
#pragma once

#include "rtos/awaits.h"
#include "sample/waits/task_list.h"

/* As task_list_read(). A task that is being polled has its part of `core_stack`, and any other has
 * `awaits`. The list lacks the tasks whose storage the ELF does not show. */
TaskList *async_list_read(const AsyncTasks *tasks, AwaitsDetail detail, Target *target,
                          const Stack *core_stack, GError **error);

/* Adds what awaits_add_deciding_words() gives for each task of that list. */
void async_list_add_deciding_words(const AsyncTasks *tasks, GArray *spans);
