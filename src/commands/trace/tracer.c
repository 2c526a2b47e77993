#include "commands/trace/tracer.h"

#include <math.h>

#include "commands/trace/replay.h"
#include "commands/trace/task_names.h"
#include "elf/symbols.h"
#include "os/signals.h"

/* How long to leave a ring alone that had little in it. */
static const double IDLE_POLL_INTERVAL = 0.002;

/* Listing the tasks' stacks takes as long as several drains. */
enum { MIN_DRAINS_PER_LISTING = 64 };

typedef struct {
    const TracerSetup *setup;
    TraceResult *result;
    Target *target;
    TraceRing ring;
    TraceDecoder *decoder;
    TraceReplay replay; /* used if the ring overwrites */
    TaskNames *tasks;   /* NULL without a known kernel */
    bool stacks_are_stale;
    unsigned drains_until_listing;
    GArray *slots;
    double start;
} Tracer;

/* A control block that is a variable of its own lends the task its name. */
static bool find_nameless_task(void *data, uint32_t handle,
                               const TracedFunction *entry G_GNUC_UNUSED, TaskRoot *root)
{
    const TracerSetup *setup = ((Tracer *)data)->setup;
    const char *name = "";
    size_t count;
    const Symbol *symbols = image_symbols(setup->image, &count);
    for (size_t i = 0; i < count; i++)
        if (symbols[i].range.address == handle && symbols[i].range.size && !symbols[i].is_function)
            name = symbol_name(setup->image, &symbols[i]);
    *root = (TaskRoot){ .task.handle = handle };
    task_set_name(&root->task, name, strlen(name));
    return true;
}

static void prepare(Tracer *tracer)
{
    const TracerSetup *setup = tracer->setup;
    FpprofTrace *settings = &tracer->ring.settings;
    DecoderSetup decoding = { setup->image,
                              setup->unwinder,
                              &setup->info,
                              &tracer->result->clock,
                              setup->profile,
                              setup->calls,
                              .core = setup->cores->core[0].number,
                              .data = tracer };
    if (setup->task_variable) {
        settings->task_variable = setup->task_variable;
        decoding.find_task = find_nameless_task;
    } else if (setup->rtos) {
        settings->task_variable = rtos_current_word(setup->rtos, decoding.core);
        tracer->tasks = task_names_new(setup->rtos, tracer->target);
        decoding.find_task = task_names_find;
        decoding.data = tracer->tasks;
    }
    settings->threads_use_psp = settings->task_variable != 0;
    stub_fill_ranges(setup->image, settings->ranges);
    tracer->ring.overwrites = tracer->target->caps.replays;
    trace_replay_init(&tracer->replay, &tracer->ring, setup->image);
    tracer->decoder = trace_decoder_new(&decoding);
}

/* After a reset, or slots that made no sense. */
static bool reopen(Tracer *tracer, GError **error)
{
    if (tracer->ring.overwrites)
        return fail(error, FAILURE_TARGET,
                    "the firmware has reset itself or overwritten the trace's ring, and the trace "
                    "ends a little before that\n"
                    "hint: to trace past a reset, start QEMU yourself and use --gdb");
    tracer->result->lost += tracer->ring.missed;
    g_array_set_size(tracer->slots, 0);
    trace_decoder_end_window(tracer->decoder);
    return trace_clock_restart(&tracer->result->clock, tracer->target, error) &&
           trace_ring_open(&tracer->ring, error);
}

static bool list_stacks(const Tracer *tracer, FpprofRange ranges[FPPROF_RANGE_COUNT],
                        GError **error)
{
    stub_fill_ranges(tracer->setup->image, ranges);
    return stub_add_task_ranges(tracer->setup->rtos, tracer->target, ranges, error);
}

/* The hooks are running, so a range is emptied first: half of each could span a hole in memory. */
static bool replace_ranges(TraceRing *ring, const FpprofRange ranges[FPPROF_RANGE_COUNT],
                           GError **error)
{
    FpprofRange *present = ring->settings.ranges;
    if (memcmp(present, ranges, sizeof ring->settings.ranges) == 0)
        return true;
    for (size_t i = 0; i < FPPROF_RANGE_COUNT; i++)
        if (memcmp(&present[i], &ranges[i], sizeof *ranges) != 0)
            present[i].high = 0;
    if (!trace_ring_update(ring, error))
        return false;
    memcpy(present, ranges, sizeof ring->settings.ranges);
    return trace_ring_update(ring, error);
}

/* A stack whose end the hooks do not know is copied at great length, which fills the ring. One
 * that is out of date can only truncate a copy. */
static bool follow_tasks(Tracer *tracer, GError **error)
{
    bool changed;
    if (!task_names_refresh(tracer->tasks, &changed, error))
        return false;
    tracer->stacks_are_stale |= changed;
    tracer->drains_until_listing -= tracer->drains_until_listing > 0;
    if (!tracer->stacks_are_stale || tracer->drains_until_listing || tracer->ring.overwrites)
        return true;
    tracer->stacks_are_stale = false;
    tracer->drains_until_listing = MIN_DRAINS_PER_LISTING;
    FpprofRange ranges[FPPROF_RANGE_COUNT];
    return list_stacks(tracer, ranges, error) && replace_ranges(&tracer->ring, ranges, error);
}

static bool time_hook(Tracer *tracer, GError **error)
{
    uint64_t ticks;
    if (!tracer->ring.overwrites || trace_decoder_totals(tracer->decoder)->hook_cost)
        return true;
    if (!trace_replay_time_hook(&tracer->replay, &tracer->result->clock, &ticks, error))
        return false;
    trace_decoder_set_hook_cost(tracer->decoder, ticks);
    return true;
}

