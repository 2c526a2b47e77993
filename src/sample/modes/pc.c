#include <math.h>

#include "arm/debug_registers.h"
#include "arm/exception.h"
#include "elf/code.h"
#include "elf/symbols.h"
#include "sample/collector.h"
#include "sample/modes/handler_code.h"
#include "sample/tasks.h"

/* Checks the sleep that DWT_PCSR shows against DHCSR.S_SLEEP, which is read before each burst.
 * Starts as all zeros. */
typedef struct {
    bool has_started;
    double at_start; /* the share of sleep before PCSR was first read */
    double bursts;
    double by_status; /* the bursts that began in sleep */
    double by_pc;     /* the sum of each burst's share of sleep */
    double squared_differences;
    bool is_readable; /* PCSR has answered several times within one sleep */
} PcSleep;

typedef enum {
    PC_SLEEP_AGREES,
    PC_SLEEP_HIDDEN,    /* reads wait for the core to wake, so they miss most of its sleep */
    PC_SLEEP_OVERSTATED /* Secure code, or a WFI that returns at once, passes for sleep */
} PcSleepVerdict;

enum { READS_IN_ONE_SLEEP = 4, POLLS_AT_START = 16 };

static const double MAX_STANDARD_ERRORS = 4;
/* Stands in for the rare large differences that a short run has not met yet. */
static const double MIN_VARIANCE = 4;

/* Reads that wait for the core fall into step with it, and may then never find it asleep. */
static bool pc_sleep_start(PcSleep *sleep, Target *target, GError **error)
{
    for (unsigned i = 0; i < POLLS_AT_START; i++) {
        CoreState state;
        if (!target->ops->state(target, &state, error))
            return false;
        sleep->at_start += (state == CORE_SLEEPING) / (double)POLLS_AT_START;
    }
    sleep->has_started = true;
    return true;
}

static void pc_sleep_add_burst(PcSleep *sleep, bool began_asleep, const bool *asleep, size_t count)
{
    double share = 0;
    for (size_t i = 0, run = 0; i < count; i++) {
        run = asleep[i] ? run + 1 : 0;
        sleep->is_readable |= run >= READS_IN_ONE_SLEEP;
        share += asleep[i] / (double)count;
    }
    sleep->bursts++;
    sleep->by_status += began_asleep;
    sleep->by_pc += share;
    sleep->squared_differences += (share - began_asleep) * (share - began_asleep);
}

static PcSleepVerdict pc_sleep_verdict(const PcSleep *sleep)
{
    double excess = sleep->by_pc - sleep->by_status;
    if (fabs(excess) > MAX_STANDARD_ERRORS * sqrt(MIN_VARIANCE + sleep->squared_differences))
        return excess > 0 ? PC_SLEEP_OVERSTATED : PC_SLEEP_HIDDEN;
    /* A short run cannot prove that reads wait, so it must show that they do not. */
    double expected = fmax(sleep->by_status, sleep->at_start * sleep->bursts);
    return !sleep->is_readable && sleep->by_pc < expected / 2 ? PC_SLEEP_HIDDEN : PC_SLEEP_AGREES;
}

/* Six full-speed packets of replies, less the words that tell the core's state. */
enum { BURST = 84 };
/* With its task, each pc takes four reads at four addresses. */
enum { BURST_WITH_TASKS = 12 };

/* What a pc ran under. */
typedef struct {
    bool in_handler;
    Task task; /* its name is empty if there is none */
} Root;

typedef struct {
    Collector base;
    PcSleep sleep;
    Tasks *tasks; /* NULL without an RTOS */
    bool has_learnt_tasks;
    GHashTable *handler_code; /* goes with `tasks` */
} PcCollector;

/* What PCSR reads in sleep is up to the chip: the WFI, the instruction after it, or no pc. */
static bool shows_sleep(const Image *image, uint32_t pc, CoreState state)
{
    if (pc == DWT_PCSR_NO_PC)
        return true;
    if (!image || !image_is_code(image, pc & ~1u))
        return state == CORE_SLEEPING;
    return sleep_starts_at(image, pc & ~1u) || sleep_ends_at(image, pc & ~1u);
}

/* A task can run for a moment between two handlers, or between two visits to the kernel. */
static bool stayed_in_handler(PcContext seen)
{
    unsigned exception = seen.exception[0];
    return exception && exception == seen.exception[1] && exception != EXCEPTION_PENDSV &&
           exception != EXCEPTION_SVCALL;
}

/* Returns the handle of the task that is still to be named, or 0. */
static uint32_t find_root(const PcCollector *collector, uint32_t pc, PcContext seen, Root *root)
{
    const CollectorSetup *setup = &collector->base.setup;
    const Task *idle = rtos_idle_task_at(setup->rtos, pc & ~1u, seen.word[0] | seen.word[1]);
    /* A short handler can come and go between the two reads of the core's mode. */
    const Symbol *function = image_function_at(setup->image, pc);
    if (idle)
        root->task = *idle;
    else if (stayed_in_handler(seen) || g_hash_table_contains(collector->handler_code, function))
        root->in_handler = true;
    else if (seen.exception[0] || seen.exception[1] || seen.word[0] != seen.word[1])
        root->task = TASK_UNKNOWN;
    else
        return seen.word[0];
    return 0;
}

