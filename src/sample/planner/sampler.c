#include "sample/planner/sampler.h"

#include "sample/planner/first_read.h"
#include "sample/planner/likely_words.h"
#include "sample/planner/next_read.h"
#include "sample/sleep_detector.h"

enum { MAX_ATTEMPTS = 3, MAX_WINDOW = 1024 };

/* What the plans of one halt may do, and the outcome of the last. */
typedef struct {
    bool may_resume;
    uint32_t window; /* words to read ahead; 1 after reading ahead has failed */
    Plan plan;
    Outcome outcome;
    RegisterSet asked; /* the registers that the walk turned out to lack */
} Halt;

struct Sampler {
    Target *target;
    const Unwinder *unwinder;
    Plan extras;
    bool walks_stay_on_one_stack; /* so that a dense read to its top is sure to be enough */
    StackMap map;
    History history;
    Predictor *predictor; /* NULL if the target has no use for them */
    LikelyWords *likely;  /* likewise */
    SleepDetector *sleep;
    Sample sample;
    Halt held; /* by sampler_hold() */
};

Sampler *sampler_new(Target *target, const Image *image, const Unwinder *unwinder,
                     UnwindOptions options)
{
    Sampler *sampler = g_new0(Sampler, 1);
    sampler->target = target;
    sampler->unwinder = unwinder;
    sampler->walks_stay_on_one_stack = !options.through_interrupts && image &&
                                       image_file_count(image) == 1 &&
                                       unwinder_stays_below_initial_sp(unwinder);
    sampler->map = stack_map_new(image);
    sampler->sleep = sleep_detector_new(target, image);
    if (target->costs.max_guards > 0)
        sampler->predictor = predictor_new(image, unwinder);
    sampler->likely = likely_words_new(&target->costs, image, unwinder);
    return sampler;
}

void sampler_free(Sampler *sampler)
{
    if (!sampler)
        return;
    predictor_free(sampler->predictor);
    g_free(sampler->likely);
    sleep_detector_free(sampler->sleep);
    g_free(sampler);
}

void sampler_also_read(Sampler *sampler, const Span *spans, size_t count)
{
    g_assert(count <= SAMPLER_MAX_EXTRAS);
    memcpy(sampler->extras.spans, spans, count * sizeof *spans);
    sampler->extras.span_count = count;
}

void sampler_also_read_registers(Sampler *sampler, RegisterSet registers)
{
    sampler->extras.registers |= registers;
}

static bool stack_needs_more(const Stack *stack)
{
    return stack->end == END_NEEDS_WORD || stack->end == END_NEEDS_REGISTER;
}

static Plan first_plan(const Sampler *sampler, const Halt *halt)
{
    const Costs *costs = &sampler->target->costs;
    Plan plan = first_read_plain(&sampler->history, costs);
    plan.registers |= sampler->extras.registers;
    if (halt->may_resume && costs->sp_guard && sampler->walks_stay_on_one_stack)
        first_read_guarded(&sampler->history, costs, &sampler->map,
                           unwinder_registers(sampler->unwinder), &plan);
    for (size_t i = 0; i < sampler->extras.span_count; i++)
        plan.spans[plan.span_count++] = sampler->extras.spans[i];
    Span for_sleep = sleep_detector_span(sampler->sleep);
    if (for_sleep.count > 0)
        plan.spans[plan.span_count++] = for_sleep;
    if (sampler->likely)
        likely_words_add_first(sampler->likely, &plan);
    return plan;
}

static RegisterSet registers_needed(const Sampler *sampler)
{
    const Registers *registers = &sampler->sample.snapshot.registers;
    return unwinder_registers_at(sampler->unwinder, registers->value[CPU_PC]);
}

static Plan word_plan(Sampler *sampler, const Halt *halt)
{
    Sample *sample = &sampler->sample;
    Prediction chain[PLAN_MAX_GUARDS];
    NextRead next = {
        &sampler->target->costs, &sampler->map, &sample->stack, chain, 0, halt->window
    };
    /* The match that failed does not say which word it was, or what it holds. */
    bool just_missed = halt->plan.guard_count > 0;
    if (sampler->predictor && halt->window > 1)
        next.chain_length =
            predictor_follow(sampler->predictor, &sample->snapshot, &sample->stack, chain);
    if (!halt->may_resume || halt->window == 1)
        return next_read_cautious(&next);

    Costs costs = sampler->target->costs;
    if (just_missed)
        costs.max_guards = 0;
    next.costs = &costs;
    Plan plan = next_read_cheapest(&next);
    if (sampler->likely)
        likely_words_improve(sampler->likely, &sample->snapshot, &sample->stack, &plan);
    return plan;
}

static Plan next_plan(Sampler *sampler, Halt *halt)
{
    const Sample *sample = &sampler->sample;
    Plan plan = { 0 };
    if (sample->stack.end == END_NEEDS_WORD)
        plan = word_plan(sampler, halt);
    else
        halt->asked |= REGISTER_BIT(sample->stack.missing);
    plan.registers = (halt->asked | registers_needed(sampler)) & ~sample->snapshot.registers.known;
    return plan;
}

static bool snapshot_has_room(const Snapshot *snapshot, const Plan *plan)
{
    size_t words = plan->guard_count;
    for (size_t i = 0; i < plan->span_count; i++)
        words += plan->spans[i].count;
    return snapshot->span_count + plan->span_count + plan->guard_count <= SNAPSHOT_MAX_SPANS &&
           snapshot->word_count + words <= SNAPSHOT_MAX_WORDS;
}

