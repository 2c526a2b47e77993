#include "sample/planner/sampler.h"

#include "sample/planner/first_read.h"
#include "sample/planner/likely_words.h"
#include "sample/planner/next_read.h"
#include "sample/sleep_detector.h"

enum { MAX_ATTEMPTS = 3, MIN_WINDOW = 16, MAX_WINDOW = 1024, WORDS_PAST_TOP = 32 };

/* What the plans of one halt may do, and the outcome of the last. */
typedef struct {
    bool may_resume;
    uint32_t window; /* words to read ahead; 1 after reading ahead has failed */
    Plan plan;
    Outcome outcome;
    RegisterSet asked; /* the registers that the walk turned out to lack */
    KnownTask *task;   /* the current one, once that is sure */
} Halt;

struct Sampler {
    Target *target;
    const Unwinder *unwinder;
    Plan extras;
    bool walks_stay_on_one_stack; /* so that a dense read to its top is sure to be enough */
    StackMap map;
    History history;
    KnownTasks tasks;
    Predictor *predictor; /* NULL if the target has no use for them */
    LikelyWords *likely;  /* likewise */
    SleepDetector *sleep;
    Sample sample;
    Halt halt;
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
    for (size_t i = 0; i < count; i++)
        sampler->extras.spans[i] = spans[i];
    sampler->extras.span_count = count;
}

void sampler_also_read_registers(Sampler *sampler, RegisterSet registers)
{
    sampler->extras.registers |= registers;
}

void sampler_follow_tasks(Sampler *sampler, uint32_t current, Range name)
{
    sampler->tasks.current = current;
    sampler->tasks.name = name;
}

const Task *sampler_name_task(Sampler *sampler)
{
    const Snapshot *snapshot = &sampler->sample.snapshot;
    KnownTask *entry = sampler->halt.task;
    return entry && task_stack_contains(&entry->task, snapshot->registers.value[CPU_SP]) &&
                   known_tasks_rename(&sampler->tasks, entry, snapshot)
               ? &entry->task
               : NULL;
}

void sampler_add_task(Sampler *sampler, const Task *task)
{
    uint32_t pc = sampler->sample.snapshot.registers.value[CPU_PC];
    sampler->halt.task = known_tasks_add(&sampler->tasks, task, pc);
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
    if (halt->may_resume && costs->max_guards > 0 && sampler->walks_stay_on_one_stack)
        first_read_add_guesses(&sampler->history, costs, &sampler->map, &sampler->tasks,
                               unwinder_registers(sampler->unwinder), &plan);
    for (size_t i = 0; i < sampler->extras.span_count; i++)
        plan.spans[plan.span_count++] = sampler->extras.spans[i];
    Span for_sleep = sleep_detector_span(sampler->sleep);
    if (for_sleep.count > 0)
        plan.spans[plan.span_count++] = for_sleep;
    if (sampler->likely)
        likely_words_add_first(sampler->likely, &plan);
    if (sampler->predictor && plan.guess_count == 0 && halt->may_resume)
        predictor_add_common_words(sampler->predictor, &plan);
    return plan;
}

static RegisterSet registers_needed(const Sampler *sampler)
{
    const Registers *registers = &sampler->sample.snapshot.registers;
    return unwinder_registers_at(sampler->unwinder, registers->value[CPU_PC]);
}

/* Whether the sample may be a task's. */
static bool may_have_task(const Sampler *sampler)
{
    const Sample *sample = &sampler->sample;
    uint32_t handle = 0;
    return sampler->tasks.current &&
           snapshot_word(&sample->snapshot, sampler->tasks.current, &handle) && handle &&
           sample->stack.end != END_INTERRUPT && sample->stack.root != ROOT_RESET;
}

/* Gives the proofs of which one must hold for the core to resume, and returns how many. */
static size_t find_proofs(Sampler *sampler, TaskProof *proofs)
{
    proofs[0] = (TaskProof){ 0 };
    if (!may_have_task(sampler))
        return 1;
    size_t count = known_tasks_candidates(&sampler->tasks, &sampler->sample.snapshot, proofs);
    if (count > 0 && task_proof_is_done(&proofs[0]))
        sampler->halt.task = proofs[0].task;
    return count;
}

static Plan word_plan(Sampler *sampler, const Halt *halt)
{
    Sample *sample = &sampler->sample;
    NextRead next = { .costs = &sampler->target->costs,
                      .map = &sampler->map,
                      .predictor = sampler->predictor,
                      .snapshot = &sample->snapshot,
                      .walk = walk_state_of(&sample->stack),
                      .window = halt->window };
    if (sampler->predictor && halt->window > 1)
        next.chain_count =
            predictor_follow(sampler->predictor, &sample->snapshot, &sample->stack, next.chains);
    if (!halt->may_resume || halt->window == 1)
        return next_read_cautious(&next);

    next.proof_count = find_proofs(sampler, next.proofs);
    Plan plan = next_read_cheapest(&next);
    if (sampler->likely)
        likely_words_improve(sampler->likely, &sample->snapshot, &sample->stack, &plan);
    return plan;
}

