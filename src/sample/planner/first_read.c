#include "sample/planner/first_read.h"

/* The guard is a mask, so it admits an aligned block whose size is a power of two. */
enum { MIN_BLOCK = 8, MAX_BLOCK = 1024 };

static size_t history_size(const History *history)
{
    return MIN(history->count, HISTORY_LENGTH);
}

void history_add(History *history, PastSample sample)
{
    history->samples[history->count++ % HISTORY_LENGTH] = sample;
}

Plan first_read_plain(const History *history, const Costs *costs)
{
    Plan plan = { .registers = REGISTER_BIT(CPU_PC) | REGISTER_BIT(CPU_SP) };
    size_t size = history_size(history);
    if (size == 0)
        plan.registers |= REGISTER_BIT(CPU_LR);
    for (unsigned number = 0; number < CPU_REGISTER_COUNT; number++) {
        size_t needs = 0;
        for (size_t i = 0; i < size; i++)
            needs += (history->samples[i].needed & REGISTER_BIT(number)) != 0;
        if ((double)needs * costs->wait > (double)(size - needs) * costs->cpu_register)
            plan.registers |= REGISTER_BIT(number);
    }
    return plan;
}

static bool admits(SpGuard guard, uint32_t sp)
{
    return (sp & guard.mask) == guard.value;
}

/* The mean time that `guard` would have saved: each hit spares a second plan. */
static double mean_saving(const History *history, const Costs *costs, const StackMap *map,
                          SpGuard guard)
{
    /* Even the shortest way through the stack reads a few words here and there. */
    const double few_words = 8 * costs->guard;
    double saved = 0;
    for (size_t i = 0; i < history_size(history); i++) {
        uint32_t sp = history->samples[i].sp;
        double reading = costs->span + costs->word * stack_map_to_top(map, sp).count;
        if (admits(guard, sp))
            saved += costs->wait + MIN(reading, few_words);
    }
    return saved / (double)history_size(history);
}

bool first_read_guarded(const History *history, const Costs *costs, const StackMap *map,
                        RegisterSet registers, Plan *plan)
{
    double more_registers =
        costs->cpu_register * __builtin_popcountll(registers & ~plan->registers);
    double best_gain = 0;
    Plan best = { .registers = registers | plan->registers, .span_count = 1, .resume = true };
    for (size_t i = 0; i < history_size(history); i++) {
        for (uint32_t size = MIN_BLOCK; size <= MAX_BLOCK; size *= 2) {
            SpGuard guard = { ~(size - 1), history->samples[i].sp & ~(size - 1) };
            Span window = stack_map_to_top(map, guard.value);
            /* A block that reaches past the top would admit an sp on some other stack. */
            if (window.count < size / 4)
                break;
            double gain = mean_saving(history, costs, map, guard) - more_registers - costs->span -
                          costs->word * window.count;
            if (gain > best_gain) {
                best_gain = gain;
                best.sp_guard = guard;
                best.spans[0] = window;
            }
        }
    }
    if (best_gain > 0)
        *plan = best;
    return best_gain > 0;
}
