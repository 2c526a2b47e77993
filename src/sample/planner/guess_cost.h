/* What a guess costs in microseconds of halt, if it holds and if it does not. */
#pragma once

#include "target/target.h"

static inline double span_cost(const Costs *costs, Span span)
{
    return span.count ? costs->span + costs->word * span.count : 0;
}

typedef struct {
    double hit;
    double miss;
} GuessCost;

static inline GuessCost guess_cost(const Costs *costs, size_t guard_count, Span window)
{
    double work = costs->guard * (double)guard_count + span_cost(costs, window);
    return (GuessCost){ costs->guess + work, costs->guess + costs->skipped_share * work };
}
