/* Keeps a StackUsage for each of a kernel's tasks, as they come and go. */
#pragma once

#include "commands/stack/usage.h"
#include "session/cores.h"

enum { MAX_TASK_STACKS = 2 * RTOS_MAX_TASKS };

typedef struct {
    const Rtos *rtos;
    Target *target;
    GPtrArray *usages;   /* of tasks only; a task takes over that of an ended one like it */
    StackUsage *main;    /* the main stack, if it is a task's; it is not among `usages` */
    bool is_complete;    /* the last poll found as many tasks as the kernel counts */
    bool kernel_fills;   /* it has been seen to fill new stacks */
    uint32_t changes;    /* the kernel's word at the last poll, or else a count of our own */
    bool has_lost_task;  /* one has been seen to end */
    uint32_t seen_count; /* how many tasks have been seen */
    bool has_polled;
    uint32_t earlier_changes; /* those that came before the first poll */
} TaskStacks;

/* Reads the kernel's lists, unless no task has come or gone. The core may be running. */
bool task_stacks_update(TaskStacks *task_stacks, GError **error);

/* Whether the kernel has created or deleted more tasks than were seen to come and go. One that does
 * not count them may have, once any task has ended. */
bool task_stacks_missed_tasks(const TaskStacks *task_stacks);

/* Whether another task has been seen in the memory of `usage`. */
bool task_stacks_shares_memory(const TaskStacks *task_stacks, const StackUsage *usage);

/* The StackUsage of `task`, which is alive now. NULL if there are too many. */
StackUsage *task_stacks_add(TaskStacks *task_stacks, const Task *task);

/* Compares `usage` with the tasks' stacks. A region that is one of them gets its task. Any other
 * stack that overlaps one is excluded or, if it is a task's, loses its high end. */
void task_stacks_check_overlap(const TaskStacks *task_stacks, StackUsage *usage);