static bool drain(Tracer *tracer, bool *was_busy, GError **error)
{
    TraceRing *ring = &tracer->ring;
    size_t before = tracer->slots->len;
    bool is_open;
    if (!trace_clock_update(&tracer->result->clock, tracer->target, error) ||
        !time_hook(tracer, error) || !trace_ring_drain(ring, tracer->slots, &is_open, error) ||
        (tracer->tasks && !follow_tasks(tracer, error)))
        return false;
    *was_busy = tracer->slots->len > before + ring->info.slot_count / 8;
    double seconds = target_now(tracer->target) - tracer->start;
    if (!is_open || !trace_decoder_feed(tracer->decoder, tracer->slots, seconds))
        return reopen(tracer, error);
    if (ring->overwrites || ring->settings.threads_use_psp ||
        !trace_decoder_totals(tracer->decoder)->saw_psp)
        return true;
    ring->settings.threads_use_psp = true;
    return trace_ring_update(ring, error);
}

/* A core that has stopped makes no events, so only a quiet one needs checking. */
static bool let_run(Tracer *tracer, bool was_busy, GError **error)
{
    const Cores *cores = tracer->setup->cores;
    bool arrived;
    if (!was_busy && !halt_handler_check(cores->core[0].halt_handler, error))
        return false;
    if (tracer->ring.overwrites)
        return trace_replay_advance(&tracer->replay, tracer->start + tracer->setup->duration,
                                    error);
    return was_busy
               ? stop_suspend_if_asked(error)
               : cores_run_towards(cores, cores_now(cores) + IDLE_POLL_INTERVAL, &arrived, error);
}

static bool drain_until_over(Tracer *tracer, GError **error)
{
    const TracerSetup *setup = tracer->setup;
    const TraceTotals *totals = trace_decoder_totals(tracer->decoder);
    Activity *activity = setup->cores->core[0].activity;
    double end = tracer->start + setup->duration;
    for (bool is_last = false; !is_last;) {
        double now = target_now(tracer->target);
        bool was_busy;
        is_last = now >= end || stop_requested() || cores_ended(setup->cores);
        if (!drain(tracer, &was_busy, error))
            return false;
        is_last |= totals->events >= setup->max_events;
        setup->tick(totals, now - tracer->start);
        activity->signs_of_life = activity->progress = totals->events;
        if (!is_last && !(cores_poll(setup->cores, error) && let_run(tracer, was_busy, error))) {
            /* The last calls before a crash or a failing exit are the ones that matter most. */
            drain(tracer, &was_busy, NULL);
            return false;
        }
    }
    return true;
}

static bool begin(Tracer *tracer, GError **error)
{
    const TracerSetup *setup = tracer->setup;
    TraceResult *result = tracer->result;
    TraceRing *ring = &tracer->ring;
    bool changed;
    if ((ring->overwrites && !trace_replay_boot(&tracer->replay, setup->cores, setup->image,
                                                setup->duration, &result->lost, error)) ||
        !trace_clock_start(&result->clock, tracer->target, &setup->info, setup->counter,
                           setup->clock_bits, error))
        return false;
    ring->settings.counter = result->clock.counter;
    if (tracer->tasks && !(task_names_read_all(tracer->tasks, error) &&
                           task_names_refresh(tracer->tasks, &changed, error) &&
                           list_stacks(tracer, ring->settings.ranges, error)))
        return false;
    return trace_ring_open(ring, error) &&
           (!ring->overwrites || tracer->target->ops->record_again(tracer->target, error));
}

static void summarize(Tracer *tracer)
{
    TraceResult *result = tracer->result;
    trace_decoder_end_window(tracer->decoder);
    result->totals = *trace_decoder_totals(tracer->decoder);
    result->lost += tracer->ring.missed;
    const TraceTotals *totals = &result->totals;
    result->is_coverage_of_time = result->clock.kind == CLOCK_CYCCNT;
    bool has_no_gap = result->lost == 0 && totals->windows == 1;
    double whole = has_no_gap ? (double)totals->covered : (double)result->clock.cycles.cycles;
    if (result->is_coverage_of_time)
        result->coverage =
            fmin(1, (double)(totals->covered - totals->unattributed) / fmax(whole, 1));
    else
        result->coverage =
            (double)totals->events / fmax((double)(totals->events + result->lost), 1);

    Run *run = profile_edit_run(tracer->setup->profile);
    run->seconds = target_now(tracer->target) - tracer->start;
    run->link_errors = tracer->target->counts.link_errors;
    run->resets = tracer->target->counts.resets;
}

bool tracer_run(const TracerSetup *setup, TraceResult *result, GError **error)
{
    Target *target = setup->cores->core[0].target;
    g_autoptr(GArray) slots = g_array_new(false, false, sizeof(FpprofSlot));
    Tracer tracer = {
        setup, result, target, { .target = target, .info = setup->info }, .slots = slots
    };
    *result = (TraceResult){ 0 };
    prepare(&tracer);
    bool done = result->has_begun = begin(&tracer, error);
    tracer.start = target_now(target);
    done = done && drain_until_over(&tracer, error);
    summarize(&tracer);

    /* The hooks first: they read the clock. */
    g_autoptr(GError) failure = NULL;
    bool restored = trace_ring_close(&tracer.ring, &failure) &&
                    trace_clock_stop(&result->clock, target, &failure);
    if (done)
        error_add(error, failure);
    trace_decoder_free(tracer.decoder);
    task_names_free(tracer.tasks);
    trace_replay_clear(&tracer.replay);
    return done && restored;
}
