/* The tasks that samples have met, and the words that prove which of them is running. A kernel
 * gives a control block and a stack to one task after another, so a handle alone proves nothing. */
#pragma once

#include "arm/snapshot.h"
#include "rtos/task.h"

enum { MAX_KNOWN_TASKS = 64 };

typedef struct {
    Task task;
    uint64_t last_seen; /* counted in samples; 0 in an empty entry */
    uint32_t last_pc;
} KnownTask;

/* All zero, but for `current`, at first. */
typedef struct {
    uint32_t current; /* the address of the running task's handle */
    uint64_t samples;
    KnownTask tasks[MAX_KNOWN_TASKS];
} KnownTasks;

/* Notes that a sample at `pc` had `task` as the current one. The entry may later be another's. */
KnownTask *known_tasks_add(KnownTasks *known, const Task *task, uint32_t pc);

/* If the guards hold, `task` is the current one. All zero where no task has to be proven. */
typedef struct {
    KnownTask *task;
    Range stack; /* empty unless its top is known */
    size_t guard_count;
    WordGuard guards[1 + WATCH_MAX_WORDS];
} TaskProof;

/* For a guess that is made before the halt. Only its stack shows that a permanent task runs. */
TaskProof known_tasks_proof(const KnownTasks *known, KnownTask *task);

/* Gives up to PLAN_MAX_GUESSES tasks that `snapshot` does not rule out, the likeliest first, each
 * with the guards that it still needs. Returns how many; one that needs none stands alone. */
size_t known_tasks_candidates(KnownTasks *known, const Snapshot *snapshot, TaskProof *proofs);

/* Whether some task has had its stack among these words. */
bool known_tasks_overlap(const KnownTasks *known, Span span);
