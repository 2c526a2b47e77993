/* The async tasks of embassy and RTIC, as the ELF shows them. They have no stacks of their own and
 * nothing records which one runs, so a task is known by the code that polls it. */
#pragma once

#include "elf/types.h"

typedef struct {
    char *name;    /* as the user wrote it, with its module if another task has the same */
    char *path;    /* of its function, as in "app::net::run" */
    uint32_t poll; /* embassy: the entry of its poll function; 0 if that is shared with another's */
    /* Its instances, one `storage` each. Empty, and NULL, where the ELF does not show them. */
    Range pool;
    const Type *storage;
    bool may_share_poll; /* the compiler merges identical functions */
} AsyncTask;

typedef enum {
    ASYNC_OTHER,
    ASYNC_TASK,
    ASYNC_WAIT,    /* the loop in which an executor waits, or RTIC's idle */
    ASYNC_DISPATCH /* within that loop, the start-up and the way to a task that is ready */
} AsyncCodeKind;

typedef struct {
    AsyncCodeKind kind;
    const AsyncTask *task; /* ASYNC_TASK: NULL if the ELF does not show which */
} AsyncCode;

typedef struct AsyncTasks AsyncTasks;

/* NULL if `image` is NULL or holds neither runtime. It may parse DWARF. */
AsyncTasks *async_tasks_new(const Image *image);
void async_tasks_free(AsyncTasks *tasks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AsyncTasks, async_tasks_free)

/* NULL past the last. */
const AsyncTask *async_task_at(const AsyncTasks *tasks, size_t index);

/* What the instruction at `address` is part of, by its function and those inlined there. */
AsyncCode async_code_at(const AsyncTasks *tasks, uint32_t address);

/* Whether the code of `task` does not tell all: only the argument of its poll function does. */
bool async_task_needs_argument(const AsyncTask *task);

/* A new string, such as "dsp" or "blink#1": who runs the code of `task`, which may be NULL, given
 * that argument, which is 0 if unknown. "?" if nothing is sure. */
char *async_instance_name(const AsyncTasks *tasks, const AsyncTask *task, uint32_t argument);
