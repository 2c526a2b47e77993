/* The first plan of a sample, which is made before anything about that sample is known. */
#pragma once

#include "sample/planner/known_tasks.h"
#include "sample/planner/stack_map.h"
#include "target/target.h"

enum { HISTORY_LENGTH = 64 };

typedef struct {
    uint32_t sp;
    RegisterSet needed;
    KnownTask *task; /* on whose stack it was, or NULL */
} PastSample;

/* The latest samples. All zero at first. */
typedef struct {
    size_t count; /* of all that were ever added */
    PastSample samples[HISTORY_LENGTH];
} History;

void history_add(History *history, PastSample sample);

/* Reads the registers that are worth having at once, and leaves the core halted. */
Plan first_read_plain(const History *history, const Costs *costs);

/* Adds `registers`, and the guesses at sp that promise shorter halts, if there are any. Each reads
 * a window up to the top of its stack. That is dense, so it covers every stack that the guards
 * admit. */
void first_read_add_guesses(const History *history, const Costs *costs, const StackMap *map,
                            const KnownTasks *tasks, RegisterSet registers, Plan *plan);
