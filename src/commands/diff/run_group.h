/* The base runs or the new runs of a comparison, and what they say together. */
#pragma once

#include "commands/diff/batched_run.h"
#include "profile/view.h"

/* A set of samples that is counted. Those of a frame leave out the idle ones. */
typedef size_t Counter;
enum { COUNTER_ALL, COUNTER_BUSY, COUNTER_SELECTED, FIRST_FRAME_COUNTER };

static inline Counter counter_of_frame(FrameId frame, bool inclusive)
{
    return FIRST_FRAME_COUNTER + 2 * (Counter)frame + inclusive;
}

typedef struct RunGroup RunGroup;

/* Interns the stacks of `runs` in `stacks`, which both groups share and by whose ids they go.
 * Both must outlive it. */
RunGroup *run_group_new(const GPtrArray *runs, Profile *stacks, Detail detail);
void run_group_free(RunGroup *group);

/* The runs' merged settings and summary. */
const Run *run_group_run(const RunGroup *group);

/* Makes COUNTER_SELECTED count these stacks. */
void run_group_select(RunGroup *group, const StackId *stacks, size_t count);

double run_group_count(const RunGroup *group, Counter counter);
double run_group_stack_weight(const RunGroup *group, StackId stack);
double run_group_independent_samples(const RunGroup *group);

/* The fraction of `whole` that is `part`. */
Estimate run_group_share(const RunGroup *group, Counter part, Counter whole, Spread spread);

/* The weight of one run. */
Estimate run_group_run_weight(const RunGroup *group, Spread spread);

/* If passes are `repeatable`, only a spread between runs makes their cost uncertain. */
Estimate run_group_pass_cost(const RunGroup *group, bool repeatable, Spread spread);
