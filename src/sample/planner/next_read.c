#include "sample/planner/next_read.h"

#include <math.h>

enum { MAX_DENSE_READ = 2048 };

Plan next_read_cautious(const NextRead *next)
{
    Span window = stack_map_ahead(next->map, next->stack->missing, next->window);
    Plan plan = { .span_count = 1, .spans = { window } };
    for (size_t i = 0; i < next->chain_length && plan.span_count < PLAN_MAX_SPANS; i++) {
        uint32_t address = next->chain[i].word.address;
        if (!span_contains(window, address))
            plan.spans[plan.span_count++] = (Span){ address, 1 };
    }
    return plan;
}

static double span_cost(const Costs *costs, Span span)
{
    return span.count ? costs->span + costs->word * span.count : 0;
}

/* Finds the words that are sure to finish a walk that stands as `step` says. */
static bool find_rest(const StackMap *map, Prediction step, Span *rest)
{
    *rest = (Span){ 0 };
    if (step.end != END_NEEDS_WORD)
        return step.end != END_NEEDS_REGISTER;
    *rest = stack_map_to_top(map, step.missing);
    return !step.may_leave_stack && rest->count > 0 && rest->count <= MAX_DENSE_READ;
}

/* Where the walk stands after the first `count` predictions. */
static Prediction step_after(const NextRead *next, size_t count)
{
    const Stack *stack = next->stack;
    if (count > 0)
        return next->chain[count - 1];
    return (Prediction){ .probability = 1,
                         .end = stack->end,
                         .missing = stack->missing,
                         .may_leave_stack = stack->may_leave_stack };
}

static Plan resuming_plan(const NextRead *next, size_t guard_count, Span rest)
{
    Plan plan = {
        .span_count = rest.count > 0, .spans = { rest }, .resume = true, .guard_count = guard_count
    };
    for (size_t i = 0; i < guard_count; i++)
        plan.guards[i] = next->chain[i].word;
    return plan;
}

Plan next_read_cheapest(const NextRead *next)
{
    const Costs *costs = next->costs;
    Plan best = next_read_cautious(next);
    /* It takes one more plan to resume, and often another before that. */
    double best_cost = 1.5 * costs->wait;
    for (size_t i = 0; i < best.span_count; i++)
        best_cost += span_cost(costs, best.spans[i]);

    double miss_cost = INFINITY;
    for (size_t count = 0; count <= MIN(next->chain_length, costs->max_guards); count++) {
        Prediction step = step_after(next, count);
        Span rest;
        if (count == 1)
            miss_cost = costs->wait + best_cost;
        if (!find_rest(next->map, step, &rest))
            continue;
        double cost = costs->guard * (double)count + span_cost(costs, rest);
        if (count > 0)
            cost += (1 - step.probability) * miss_cost;
        if (cost < best_cost) {
            best_cost = cost;
            best = resuming_plan(next, count, rest);
        }
    }
    return best;
}
