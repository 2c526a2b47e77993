/* What a kernel knows of its tasks. Each RTOS is one file that fills in an Rtos, and one line of
 * the table in kernels.c. Layouts come from the ELF's debug information, and nothing that is read
 * from the target is trusted. */
#pragma once

#include "elf/image.h"
#include "target/target.h"

enum { TASK_NAME_BYTES = 64, RTOS_MAX_TASKS = 512 };

typedef enum {
    TASK_INVALID,  /* the handle leads to no task, and the other fields mean nothing */
    TASK_LISTED,   /* on one of the kernel's lists, so its memory is its own */
    TASK_UNLISTED, /* on its way between two lists, or freed */
    TASK_DELETED   /* waiting to be freed */
} TaskState;

typedef struct {
    uint32_t handle; /* the address of its task control block (TCB) */
    TaskState state;
    char name[TASK_NAME_BYTES]; /* printable, and never empty */
    bool is_idle;
    uint32_t saved_sp; /* out of date while it runs */
    uint32_t stack_low;
    uint32_t stack_high; /* one past the stack; only an upper bound unless `has_stack_size` */
    bool has_stack_size;
} Task;

typedef struct Rtos Rtos;

/* The core may be running. An operation fails only if the target does. */
typedef struct {
    bool (*read_task)(const Rtos *rtos, Target *target, uint32_t handle, Task *task,
                      GError **error);
    /* Adds to `handles`, an array of uint32_t, those that it lacks. Lists that are damaged, or
     * that change meanwhile, give only some of them. */
    bool (*list_tasks)(const Rtos *rtos, Target *target, GArray *handles, GError **error);
} RtosOps;

/* The first member of each kernel's own structure, which owns no other memory. */
struct Rtos {
    const RtosOps *ops;
    const char *name;
    unsigned core_count;
    /* The addresses of words. All but the first are 0 if the firmware has no such word. */
    uint32_t current;    /* one for each core: the handle of its task */
    uint32_t started;    /* not 0 once the scheduler runs */
    uint32_t task_count; /* how many tasks there are */
    uint32_t changes;    /* a counter: goes up when a task is created, and before one is freed */

    Range task_name; /* where a task's name is, counted from its handle */

    uint32_t fill;         /* what the kernel fills new stacks with, if it does */
    bool always_fills;     /* false if the ELF does not show whether it does */
    const char *size_hint; /* what to do so that every task `has_stack_size` */
};

/* NULL if `image` is NULL or holds no kernel that can be read. If it holds one that cannot,
 * `warning` becomes a new string that says why. `image` must outlive the result. */
Rtos *rtos_detect(const Image *image, char **warning);
void rtos_free(Rtos *rtos);

/* Reads one of the words above. It is 0 if there is none, or it cannot be read. */
bool rtos_read_word(Target *target, uint32_t address, uint32_t *word, GError **error);

/* Where the handle of the task on `core` is. A kernel for one core may be running on any. */
uint32_t rtos_current_word(const Rtos *rtos, unsigned core);

/* Adds the handle of every task to `handles`, while the core runs. `is_complete` says whether there
 * are as many as the kernel counts. */
bool rtos_list_tasks(const Rtos *rtos, Target *target, GArray *handles, bool *is_complete,
                     GError **error);

/* For kernels: names `task` from `size` bytes of target memory. */
void task_set_name(Task *task, const char *bytes, size_t size);

/* Appends `handle` to an array of uint32_t. False if it was there already. */
bool handles_add(GArray *handles, uint32_t handle);

/* Whether `a` and `b` are the same task, or cannot be told apart. */
bool task_is_same(const Task *a, const Task *b);

/* Whether `sp` can be that of `task`. */
static inline bool task_stack_contains(const Task *task, uint32_t sp)
{
    return sp > task->stack_low && sp <= task->stack_high;
}

/* Each kernel's rtos_detect(). */
Rtos *freertos_detect(const Image *image, char **warning);