/* Replaces the plan that has just run. False if the walk is over, or can get no further. */
static bool advance_plan(Sampler *sampler, Halt *halt)
{
    const Sample *sample = &sampler->sample;
    const Stack *stack = &sample->stack;
    if (!halt->outcome.halted || !stack_needs_more(stack))
        return false;
    if (stack->end == END_NEEDS_REGISTER && halt->plan.registers & REGISTER_BIT(stack->missing))
        return false;
    if (halt->outcome.result == PLAN_UNREADABLE && stack->end == END_NEEDS_WORD) {
        if (halt->window == 1 && span_contains(halt->plan.spans[0], stack->missing))
            return false;
        halt->window = 1;
    }
    halt->plan = next_plan(sampler, halt);
    if (!snapshot_has_room(&sample->snapshot, &halt->plan)) {
        halt->window = 1;
        halt->plan = next_plan(sampler, halt);
    }
    /* A stack that outgrows one window is likely to be deep. */
    if (halt->window > 1 && !halt->plan.resume)
        halt->window = MIN(2 * halt->window, MAX_WINDOW);
    return snapshot_has_room(&sample->snapshot, &halt->plan);
}

/* An initial sp that is wrong would cause a bus error in every sample. */
static void check_main_top(Sampler *sampler, const Plan *plan)
{
    uint32_t last_word = sampler->map.main_top - 4;
    uint32_t word;
    if (plan->span_count > 0 && span_contains(plan->spans[0], last_word) &&
        !snapshot_word(&sampler->sample.snapshot, last_word, &word))
        sampler->map.main_top = 0;
}

static HaltInfo halt_info(const Sampler *sampler, const Halt *halt)
{
    return (HaltInfo){ halt->outcome.found, &sampler->sample.snapshot, &sampler->sample.stack };
}

static bool read_stack(Sampler *sampler, Halt *halt, GError **error)
{
    Target *target = sampler->target;
    Sample *sample = &sampler->sample;
    /* Reading ahead is worth as much as the plan that it may save. */
    const Costs *costs = &target->costs;
    halt->window = (uint32_t)CLAMP((costs->wait + costs->span) / costs->word, 16, MAX_WINDOW);
    halt->plan = first_plan(sampler, halt);
    snapshot_clear(&sample->snapshot);
    do {
        if (!target->ops->snapshot(target, &halt->plan, &sample->snapshot, &halt->outcome, error))
            return false;
        sample->found = halt->outcome.found;
        sample->failed = halt->outcome.result == PLAN_FAILED;
        if (sample->failed)
            return true;
        if (halt->outcome.result == PLAN_UNREADABLE)
            check_main_top(sampler, &halt->plan);
        unwinder_walk(sampler->unwinder, &sample->snapshot, &sample->stack);
    } while (advance_plan(sampler, halt));
    sample->found = sleep_detector_state(sampler->sleep, halt_info(sampler, halt));
    return true;
}

static void learn(Sampler *sampler, const Halt *halt)
{
    const Sample *sample = &sampler->sample;
    uint32_t sp = sample->snapshot.registers.value[CPU_SP];
    history_add(&sampler->history, (PastSample){ sp, halt->asked | registers_needed(sampler) });
    stack_map_learn(&sampler->map, &sample->stack);
    if (sampler->predictor)
        predictor_learn(sampler->predictor, &sample->snapshot);
    if (sampler->likely)
        likely_words_learn(sampler->likely, &sample->snapshot);
    /* A walk that ends early does not show whether it was in a handler. */
    if (!stack_is_complete(&sample->stack))
        sampler->extras.registers |= REGISTER_BIT(CPU_XPSR);
    if (halt->asked & ~unwinder_registers(sampler->unwinder))
        sampler->walks_stay_on_one_stack = false;
}

static bool finish(Sampler *sampler, const Halt *halt, GError **error)
{
    Target *target = sampler->target;
    Sample *sample = &sampler->sample;
    if (sample_is_usable(sample) &&
        !sleep_detector_read_code(sampler->sleep, halt_info(sampler, halt), error))
        return false;
    if (halt->outcome.halted && sample->found != CORE_HALTED && !target->ops->resume(target, error))
        return false;
    if (!sample_is_usable(sample))
        return true;
    learn(sampler, halt);
    if (!sleep_detector_update(sampler->sleep, halt_info(sampler, halt), error))
        return false;
    sample->found = sleep_detector_state(sampler->sleep, halt_info(sampler, halt));
    return true;
}

const Sample *sampler_take(Sampler *sampler, GError **error)
{
    Target *target = sampler->target;
    Sample *sample = &sampler->sample;
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        /* Only a core that is still halted can tell a bad address from a link error. */
        Halt halt = { .may_resume = attempt == 0 };
        if (!read_stack(sampler, &halt, error) || !finish(sampler, &halt, error))
            return NULL;
        if (!sample->failed || target->ended)
            break;
    }
    return sample;
}

const Sample *sampler_hold(Sampler *sampler, GError **error)
{
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        sampler->held = (Halt){ .may_resume = false };
        if (!read_stack(sampler, &sampler->held, error))
            return NULL;
        if (!sampler->sample.failed || sampler->target->ended)
            break;
    }
    return &sampler->sample;
}

bool sampler_release(Sampler *sampler, GError **error)
{
    return finish(sampler, &sampler->held, error);
}
