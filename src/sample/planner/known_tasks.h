/* The tasks that samples have met, and the words that prove which of them is running. A kernel
 * gives a control block and a stack to one task after another, so a handle alone proves nothing. */
#pragma once

#include "arm/snapshot.h"
#include "rtos/task.h"

enum { MAX_KNOWN_TASKS = 64 };

/* Tasks that differ only in a name that the control block holds share one entry, and so one guess:
 * the name is read, and the rest of the identity is guarded. */
typedef struct {
    Task task;
    Watch guarded;
    Span name;          /* empty if it is guarded too */
    uint64_t last_seen; /* counted in samples; 0 in an empty entry */
    uint32_t last_pc;
} KnownTask;

/* All zero, but for `current` and `name`, at first. */
typedef struct {
    uint32_t current; /* the address of the running task's handle */
    Range name;       /* counted from a handle; empty unless the control block holds the text */
    uint64_t samples;
    KnownTask tasks[MAX_KNOWN_TASKS];
} KnownTasks;

/* Notes that a sample at `pc` had `task` as the current one. The entry may later be another's. */
KnownTask *known_tasks_add(KnownTasks *known, const Task *task, uint32_t pc);

/* Gives `entry` the name that `snapshot` holds. False if it holds none. */
bool known_tasks_rename(const KnownTasks *known, KnownTask *entry, const Snapshot *snapshot);

/* If the guards hold and `name` is read, `task` is the current one. All zero where no task has to
 * be proven. */
typedef struct {
    KnownTask *task;
    Range stack; /* empty unless its top is known */
    size_t guard_count;
    WordGuard guards[1 + WATCH_MAX_WORDS];
    Span name;
} TaskProof;

static inline bool task_proof_is_done(const TaskProof *proof)
{
    return proof->guard_count == 0 && proof->name.count == 0;
}

/* A guess that needs `proof`, and so far nothing else. */
Guess task_proof_guess(const TaskProof *proof, Span window);

/* For a guess that is made before the halt. Only its stack shows that a permanent task runs. */
TaskProof known_tasks_proof(const KnownTasks *known, KnownTask *entry);

/* Gives up to PLAN_MAX_GUESSES tasks that `snapshot` does not rule out, the likeliest first, each
 * with what its proof still needs. Returns how many; one that needs no guard stands alone. */
size_t known_tasks_candidates(KnownTasks *known, const Snapshot *snapshot, TaskProof *proofs);

/* Whether some task has had its stack among these words. */
bool known_tasks_overlap(const KnownTasks *known, Span span);
