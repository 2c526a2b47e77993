/* What a guess costs in microseconds of halt, if it holds and if it does not. */
#pragma once

#include "sample/planner/known_tasks.h"

static inline double span_cost(const Costs *costs, Span span)
{
    return span.count ? costs->span + costs->word * span.count : 0;
}

typedef struct {
    double hit;
    double miss;
} GuessCost;

/* `guard_count` leaves out those of the proof. */
static inline GuessCost guess_cost(const Costs *costs, const TaskProof *proof, size_t guard_count,
                                   Span window)
{
    double work = costs->guard * (double)(proof->guard_count + guard_count) +
                  span_cost(costs, proof->name) + span_cost(costs, window);
    return (GuessCost){ costs->guess + work, costs->guess + costs->skipped_share * work };
}
