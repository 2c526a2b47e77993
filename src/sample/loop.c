#include "sample/loop.h"

#include <math.h>

#include "os/signals.h"
#include "sample/padding.h"
#include "sample/schedule.h"

/* A mode that has bursts uses them once it would need more visits a second than this. */
static const double MAX_VISITS = 250;

enum { MAX_FAILURES_IN_A_ROW = 50 };

typedef struct {
    const Loop *loop;
    double start;
    double end;
    size_t burst;
    uint64_t failures_in_a_row;
    double halted_at_start;
    Padding padding[CORES_MAX];
} Progress;

/* The mean of all cores. */
static double halted_seconds(const Cores *cores)
{
    double sum = 0;
    for (size_t i = 0; i < cores->count; i++)
        sum += cores->core[i].target->counts.halted_seconds;
    return sum / (double)cores->count;
}

static void update_summary(const Progress *progress)
{
    const Cores *cores = progress->loop->cores;
    Run *run = profile_edit_run(progress->loop->profile);
    run->seconds = cores_now(cores) - progress->start;
    run->failed = run->link_errors = run->resets = 0;
    run->sleep_visible = cores->core[0].target->caps.sees_sleep;
    run->halted_seconds = halted_seconds(cores) - progress->halted_at_start;
    run->halts_timed = !progress->loop->passes;
    for (size_t i = 0; i < cores->count; i++) {
        const TargetCounts *counts = &cores->core[i].target->counts;
        const Collector *collector = progress->loop->collectors[i];
        run->failed += collector->failed;
        run->sleep_visible &= !collector->misses_sleep;
        run->link_errors += counts->link_errors;
        run->resets = MAX(run->resets, counts->resets);
        run->halts_timed &= counts->halts_timed;
    }
    run->never_slept = cores->core[0].target->never_sleeps;
    run->start_to_exit = cores->core[0].target->exited;
}

static uint64_t samples_taken(const Loop *loop)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < loop->cores->count; i++)
        sum += loop->collectors[i]->samples;
    return sum;
}

static uint64_t samples_left(const Loop *loop)
{
    return loop->limits.samples - samples_taken(loop);
}

static bool must_stop(const Loop *loop)
{
    return stop_requested() || cores_ended(loop->cores) ||
           (loop->passes && passes_are_done(loop->passes));
}

static bool is_over(const Loop *loop)
{
    return must_stop(loop) || samples_left(loop) == 0;
}

static void note_activity(const Loop *loop)
{
    if (loop->passes)
        passes_note_activity(loop->passes, samples_taken(loop), loop->limits.samples != UINT64_MAX);
    /* Outside passes a sample is sure to come, however low the rate. */
    for (size_t i = 0; i < loop->cores->count && !loop->passes; i++)
        loop->cores->core[i].activity->signs_of_life++;
}

static bool run_towards(const Progress *progress, double time, bool *arrived, GError **error)
{
    const Loop *loop = progress->loop;
    update_summary(progress);
    note_activity(loop);
    if (!loop->poller.poll(loop->poller.data, error))
        return false;
    return loop->passes ? passes_run_towards(loop->passes, time, arrived, error)
                        : cores_run_towards(loop->cores, time, arrived, error);
}

static bool wait_until(const Progress *progress, double time, GError **error)
{
    for (bool arrived = false; !arrived && !must_stop(progress->loop);)
        if (!run_towards(progress, time, &arrived, error))
            return false;
    return true;
}

static double open_since(const Loop *loop)
{
    return loop->passes ? passes_open_since(loop->passes) : -INFINITY;
}

/* Moments that fall outside a pass are dropped: put off, they would crowd its start. */
static bool wait_for_sample(const Progress *progress, Schedule *schedule, bool *is_due,
                            GError **error)
{
    const Loop *loop = progress->loop;
    double time = schedule_next(schedule, cores_now(loop->cores));
    *is_due = false;
    for (bool arrived = false; !arrived && !must_stop(loop);) {
        while (time < open_since(loop) && isfinite(open_since(loop)))
            time = schedule_next(schedule, time);
        double goal = fmin(fmax(time, open_since(loop)), progress->end);
        if (!run_towards(progress, goal, &arrived, error))
            return false;
        *is_due = arrived && goal < progress->end && time >= open_since(loop);
        arrived &= *is_due || goal >= progress->end;
    }
    return true;
}

