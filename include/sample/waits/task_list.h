/* Every task at one moment: its state, what it waits for, and its stack. */
#pragma once

#include "rtos/status.h"
#include "unwind/unwind.h"

typedef struct {
    Task task;
    TaskStatus status;
    Stack stack;    /* has no frames if the task has ended, or its registers are not to be had */
    GArray *awaits; /* of SourceFrame: what an async task has in place of a stack; or NULL */
} ListedTask;

typedef struct {
    GPtrArray *tasks; /* ListedTask, by address */
    bool is_complete; /* as far as the kernel shows */
    bool has_running; /* the core was running one of them */
} TaskList;

TaskList *task_list_new(void);

/* `core_stack` is that of `core`, walked through interrupts, or NULL if that is not known. The
 * result is right only if the core has stayed halted since. */
TaskList *task_list_read(const Rtos *rtos, Target *target, const Unwinder *unwinder, unsigned core,
                         const Stack *core_stack, bool in_handler, GError **error);
void task_list_free(TaskList *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TaskList, task_list_free)

/* NULL if no task has this handle. */
const ListedTask *task_list_find(const TaskList *list, uint32_t handle);

/* The task that holds the mutex, or must end, before `task` can go on; NULL if there is none. */
const ListedTask *task_list_blocker(const TaskList *list, const ListedTask *task);

/* Whether its blockers lead back to `task`. Of the tasks in such a cycle, only one heads it. */
bool task_list_heads_deadlock(const TaskList *list, const ListedTask *task);
