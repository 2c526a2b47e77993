/* What a task is doing, and the registers that it was switched out with. */
#pragma once

#include "rtos/rtos.h"

typedef enum {
    RUN_UNKNOWN, /* caught between two states, or damaged */
    RUN_RUNNING, /* ready, and a core's current task; one that is about to block is not */
    RUN_READY,
    RUN_BLOCKED, /* see `wait` */
    RUN_DELAYED, /* waits only for time to pass */
    RUN_SUSPENDED,
    RUN_NOT_STARTED,
    RUN_ENDED
} RunState;

typedef enum {
    WAIT_NONE,
    WAIT_OTHER, /* the kernel does not show for what kind of object */
    WAIT_MUTEX,
    WAIT_SEMAPHORE,
    WAIT_QUEUE,
    WAIT_EVENTS,       /* an event group, or event flags */
    WAIT_NOTIFICATION, /* the task's own notification or flags, so there is no object */
    WAIT_MEMORY,       /* a pool or a heap */
    WAIT_TASK          /* for the task `object` to end */
} WaitKind;

struct TaskStatus {
    RunState state;
    int priority; /* in the kernel's own numbering */

    /* For RUN_BLOCKED. */
    WaitKind wait;
    uint32_t object;                   /* its address, or one within it; 0 if not known */
    char object_name[TASK_NAME_BYTES]; /* printable; empty unless the kernel has one for it */
    uint32_t owner;                    /* the handle of the task that holds a mutex, or 0 */
    bool has_timeout;

    /* Words of the control block, read with the rest. Once one differs, all of the above and the
     * context are out of date; `owner` can change even sooner. If they hold, the task has either
     * not run, or has come back to the same kind of wait with the same sp. `counts_runs` rules out
     * the second. Without it, check the words that a walk of its stack used, too. */
    Watch unchanged;
    bool counts_runs;
};

struct TaskContext {
    /* Of its thread: sp, lr, pc, xPSR and what was saved of r0 to r12. A walk can start from them.
     * None is known if the context is damaged, or laid out as no known port does. */
    Registers registers;
    /* The lowest address in use on the task's stack, under what the switch pushed. */
    uint32_t stack_in_use;
    /* If sp is on a stack for system calls, the registers that it left its own stack with. */
    Registers at_system_call;
};

/* For a task that is not TASK_INVALID. The core may be running: what is read after the status is
 * consistent with it if `unchanged` still holds afterwards. */
bool rtos_read_status(const Rtos *rtos, Target *target, const Task *task, TaskStatus *status,
                      GError **error);

/* From `task->saved_sp`, so read the task afresh. Means nothing for one that is running. */
bool rtos_read_context(const Rtos *rtos, Target *target, const Task *task, TaskContext *context,
                       GError **error);
