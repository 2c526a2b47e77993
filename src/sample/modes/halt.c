#include "elf/code.h"
#include "sample/collector.h"
#include "sample/handlers.h"
#include "sample/outside_reader.h"
#include "sample/planner/sampler.h"
#include "sample/tasks.h"

/* After a task is created or deleted, this many samples read their task during the halt. */
enum { CAUTIOUS_SAMPLES = 100 };

typedef struct {
    Collector base;
    Sampler *sampler;
    Handlers *handlers;
    Tasks *tasks;              /* NULL without an RTOS */
    unsigned cautious_samples; /* how many of those are left */
} HaltCollector;

/* An interrupt may wake the core between the read of its state and the halt. The stack is then the
 * handler's, or whatever ran next, and does not show where it slept. */
static bool stack_shows_sleep(const CollectorSetup *setup, const Sample *sample)
{
    uint32_t pc = sample->snapshot.registers.value[CPU_PC];
    bool is_known_code = setup->image && image_is_code(setup->image, pc);
    return sample->found == CORE_SLEEPING &&
           (!is_known_code || sleep_ends_at(setup->image, pc) || sleep_starts_at(setup->image, pc));
}

static bool find_task(HaltCollector *collector, const Sample *sample, const Task **task,
                      GError **error)
{
    const CollectorSetup *setup = &collector->base.setup;
    uint32_t current = 0;
    snapshot_word(&sample->snapshot, rtos_current_word(setup->rtos, setup->core), &current);
    bool in_handler =
        sample->stack.end == END_INTERRUPT || registers_in_handler(&sample->snapshot.registers);
    *task = NULL;
    return !sample_is_usable(sample) ||
           tasks_find_root(collector->tasks, &sample->stack, in_handler, current, task, error);
}

/* Reads the task before the core runs on and can give its control block to another. */
static const Sample *take_cautiously(HaltCollector *collector, const Task **task, GError **error)
{
    const Sample *sample = sampler_hold(collector->sampler, error);
    bool changed = false;
    if (!sample ||
        (sample_is_usable(sample) && !tasks_refresh(collector->tasks, &changed, error)) ||
        !find_task(collector, sample, task, error) || !sampler_release(collector->sampler, error))
        return NULL;
    collector->cautious_samples =
        changed ? CAUTIOUS_SAMPLES : MAX(collector->cautious_samples, 1) - 1;
    return sample;
}

static const Sample *take_with_task(HaltCollector *collector, const Task **task, GError **error)
{
    bool reads_while_running = collector->base.setup.target->caps.live_access;
    if (collector->cautious_samples > 0 || !reads_while_running)
        return take_cautiously(collector, task, error);
    const Sample *sample = sampler_take(collector->sampler, error);
    bool changed;
    if (!sample || !find_task(collector, sample, task, error) ||
        !tasks_refresh(collector->tasks, &changed, error))
        return NULL;
    if (!changed || !*task)
        return sample;
    /* The control block may have been reused, so drop this sample and take another. */
    collector->cautious_samples = CAUTIOUS_SAMPLES;
    return take_cautiously(collector, task, error);
}

static bool add_sample(HaltCollector *collector, const Sample *sample, const Task *task,
                       double time, GError **error)
{
    const CollectorSetup *setup = &collector->base.setup;
    const Registers *registers = &sample->snapshot.registers;
    /* The next sample takes its place, and can get further. */
    if (outside_reader_learn(setup->target, setup->unwinder, &sample->stack))
        return true;
    bool needed_xpsr = handlers_need_xpsr(collector->handlers);
    const Stack *stack = handlers_restore(collector->handlers, &sample->stack, registers, error);
    if (!stack)
        return false;
    /* Without xPSR the exception is unknown, so drop this sample; the next one reads it. */
    if (!needed_xpsr && handlers_need_xpsr(collector->handlers) &&
        !registers_has(registers, CPU_XPSR))
        return true;

    RawSample raw = { 0 };
    if (sample->found != CORE_SLEEPING || stack_shows_sleep(setup, sample)) {
        raw = collector_sample_of(&collector->base, stack, registers);
        raw.task = task;
    }
    raw.state = sample->found == CORE_SLEEPING ? STATE_ASLEEP : STATE_RUNNING;
    return collector_emit(&collector->base, raw, time, error);
}

/* A core can stop by itself between our read of its state and our halt, and then seems to have been
 * running. Once resumed it stops there again, and that halt is served. */
static bool is_at_breakpoint(const CollectorSetup *setup, uint32_t pc)
{
    return entries_contain(setup->pass_end, pc) ||
           (code_halfword(setup->image, pc) >> 8 == THUMB_BKPT_HIGH_BYTE &&
            !setup->target->caps.is_simulator);
}

static bool collect(Collector *base, double time, size_t count G_GNUC_UNUSED, CoreState *found,
                    GError **error)
{
    HaltCollector *collector = (HaltCollector *)base;
    const CollectorSetup *setup = &base->setup;
    const Task *task = NULL;
    if (handlers_need_xpsr(collector->handlers))
        sampler_also_read_registers(collector->sampler, REGISTER_BIT(CPU_XPSR));
    const Sample *sample = collector->tasks ? take_with_task(collector, &task, error)
                                            : sampler_take(collector->sampler, error);
    if (!sample)
        return false;
    *found = sample->failed ? CORE_RUNNING : sample->found;
    if (sample->failed)
        base->failed += !setup->target->ended;
    else if (sample_is_usable(sample) &&
             !is_at_breakpoint(setup, sample->snapshot.registers.value[CPU_PC]))
        return add_sample(collector, sample, task, time, error);
    return true;
}

static bool close_collector(Collector *collector, GError **error G_GNUC_UNUSED)
{
    sampler_free(((HaltCollector *)collector)->sampler);
    handlers_free(((HaltCollector *)collector)->handlers);
    tasks_free(((HaltCollector *)collector)->tasks);
    g_free(collector);
    return true;
}

Collector *halt_collector_new(const CollectorSetup *setup, GError **error)
{
    static const CollectorOps ops = { collect, close_collector };
    HaltCollector *collector = g_new0(HaltCollector, 1);
    collector->base = (Collector){ &ops, *setup, .burst = 1 };
    collector->sampler = sampler_new(setup->target, setup->image, setup->unwinder, setup->unwind);
    sampler_also_read_registers(collector->sampler, unwinder_argument_registers(setup->unwinder));
    collector->handlers = handlers_new(setup->image, setup->unwinder, setup->target);
    bool reads_while_running = setup->target->caps.live_access;
    if (reads_while_running && !handlers_refresh(collector->handlers, error)) {
        close_collector(&collector->base, NULL);
        return NULL;
    }
    if (!setup->rtos)
        return &collector->base;

    uint32_t current = rtos_current_word(setup->rtos, setup->core);
    sampler_also_read(collector->sampler, (Span){ current, 1 });
    collector->tasks = tasks_new(setup->rtos, setup->image, setup->target, setup->core);
    bool changed;
    if (tasks_refresh(collector->tasks, &changed, error))
        return &collector->base;
    close_collector(&collector->base, NULL);
    return NULL;
}
