/* The first plan of a sample, which is made before anything about that sample is known. */
#pragma once

#include "sample/planner/stack_map.h"
#include "target/target.h"

enum { HISTORY_LENGTH = 64 };

typedef struct {
    uint32_t sp;
    RegisterSet needed;
} PastSample;

/* The latest samples. All zero at first. */
typedef struct {
    size_t count; /* of all that were ever added */
    PastSample samples[HISTORY_LENGTH];
} History;

void history_add(History *history, PastSample sample);

/* Reads the registers that are worth having at once, and leaves the core halted. */
Plan first_read_plain(const History *history, const Costs *costs);

/* Reads `registers` and a window at the top of the main stack, and resumes if sp lies in it. The
 * window is dense, so it covers every stack that the guard admits. False, with `plan` left alone,
 * if `plan` promises shorter halts as it is. */
bool first_read_guarded(const History *history, const Costs *costs, const StackMap *map,
                        RegisterSet registers, Plan *plan);
