#include "elf/code.h"
#include "sample/collector.h"
#include "sample/handlers.h"
#include "sample/outside_reader.h"
#include "sample/planner/sampler.h"
#include "sample/tasks.h"
#include "sample/waits/async_wall.h"
#include "sample/waits/wall.h"

/* After a task whose name was not sure, this many samples read their task during the halt. */
enum { CAUTIOUS_SAMPLES = 32 };

/* What a halt reads to know its task. */
enum { MAX_TASK_SPANS = 4 };

typedef struct {
    Collector base;
    Sampler *sampler;
    Handlers *handlers;
    Tasks *tasks;              /* NULL without an RTOS */
    unsigned cautious_samples; /* how many of those are left */
    Wall *wall;                /* with --wall, on the first core */
    bool wall_needs_halt;
    AsyncWall *async_wall; /* in place of `wall`, without an RTOS */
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

static bool find_task(HaltCollector *collector, const Sample *sample, bool is_halted,
                      const Task **task, GError **error)
{
    const CollectorSetup *setup = &collector->base.setup;
    uint32_t current = 0;
    *task = NULL;
    if (!sample_is_usable(sample))
        return true;
    snapshot_word(&sample->snapshot, rtos_current_word(setup->rtos, setup->core), &current);
    if (!tasks_recall_root(collector->tasks, &sample->stack, &sample->snapshot, is_halted, current,
                           task, error))
        return false;
    collector->cautious_samples = tasks_root_was_known(collector->tasks)
                                      ? MAX(collector->cautious_samples, 1) - 1
                                      : CAUTIOUS_SAMPLES;
    return true;
}

/* Then no halt has to read the names in reused control blocks. */
static bool has_guards(const Target *target)
{
    return target->costs.max_guards > 0;
}

static Running running_of(const CollectorSetup *setup, const Sample *sample, const Task *task)
{
    Running running = { task, .in_handler = sample->stack.end == END_INTERRUPT ||
                                            registers_in_handler(&sample->snapshot.registers) };
    snapshot_word(&sample->snapshot, rtos_current_word(setup->rtos, setup->core), &running.current);
    return running;
}

/* Keeps the sample whether or not its task is sure: one in its place would be another task's. */
static void settle_task(HaltCollector *collector, const Sample *sample, const Task **task)
{
    bool is_sure = sample->is_held || tasks_root_was_known(collector->tasks);
    /* A task that was never seen before may be gone already. */
    const Task *named = is_sure ? *task : sampler_name_task(collector->sampler);
    *task = is_sure || named ? named : &TASK_UNKNOWN;
    bool guards = has_guards(collector->base.setup.target);
    if (guards)
        collector->cautious_samples = !is_sure && !named;
    if (!named || !named->handle)
        return;
    /* Without guards, a task is checked by its handle alone. */
    const Task bare = { .handle = named->handle, .is_permanent = true };
    sampler_add_task(collector->sampler, guards ? named : &bare);
}

static const Sample *finish_with_task(HaltCollector *collector, const Sample *sample,
                                      const Task **task, GError **error)
{
    if (!sample || !find_task(collector, sample, sample->is_held, task, error))
        return NULL;
    if (collector->wall_needs_halt && sample_is_usable(sample) &&
        !wall_read_during_halt(collector->wall, running_of(&collector->base.setup, sample, *task),
                               error))
        return NULL;
    if (sample_is_usable(sample))
        settle_task(collector, sample, task);
    return !sample->is_held || sampler_release(collector->sampler, error) ? sample : NULL;
}

static const Sample *take_with_task(HaltCollector *collector, const Task **task, GError **error)
{
    const CollectorSetup *setup = &collector->base.setup;
    Sampler *sampler = collector->sampler;
    Span spans[MAX_TASK_SPANS] = { { rtos_current_word(setup->rtos, setup->core), 1 } };
    size_t room = has_guards(setup->target) ? 0 : G_N_ELEMENTS(spans) - 1;
    sampler_also_read(sampler, spans, 1 + tasks_halt_spans(collector->tasks, spans + 1, room));
    if (collector->wall &&
        !wall_read_before_halt(collector->wall, &collector->wall_needs_halt, error))
        return NULL;
    bool holds = collector->cautious_samples > 0 || !setup->target->caps.live_access ||
                 collector->wall_needs_halt;
    return finish_with_task(collector, (holds ? sampler_hold : sampler_take)(sampler, error), task,
                            error);
}

static const Sample *take_without_kernel(HaltCollector *collector, GError **error)
{
    return collector->async_wall ? async_wall_take(collector->async_wall, collector->sampler, error)
                                 : sampler_take(collector->sampler, error);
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
        sample_set_task(&raw, task);
    }
    raw.state = sample->found == CORE_SLEEPING ? STATE_ASLEEP : STATE_RUNNING;
    return collector_emit(&collector->base, raw, time, error) &&
           (!collector->wall ||
            wall_emit(collector->wall, running_of(setup, sample, task), time, error)) &&
           (!collector->async_wall || async_wall_emit(collector->async_wall, time, error));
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
                                            : take_without_kernel(collector, error);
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
    async_wall_free(((HaltCollector *)collector)->async_wall);
    wall_free(((HaltCollector *)collector)->wall);
    g_free(collector);
    return true;
}

Collector *halt_collector_new(const CollectorSetup *setup, GError **error)
{
    static const CollectorOps ops = { collect, close_collector };
    HaltCollector *collector = g_new0(HaltCollector, 1);
    collector->base = (Collector){ &ops, *setup, .burst = 1 };
    collector->sampler = sampler_new(setup->target, setup->image, setup->unwinder, setup->unwind);
    collector->handlers = handlers_new(setup->image, setup->unwinder, setup->target);
    bool reads_while_running = setup->target->caps.live_access;
    if (reads_while_running && !handlers_refresh(collector->handlers, error)) {
        close_collector(&collector->base, NULL);
        return NULL;
    }
    bool has_wall = setup->wall && setup->target == setup->cores->core[0].target;
    if (!setup->rtos) {
        if (!has_wall || (collector->async_wall = async_wall_new(&collector->base, error)))
            return &collector->base;
        close_collector(&collector->base, NULL);
        return NULL;
    }

    sampler_follow_tasks(collector->sampler, rtos_current_word(setup->rtos, setup->core),
                         setup->rtos->name_is_pointer ? (Range){ 0 } : setup->rtos->task_name);
    collector->tasks = tasks_new(setup->rtos, setup->image, setup->target, setup->core);
    if (has_wall)
        collector->wall = wall_new(&collector->base, error);
    if ((!has_wall || collector->wall) &&
        (!reads_while_running || tasks_learn_all(collector->tasks, error)))
        return &collector->base;
    close_collector(&collector->base, NULL);
    return NULL;
}