static bool visit(Progress *progress, Schedule *schedule, size_t index, GError **error)
{
    const Loop *loop = progress->loop;
    Collector *collector = loop->collectors[index];
    uint64_t samples_before = collector->samples, failed_before = collector->failed;
    /* Passes keep their own halts in check. Any others since the last sample count as its cost. */
    double halted_before =
        loop->passes ? halted_seconds(loop->cores) : progress->halted_at_start + schedule->halted;
    Target *target = collector->setup.target;
    uint64_t trips_before = target->counts.live_trips;
    CoreState found;
    if (!collector->ops->collect(collector, cores_now(loop->cores) - progress->start,
                                 MIN(progress->burst, samples_left(loop)), &found, error))
        return false;
    schedule_add_halt(schedule, halted_seconds(loop->cores) - halted_before);
    progress->failures_in_a_row += collector->failed - failed_before;
    if (collector->samples > samples_before)
        progress->failures_in_a_row = 0;
    if (progress->failures_in_a_row >= MAX_FAILURES_IN_A_ROW)
        return fail(error, FAILURE_TARGET,
                    "%d samples in a row failed\n"
                    "hint: check the wiring and the power, or try a lower --speed",
                    MAX_FAILURES_IN_A_ROW);
    if (core_is_stopped(found))
        return halt_handler_serve(loop->cores->core[index].halt_handler, found, error);
    return padding_end_visit(&progress->padding[index], target,
                             target->counts.live_trips - trips_before, error);
}

/* The last samples may be of a hang, which only the pass's end or a timeout can tell. */
static bool await_overdue_pass(const Progress *progress, GError **error)
{
    const Loop *loop = progress->loop;
    for (bool arrived = false;
         !arrived && !must_stop(loop) && loop->passes && passes_are_overdue(loop->passes);)
        if (!run_towards(progress, progress->end, &arrived, error))
            return false;
    return true;
}

static bool sample_until_over(Progress *progress, GError **error)
{
    const Loop *loop = progress->loop;
    const Target *target = loop->cores->core[0].target;
    double rate = loop->limits.rate ? loop->limits.rate : target->max_rate;
    size_t cores = loop->cores->count;
    double gap = rate ? (double)progress->burst / rate / (double)cores : 0;
    Schedule schedule = schedule_new(gap, target->caps.is_simulator, progress->start);
    schedule.limits_halts = loop->limits.limits_halts;
    /* Cores take turns: right after one has stood still, another may well be waiting for it. */
    for (size_t turn = 0; !is_over(loop); turn++) {
        bool is_due;
        if (!wait_for_sample(progress, &schedule, &is_due, error))
            return false;
        if (!is_due)
            return true;
        if (!is_over(loop) && !visit(progress, &schedule, turn % cores, error))
            return false;
    }
    /* The samples were spread over the whole run, so its exit status is part of the result. */
    bool runs_on = target->fitted && !loop->limits.rate;
    return runs_on ? wait_until(progress, progress->end, error)
                   : await_overdue_pass(progress, error);
}

bool loop_run(const Loop *loop, GError **error)
{
    double start = cores_now(loop->cores);
    Progress progress = { .loop = loop,
                          .start = start,
                          .end = start + loop->limits.duration,
                          .burst = loop->collectors[0]->burst,
                          .halted_at_start = halted_seconds(loop->cores) };
    for (size_t i = 0; i < loop->cores->count; i++)
        progress.padding[i].halts = profile_run(loop->profile)->mode == MODE_HALT;
    if (loop->limits.rate)
        progress.burst = (size_t)fmin(ceil(loop->limits.rate / MAX_VISITS), (double)progress.burst);
    bool done = sample_until_over(&progress, error);
    update_summary(&progress);
    note_activity(loop);
    return done;
}
