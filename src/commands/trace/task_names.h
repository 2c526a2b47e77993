/* Names the tasks of a trace. An event holds only the address of a control block, which is read
 * later, when it may be another task's. A name is given only if it held all the while. */
#pragma once

#include "commands/trace/threads.h"
#include "rtos/rtos.h"

typedef struct TaskNames TaskNames;

TaskNames *task_names_new(const Rtos *rtos, Target *target);
void task_names_free(TaskNames *names);

/* Reads the tasks that exist, and if they come and go, watches which of them stay. Call it
 * first, so that those are named from their first event. */
bool task_names_read_all(TaskNames *names, GError **error);

/* Call it before the hooks are let in, and after each drain. `changed` says whether tasks have come
 * or gone since the last call. */
bool task_names_refresh(TaskNames *names, bool *changed, GError **error);

/* A FindTask, with a TaskNames for `data`: who made the latest drain's events under `handle`. The
 * name is "?" if they may be those of several tasks. A failure of the target is met again by the
 * next drain. */
bool task_names_find(void *data, uint32_t handle, const TracedFunction *entry, TaskRoot *root);
