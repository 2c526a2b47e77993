/* The base runs or the new runs of a comparison, and what they say together. */
#pragma once

#include "commands/diff/batched_run.h"
#include "profile/filter.h"
#include "profile/view.h"

/* A set of samples that is counted. Those of a frame are a part of COUNTER_BUSY. */
typedef size_t Counter;
enum {
    COUNTER_ALL,
    COUNTER_IDLE,
    COUNTER_UNIGNORED, /* what the filter keeps, and what is only outside its focus */
    COUNTER_KEPT,
    COUNTER_BUSY,     /* kept, and not idle */
    COUNTER_DOUBTFUL, /* not idle, and so truncated that the filter may have misjudged it */
    COUNTER_SELECTED,
    FIRST_FRAME_COUNTER
};

static inline Counter counter_of_frame(FrameId frame, bool inclusive)
{
    return FIRST_FRAME_COUNTER + 2 * (Counter)frame + inclusive;
}

/* How the runs' stacks become those that are compared. Both groups share it. */
typedef struct {
    Profile *unfiltered; /* the first step, which tells what is idle */
    Filter *filter;
    Detail detail;
    Profile *stacks; /* the result, by whose ids the groups go */
} StackPath;

/* Of the first step: a filter sees every frame, under the name by which runs are compared. */
static inline Detail detail_for_filter(Detail detail)
{
    return (Detail){ .inlines = true,
                     .inline_marks = true,
                     .lines = true,
                     .root_interrupts = detail.root_interrupts,
                     .rename = detail.rename };
}

typedef struct RunGroup RunGroup;

/* `runs` must outlive it. */
RunGroup *run_group_new(const GPtrArray *runs, const StackPath *path);
void run_group_free(RunGroup *group);

/* The runs' merged settings and summary. */
const Run *run_group_run(const RunGroup *group);

/* Makes COUNTER_SELECTED count these stacks. */
void run_group_select(RunGroup *group, const StackId *stacks, size_t count);

double run_group_count(const RunGroup *group, Counter counter);
double run_group_stack_weight(const RunGroup *group, StackId stack);
double run_group_busy_weight(const RunGroup *group, StackId stack);
double run_group_independent_samples(const RunGroup *group);

/* The fraction of `whole` that is `part`. */
Estimate run_group_share(const RunGroup *group, Counter part, Counter whole, Spread spread);

/* The weight of one run. */
Estimate run_group_run_weight(const RunGroup *group, Spread spread);

/* If passes are `repeatable`, only a spread between runs makes their cost uncertain. */
Estimate run_group_pass_cost(const RunGroup *group, bool repeatable, Spread spread);
