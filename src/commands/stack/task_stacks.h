/* Keeps a Mark for each of a kernel's tasks, as they come and go. */
#pragma once

#include "commands/stack/usage.h"
#include "session/cores.h"

enum { ROSTER_MAX_MARKS = 2 * RTOS_MAX_TASKS };

typedef struct {
    const Rtos *rtos;
    Target *target;
    GPtrArray *marks;  /* of tasks only; a task takes over that of an ended one like it */
    bool is_whole;     /* the last look found as many tasks as the kernel counts */
    bool kernel_fills; /* it has been seen to fill new stacks */
    uint32_t changes;  /* the kernel's word, at the last look */
    uint32_t entered;  /* how many tasks have been seen */
    bool has_looked;
    uint32_t earlier_changes; /* those that came before the first look */
} Roster;

/* Looks at the kernel's lists, unless no task has come or gone. The core may be running. */
bool roster_update(Roster *roster, GError **error);

/* Whether the kernel has created or deleted more tasks than were seen to come and go. */
bool roster_missed_tasks(const Roster *roster);

/* Whether another task has been seen in the memory of `mark`. */
bool roster_shares_memory(const Roster *roster, const Mark *mark);

/* The mark of `task`, which is alive now. NULL if there are too many. */
Mark *roster_enter(Roster *roster, const Task *task);

/* Compares `mark` with the tasks' stacks. A region that is one of them gets its task. Any other
 * stack that overlaps one is barred or, if it is a task's, loses its high end. */
void roster_check_overlap(const Roster *roster, Mark *mark);