static Plan next_plan(Sampler *sampler, Halt *halt)
{
    const Sample *sample = &sampler->sample;
    Plan plan = { 0 };
    if (sample->stack.end == END_NEEDS_REGISTER)
        halt->asked |= REGISTER_BIT(sample->stack.missing);
    else
        plan = word_plan(sampler, halt);
    plan.registers = (halt->asked | registers_needed(sampler)) & ~sample->snapshot.registers.known;
    return plan;
}

static size_t words_in(const Span *spans, size_t count)
{
    size_t words = 0;
    for (size_t i = 0; i < count; i++)
        words += spans[i].count;
    return words;
}

static bool snapshot_has_room(const Snapshot *snapshot, const Plan *plan)
{
    size_t spans = plan->span_count + plan->fallback_count;
    size_t words =
        words_in(plan->spans, plan->span_count) + words_in(plan->fallback, plan->fallback_count);
    for (const Guess *guess = plan->guesses; guess < plan->guesses + plan->guess_count; guess++) {
        spans += guess->guard_count + 2;
        words += guess->guard_count + guess->window.count + guess->name.count;
    }
    return snapshot->span_count + spans <= SNAPSHOT_MAX_SPANS &&
           snapshot->word_count + words <= SNAPSHOT_MAX_WORDS;
}

/* Whether guards can yet prove the task. */
static bool awaits_proof(Sampler *sampler, const Halt *halt)
{
    TaskProof proofs[PLAN_MAX_GUESSES];
    return find_proofs(sampler, proofs) > 0 && !task_proof_is_done(&proofs[0]) &&
           halt->may_resume && halt->window > 1 && halt->outcome.result == PLAN_DONE;
}

/* Replaces the plan that has just run. False if the walk is over, or can get no further. */
static bool advance_plan(Sampler *sampler, Halt *halt)
{
    const Sample *sample = &sampler->sample;
    const Stack *stack = &sample->stack;
    halt->may_resume &= sample->found != CORE_HALTED;
    bool needs_more = awaits_proof(sampler, halt) || stack_needs_more(stack);
    if (!halt->outcome.halted || !needs_more)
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

/* A walk may look beyond a task's stack for the caller of its first function. Those words are not
 * the task's, so they need no halt. */
static bool read_past_top(Sampler *sampler, const Halt *halt, GError **error)
{
    Sample *sample = &sampler->sample;
    const Stack *stack = &sample->stack;
    if (halt->outcome.halted || stack->end != END_NEEDS_WORD || !halt->task)
        return true;
    Span span = stack_map_ahead(&sampler->map, stack->missing, WORDS_PAST_TOP);
    Plan plan = { .span_count = 1, .spans = { span } };
    if (!stack->may_leave_stack || stack->missing < halt->task->task.stack_high ||
        !snapshot_has_room(&sample->snapshot, &plan))
        return true;
    if (!target_read_plan(sampler->target, &plan, &sample->snapshot, &(Outcome){ 0 }, error))
        return false;
    unwinder_walk(sampler->unwinder, &sample->snapshot, &sample->stack);
    return true;
}

/* Reading ahead is worth as much as the plan that it may save, and half that where predictions
 * often save it too. */
static uint32_t first_window(const Sampler *sampler)
{
    const Costs *costs = &sampler->target->costs;
    double words = (costs->wait + costs->span) / costs->word / (sampler->predictor ? 2 : 1);
    return (uint32_t)CLAMP(words, MIN_WINDOW, MAX_WINDOW);
}

static bool read_stack(Sampler *sampler, bool may_resume, GError **error)
{
    Target *target = sampler->target;
    Sample *sample = &sampler->sample;
    Halt *halt = &sampler->halt;
    *halt = (Halt){ may_resume, .window = first_window(sampler) };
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
    if (!read_past_top(sampler, halt, error))
        return false;
    sample->found = sleep_detector_state(sampler->sleep, halt_info(sampler, halt));
    return true;
}

static void learn(Sampler *sampler, const Halt *halt)
{
    const Sample *sample = &sampler->sample;
    uint32_t sp = sample->snapshot.registers.value[CPU_SP];
    bool is_on_task = halt->task && task_stack_contains(&halt->task->task, sp);
    history_add(&sampler->history, (PastSample){ sp, halt->asked | registers_needed(sampler),
                                                 is_on_task ? halt->task : NULL });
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

bool sampler_release(Sampler *sampler, GError **error)
{
    Target *target = sampler->target;
    Sample *sample = &sampler->sample;
    const Halt *halt = &sampler->halt;
    sample->is_held = false;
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

static const Sample *take(Sampler *sampler, bool holds, GError **error)
{
    Sample *sample = &sampler->sample;
    const Halt *halt = &sampler->halt;
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        /* Only a core that is still halted can tell a bad address from a link error. */
        if (!read_stack(sampler, !holds && attempt == 0, error))
            return NULL;
        sample->is_held = holds || (sample_is_usable(sample) && halt->outcome.halted &&
                                    may_have_task(sampler) && !halt->task);
        if (!sample->is_held && !sampler_release(sampler, error))
            return NULL;
        if (!sample->failed || sampler->target->ended)
            break;
    }
    return sample;
}

const Sample *sampler_take(Sampler *sampler, GError **error)
{
    return take(sampler, false, error);
}

const Sample *sampler_hold(Sampler *sampler, GError **error)
{
    return take(sampler, true, error);
}
