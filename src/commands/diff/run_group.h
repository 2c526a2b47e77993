/* The runs on one side of a comparison, and what they say together. */
#pragma once

#include "commands/diff/batched_run.h"
#include "profile/view.h"

/* A set of samples that is counted. Those of a frame leave out the idle ones. */
typedef size_t Counter;
enum { COUNTER_ALL, COUNTER_BUSY, COUNTER_GROUP, FIRST_FRAME_COUNTER };

static inline Counter counter_of_frame(FrameId frame, bool inclusive)
{
    return FIRST_FRAME_COUNTER + 2 * (Counter)frame + inclusive;
}

typedef struct Side Side;

/* Interns the stacks of `trials` in `stacks`, which both sides share and by whose ids they go.
 * Both must outlive it. */
Side *side_new(const GPtrArray *trials, Profile *stacks, Detail detail);
void side_free(Side *side);

/* The runs' merged settings and summary. */
const Run *side_run(const Side *side);

/* Makes COUNTER_GROUP count the stacks that are true in `group`, an array by StackId. */
void side_set_group(Side *side, const bool *group);

double side_count(const Side *side, Counter counter);
double side_stack_weight(const Side *side, StackId stack);
double side_independent_samples(const Side *side);

/* The fraction of `whole` that is `part`. */
Estimate side_share(const Side *side, Counter part, Counter whole, Spread spread);

/* The weight of one run. */
Estimate side_run_weight(const Side *side, Spread spread);

/* If passes are `repeatable`, only a spread between runs makes their cost uncertain. */
Estimate side_pass_cost(const Side *side, bool repeatable, Spread spread);
