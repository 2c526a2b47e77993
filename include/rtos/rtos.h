/* What a kernel knows of its tasks. Each RTOS is one file that fills in an Rtos with the help of
 * kernel.h, and one line of the table in kernels.c. Layouts come from the ELF's debug information,
 * and nothing that is read from the target is trusted. */
#pragma once

#include "elf/image.h"
#include "rtos/task.h"

enum { RTOS_MAX_TASKS = 512 };

typedef struct Rtos Rtos;
typedef struct TaskStatus TaskStatus;   /* see status.h */
typedef struct TaskContext TaskContext; /* likewise */

/* The core may be running. An operation fails only if the target does. */
typedef struct {
    bool (*read_task)(const Rtos *rtos, Target *target, uint32_t handle, Task *task,
                      GError **error);
    /* Adds to `handles`, an array of uint32_t, those that it lacks. Lists that are damaged, or
     * that change meanwhile, give only some of them. */
    bool (*list_tasks)(const Rtos *rtos, Target *target, GArray *handles, GError **error);
    /* Behind the functions of status.h, which zero the result first. */
    bool (*read_status)(const Rtos *rtos, Target *target, const Task *task, TaskStatus *status,
                        GError **error);
    bool (*read_context)(const Rtos *rtos, Target *target, const Task *task, TaskContext *context,
                         GError **error);
} RtosOps;

/* The first member of each kernel's own structure. */
struct Rtos {
    const RtosOps *ops;
    void (*clear)(Rtos *rtos); /* frees what the kernel's own structure points to; may be NULL */
    const char *name;
    const Image *image;

    unsigned core_count;
    uint32_t current;        /* the address of the handle of core 0's task */
    uint32_t current_stride; /* the bytes from there to core 1's */

    /* The addresses of words; each is 0 if the firmware has no such word. */
    uint32_t started;    /* not 0 once the scheduler runs */
    uint32_t task_count; /* how many tasks there are */
    uint32_t changes;    /* a counter: goes up when a task is created, and before one is freed */

    uint32_t task_bytes; /* the size of a control block */
    /* Where a task's name is, counted from its handle. Empty if names are compiled out. */
    Range task_name;
    bool name_is_pointer;
    Range task_entry; /* likewise its function, which names a task that has no name; may be empty */

    uint32_t task_wrapper;        /* the function that calls each task's own, or 0 */
    bool switches_in_thread_mode; /* and not only in handlers */
    bool main_is_task;            /* so the main stack is a task's */

    /* For a kernel with no idle task, which waits in PendSV while the current handle is 0. */
    bool idles_in_pendsv;
    Range idle_loop; /* that wait's code; empty if the symbols do not show it */

    uint32_t sentinel_bytes; /* at the low end of each stack: the kernel's own, and not its fill */
    bool always_fills;       /* false if the ELF does not show whether it fills new stacks */
    const char *size_hint;   /* what to do so that every task `has_stack_size` */
    const char *list_hint;   /* NULL, or what to do so that every task is listed */
};

/* NULL if `image` is NULL or holds no kernel that can be read. If it holds one that cannot,
 * `warning` becomes a new string that says why. `image` must outlive the result. */
Rtos *rtos_detect(const Image *image, char **warning);
void rtos_free(Rtos *rtos);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rtos, rtos_free)

/* Reads one of the words above. It is 0 if there is none, or it cannot be read. */
bool rtos_read_word(Target *target, uint32_t address, uint32_t *word, GError **error);

/* Where the handle of the task on `core` is. A kernel for one core may be running on any. */
uint32_t rtos_current_word(const Rtos *rtos, unsigned core);

/* Adds the handle of every task to `handles`, while the core runs. `is_complete` says whether there
 * are as many as the kernel counts or, if it does not, whether another walk found no more. */
bool rtos_list_tasks(const Rtos *rtos, Target *target, GArray *handles, bool *is_complete,
                     GError **error);

/* The name in `words`, a copy of `count` words of a control block from the one in which `task_name`
 * begins. It may be cut short or empty. */
bool rtos_name_in_copy(const Rtos *rtos, Target *target, const uint32_t *words, uint32_t count,
                       char name[TASK_NAME_BYTES], GError **error);

bool rtos_is_in_pendsv(const Rtos *rtos, uint32_t pc);

/* What stands in for an idle task if a core at `pc`, whose current handle is `current`, is in the
 * wait of a kernel that `idles_in_pendsv`. Otherwise NULL. It has no control block or stack. */
const Task *rtos_idle_task_at(const Rtos *rtos, uint32_t pc, uint32_t current);
