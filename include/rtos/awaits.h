/* Where an async task waits. The compiler turns an `async fn` into a tagged union with a variant
 * for each `.await`, which holds the future that is awaited there. */
#pragma once

#include "elf/source.h"
#include "rtos/async.h"
#include "rtos/status.h"

typedef struct {
    Task task; /* its handle is the address of its storage */
    /* Has no priority or owner. Memory does not show that a task is being polled, and what it says
     * of such a task is out of date. */
    TaskStatus status;
    /* Of SourceFrame, innermost first: the future that is no `async fn`, and then each `.await`.
     * Their strings are never freed. */
    GArray *chain;
    GArray *locks; /* the addresses of the mutexes whose guards it keeps across those */
} AwaitingTask;

typedef enum {
    AWAITS_IN_FULL,
    /* No locks and no object that it waits for. A chain that cannot be read is empty. */
    AWAITS_CHAIN_ONLY
} AwaitsDetail;

/* Reads the instance of `task` whose storage is at `handle`. NULL only if the target fails. */
AwaitingTask *awaiting_task_read(const AsyncTasks *tasks, const AsyncTask *task, uint32_t handle,
                                 AwaitsDetail detail, Target *target, GError **error);
void awaiting_task_free(AwaitingTask *task);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AwaitingTask, awaiting_task_free)

/* Adds a Span for each word of that storage which AWAITS_CHAIN_ONLY may read, wherever the task
 * waits. Only a future that lies elsewhere, as in a Box, needs others. */
void awaits_add_deciding_words(const AsyncTask *task, uint32_t handle, GArray *spans);
