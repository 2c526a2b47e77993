/* A kernel's task, as it was when its control block was read. */
#pragma once

#include "elf/image.h"
#include "target/target.h"

enum { TASK_NAME_BYTES = 64, WATCH_MAX_WORDS = 12 };

/* Words of target memory, with the values that they had. They can be a plan's guards. */
typedef struct {
    unsigned count;
    WordGuard words[WATCH_MAX_WORDS];
} Watch;

/* Reads the words again, neighbours together. The core may be running. */
bool watch_check(const Watch *watch, Target *target, bool *holds, GError **error);

typedef enum {
    TASK_INVALID,  /* the handle leads to no task, and the other fields mean nothing */
    TASK_LISTED,   /* alive, so its memory is its own */
    TASK_UNLISTED, /* on its way between two of the kernel's lists, or freed */
    TASK_DELETED   /* it has ended, and its memory may be reused */
} TaskState;

typedef struct {
    uint32_t handle; /* the address of its task control block (TCB) */
    TaskState state;
    char name[TASK_NAME_BYTES]; /* printable, and never empty */
    bool is_unnamed;            /* `name` is its address, or what a sample showed of its function */
    bool is_idle;
    uint32_t entry; /* its function; 0 if the kernel does not keep it */

    /* While these hold, the control block belongs to a task of this name and stack. */
    Watch identity;
    bool is_permanent; /* the control block is never another task's */

    uint32_t saved_sp;   /* out of date while it runs */
    uint32_t stack_low;  /* includes the sentinel; 0 if not known, and then so is `stack_high` */
    uint32_t stack_high; /* one past the stack; only an upper bound unless `has_stack_size` */
    bool has_stack_size;
    uint32_t fill; /* what the kernel filled the stack with, if it did */
} Task;

/* Names `task` from `size` bytes of target memory, or by its address if they are empty. */
void task_set_name(Task *task, const char *bytes, size_t size);

/* Names `task` after the function at `entry`, if there is one. */
void task_name_after_entry(Task *task, const Image *image, uint32_t entry);

/* Whether `a` and `b` are the same task, or cannot be told apart. */
bool task_is_same(const Task *a, const Task *b);

/* Whether `sp` can be that of `task`. */
static inline bool task_stack_contains(const Task *task, uint32_t sp)
{
    return sp > task->stack_low && sp <= task->stack_high;
}

/* For an array of uint32_t. Adding is false if it was there already. */
bool handles_contain(const GArray *handles, uint32_t handle);
bool handles_add(GArray *handles, uint32_t handle);