static bool find_roots(PcCollector *collector, const uint32_t *pcs, const PcContext *seen,
                       Root *roots, size_t count, GError **error)
{
    uint32_t handles[BURST_WITH_TASKS] = { 0 };
    Task tasks[BURST_WITH_TASKS];
    for (size_t i = 0; i < count; i++)
        handles[i] = find_root(collector, pcs[i], seen[i], &roots[i]);
    if (!tasks_recall(collector->tasks, handles, count, tasks, error))
        return false;
    for (size_t i = 0; i < count; i++)
        if (handles[i])
            roots[i].task = tasks[i];
    return true;
}

static bool read_with_tasks(PcCollector *collector, uint32_t *pcs, Root *roots, size_t count,
                            CoreState *found, GError **error)
{
    const CollectorSetup *setup = &collector->base.setup;
    Target *target = setup->target;
    PcContext seen[BURST_WITH_TASKS];
    uint32_t started;
    /* First, since a read of memory may wait for the core to wake. */
    CoreState before;
    if (!target->ops->state(target, &before, error) ||
        (!collector->has_learnt_tasks && !tasks_learn_all(collector->tasks, error)) ||
        !rtos_read_word(target, setup->rtos->started, &started, error) ||
        !target->ops->sample_pcs_in_context(target, rtos_current_word(setup->rtos, setup->core),
                                            pcs, seen, count, found, error))
        return false;
    if (!collector->sleep.is_readable && !core_is_stopped(before) && !core_is_stopped(*found))
        *found = before;
    collector->has_learnt_tasks = true;
    return (!started && setup->rtos->started) ||
           find_roots(collector, pcs, seen, roots, count, error);
}

static bool emit_burst(PcCollector *collector, const uint32_t *pcs, const Root *roots, size_t count,
                       CoreState state, double time, GError **error)
{
    Collector *base = &collector->base;
    bool asleep[BURST];
    for (size_t i = 0; i < count; i++)
        asleep[i] = shows_sleep(base->setup.image, pcs[i], state);
    pc_sleep_add_burst(&collector->sleep, state == CORE_SLEEPING, asleep, count);
    PcSleepVerdict verdict = pc_sleep_verdict(&collector->sleep);
    base->misses_sleep = verdict != PC_SLEEP_AGREES;

    size_t emitted = 0;
    for (size_t i = 0; i < count; i++) {
        /* The few reads that get through would pass for the whole of the sleep. */
        if (asleep[i] && verdict == PC_SLEEP_HIDDEN)
            continue;
        bool is_asleep = asleep[i] && verdict != PC_SLEEP_OVERSTATED;
        RawSample sample = {
            .in_burst = emitted++ > 0,
            .task = *roots[i].task.name ? &roots[i].task : NULL,
            .state = is_asleep ? STATE_ASLEEP : STATE_RUNNING,
            .is_handler_root = roots[i].in_handler,
            .extent = EXTENT_LEAF,
            .depth = pcs[i] != DWT_PCSR_NO_PC || !is_asleep,
            .frames = &(StackFrame){ .kind = FRAME_HALTED, .address = pcs[i] & ~1u },
        };
        if (!collector_emit(base, sample, time, error))
            return false;
    }
    return true;
}

static bool collect(Collector *base, double time, size_t count, CoreState *found, GError **error)
{
    PcCollector *collector = (PcCollector *)base;
    Target *target = base->setup.target;
    uint32_t pcs[BURST];
    Root roots[BURST] = { 0 };
    if (!collector->sleep.has_started && !pc_sleep_start(&collector->sleep, target, error))
        return false;
    if (!(collector->tasks ? read_with_tasks(collector, pcs, roots, count, found, error)
                           : target->ops->sample_pcs(target, pcs, count, found, error)))
        return false;
    return core_is_stopped(*found) || emit_burst(collector, pcs, roots, count, *found, time, error);
}

static bool close_collector(Collector *collector, GError **error G_GNUC_UNUSED)
{
    tasks_free(((PcCollector *)collector)->tasks);
    g_clear_pointer(&((PcCollector *)collector)->handler_code, g_hash_table_unref);
    g_free(collector);
    return true;
}

Collector *pc_collector_new(const CollectorSetup *setup, GError **error)
{
    static const CollectorOps ops = { collect, close_collector };
    if (!setup->target->caps.live_access) {
        error_set(error, FAILURE_INPUT,
                  "--mode pc needs a probe: %s cannot be read while it runs\n"
                  "hint: use --mode halt, or reach a board by its USB probe or with --openocd",
                  setup->target->description);
        return NULL;
    }
    PcCollector *collector = g_new0(PcCollector, 1);
    collector->base = (Collector){ &ops, *setup, .burst = setup->rtos ? BURST_WITH_TASKS : BURST };
    /* A pc alone cannot show that a kernel for one core is running on the second. */
    if (setup->rtos && setup->core < setup->rtos->core_count) {
        collector->tasks = tasks_new(setup->rtos, setup->image, setup->target, setup->core);
        collector->handler_code = handler_code_find(setup->image);
    }
    return &collector->base;
}
