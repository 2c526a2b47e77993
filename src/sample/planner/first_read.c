#include "sample/planner/first_read.h"

#include "sample/planner/guess_cost.h"

/* The guard is a mask, so it admits an aligned block whose size is a power of two. */
enum { MIN_BLOCK = 4, MAX_BLOCK = 1024 };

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

/* The past samples that no guess so far would have caught. */
typedef struct {
    const Costs *costs;
    const StackMap *map;
    const KnownTasks *tasks;
    double sp_cost; /* of reading sp in every sample, which exact guards spare; 0 once it is paid */
    size_t count;
    PastSample samples[HISTORY_LENGTH];
    double later[HISTORY_LENGTH]; /* what each costs if the first plan does not resume */
} Uncaught;

typedef struct {
    SpGuard guard;
    TaskProof proof;
    Span window;
    double gain; /* summed over the samples */
} Choice;

static TaskProof proof_for(const KnownTasks *tasks, PastSample sample)
{
    return sample.task ? known_tasks_proof(tasks, sample.task) : (TaskProof){ 0 };
}

static bool catches(const Choice *choice, PastSample sample)
{
    return (sample.sp & choice->guard.mask) == choice->guard.value &&
           sample.task == choice->proof.task;
}

static double cost_of_second_plan(const Uncaught *uncaught, PastSample sample)
{
    /* Even the shortest way through the stack reads a few words here and there. */
    enum { FEW_WORDS = 8 };
    const Costs *costs = uncaught->costs;
    TaskProof proof = proof_for(uncaught->tasks, sample);
    Span rest = stack_map_to_top(uncaught->map, proof.stack, sample.sp);
    return costs->wait + guess_cost(costs, &proof, 0, (Span){ 0 }).hit +
           MIN(span_cost(costs, rest), FEW_WORDS * costs->guard);
}

static double gain_of(const Uncaught *uncaught, const Choice *choice, bool is_first)
{
    const Costs *costs = uncaught->costs;
    GuessCost cost = guess_cost(costs, &choice->proof, 1, choice->window);
    /* The first guess shares a section with the halt, but a miss then needs one for its check. */
    cost.hit -= is_first ? costs->guess : 0;
    double gain = sp_guard_is_exact(choice->guard) ? 0 : -uncaught->sp_cost;
    size_t caught = 0;
    for (size_t i = 0; i < uncaught->count; i++) {
        bool hits = catches(choice, uncaught->samples[i]);
        gain += hits ? uncaught->later[i] - cost.hit : -cost.miss;
        caught += hits;
    }
    /* An sp that was seen once is no likelier than the many that have not been seen. */
    return is_first || caught > 1 ? gain : 0;
}

static void try_blocks_around(const Uncaught *uncaught, PastSample sample, bool is_first,
                              Choice *best)
{
    Choice choice = { .proof = proof_for(uncaught->tasks, sample) };
    for (uint32_t size = MIN_BLOCK; size <= MAX_BLOCK; size *= 2) {
        choice.guard = (SpGuard){ ~(size - 1), sample.sp & ~(size - 1) };
        choice.window = stack_map_to_top(uncaught->map, choice.proof.stack, choice.guard.value);
        /* A block that reaches past the top would admit an sp on some other stack. */
        if (choice.window.count < size / 4)
            return;
        choice.gain = gain_of(uncaught, &choice, is_first);
        if (choice.gain <= best->gain)
            continue;
        /* There a task could be running, with no proof of which. */
        if (!sample.task &&
            known_tasks_overlap(uncaught->tasks, (Span){ choice.guard.value, size / 4 }))
            return;
        *best = choice;
    }
}

static bool repeats_earlier_sample(const Uncaught *uncaught, size_t index)
{
    PastSample sample = uncaught->samples[index];
    for (size_t i = 0; i < index; i++)
        if (uncaught->samples[i].sp == sample.sp && uncaught->samples[i].task == sample.task)
            return true;
    return false;
}

static void remove_caught(Uncaught *uncaught, const Choice *choice)
{
    size_t kept = 0;
    for (size_t i = 0; i < uncaught->count; i++) {
        if (!catches(choice, uncaught->samples[i])) {
            uncaught->samples[kept] = uncaught->samples[i];
            uncaught->later[kept++] = uncaught->later[i];
        }
    }
    uncaught->count = kept;
    uncaught->sp_cost = sp_guard_is_exact(choice->guard) ? uncaught->sp_cost : 0;
}

static void add_guess(Plan *plan, const Choice *choice)
{
    Guess *guess = &plan->guesses[plan->guess_count++];
    *guess = task_proof_guess(&choice->proof, choice->window);
    guess->sp_guard = choice->guard;
}

void first_read_add_guesses(const History *history, const Costs *costs, const StackMap *map,
                            const KnownTasks *tasks, RegisterSet registers, Plan *plan)
{
    Uncaught uncaught = { costs, map, tasks, .count = history_size(history) };
    uncaught.sp_cost = costs->cpu_register * (double)uncaught.count;
    for (size_t i = 0; i < uncaught.count; i++) {
        uncaught.samples[i] = history->samples[i];
        uncaught.later[i] = cost_of_second_plan(&uncaught, history->samples[i]);
    }
    while (plan->guess_count < PLAN_MAX_GUESSES) {
        int more_registers = __builtin_popcountll(registers & ~plan->registers);
        Choice best = { .gain = costs->cpu_register * more_registers * (double)uncaught.count };
        for (size_t i = 0; i < uncaught.count; i++)
            if (!repeats_earlier_sample(&uncaught, i))
                try_blocks_around(&uncaught, uncaught.samples[i], plan->guess_count == 0, &best);
        if (best.window.count == 0)
            return;
        plan->registers |= registers;
        add_guess(plan, &best);
        remove_caught(&uncaught, &best);
    }
}
