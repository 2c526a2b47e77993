#include "sample/crash/monitor.h"

#include <math.h>

#include "arm/exception.h"
#include "base/clock.h"
#include "os/signals.h"
#include "sample/crash/evidence.h"
#include "sample/crash/peek.h"
#include "unwind/analysis/path_summary.h"

/* In seconds, on the target's clock. */
static const double POLL_INTERVAL = 0.1;
static const double MAX_SAMPLE_AGE = 1;
static const double GRACE_PERIOD =
    2; /* for a handler to reset the chip, or for a device to get ready */

/* Polls that halt the core are spaced so that they take at most this share of the time. */
static const double MAX_HALTED_SHARE = 0.03;

/* A fault that the firmware handles often shows in one peek, but rarely in so many in a row. */
enum { PEEKS_BEFORE_A_HALT = 3, LONGEST_WAITS_IN_A_TIMEOUT = 10 };

enum { MAX_REGISTER_HASHES = 8, SAMPLES_BEFORE_A_PEEK = 32 };

/* A counter of an Activity, and when it was last seen to rise. */
typedef struct {
    uint64_t count;
    double time;
} LastRise;

/* The same evidence in consecutive backtraces. */
typedef struct {
    CrashEvidence evidence;
    uint64_t resets;
    double since;
    double level_since;
    double registers_since; /* they last had new values, as those of a handler at work do */
    size_t hash_count;
    guint hashes[MAX_REGISTER_HASHES];
} Suspicion;

typedef struct {
    uint64_t count; /* of the samples so far */
    /* That count at the last stack that was whole, and not known to be a handler's. */
    uint64_t thread_count;
    size_t depth;
    StackFrame frames[STACK_MAX_FRAMES];
    uint64_t peek_until; /* a count; a fault's handler was sampled shortly before it */
} LatestSample;

struct CrashMonitor {
    unsigned core;
    Target *target;
    HaltHandler *halt_handler;
    const Activity *activity;
    const Image *image;
    Expectation expectation;
    Unwinder *unwinder; /* made at the first backtrace */

    double start;
    double now;
    double next_poll;
    double next_routine_backtrace;
    LastRise life, progress, stack, thread;
    LatestSample sample;
    double host_time_of_life;
    double longest_wait;

    bool reads_pcs;
    bool has_interrupts; /* once seen, for good */
    bool is_in_closed_loop;
    unsigned suspicious_peeks;
    Backtrace *backtrace;
    Suspicion suspicion;
    bool has_failed;
    bool has_timed_out;
};

CrashMonitor *crash_monitor_new(const Core *core, const Image *image, Expectation expectation)
{
    double now = target_now(core->target);
    CrashMonitor *monitor = g_new(CrashMonitor, 1);
    *monitor = (CrashMonitor){ .core = core->number,
                               .target = core->target,
                               .halt_handler = core->halt_handler,
                               .activity = core->activity,
                               .image = image,
                               .expectation = expectation,
                               .start = now,
                               .next_poll = now + POLL_INTERVAL,
                               .life.time = now,
                               .progress.time = now,
                               .stack.time = -INFINITY,
                               .thread.time = -INFINITY,
                               .host_time_of_life = clock_now(),
                               .reads_pcs = true };
    return monitor;
}

void crash_monitor_free(CrashMonitor *monitor)
{
    if (!monitor)
        return;
    g_clear_pointer(&monitor->backtrace, backtrace_free);
    unwinder_free(monitor->unwinder);
    g_free(monitor);
}

/* Returns the time since the rise before, or 0 if there is no new one. */
static double note_rise(LastRise *rise, uint64_t count, double now)
{
    double gap = count == rise->count ? 0 : now - rise->time;
    if (count != rise->count)
        *rise = (LastRise){ count, now };
    return gap;
}

static void catch_up(CrashMonitor *monitor)
{
    const Activity *activity = monitor->activity;
    double now = monitor->now = target_now(monitor->target);
    note_rise(&monitor->stack, monitor->sample.count, now);
    note_rise(&monitor->thread, monitor->sample.thread_count, now);
    double wait = note_rise(&monitor->progress, activity->progress, now);
    if (note_rise(&monitor->life, activity->signs_of_life, now) > 0 || wait > 0)
        monitor->host_time_of_life = clock_now();
    monitor->longest_wait = fmax(monitor->longest_wait, wait);
}

static bool find_evidence(CrashMonitor *monitor, const StackFrame *frames, size_t depth,
                          unsigned exception, CrashEvidence *evidence, GError **error)
{
    *evidence = crash_find(monitor->image, frames, depth, exception);
    PathSummary paths = { 0 };
    if (monitor->expectation.what && monitor->image && depth > 0)
        paths = path_summary_at(monitor->image, frames[0].address);
    bool is_closed =
        paths.never_returns && !paths.calls && (!paths.enters_function || is_empty_loop(paths));
    if ((is_closed || evidence->level == CRASH_IF_ALONE) && !monitor->has_interrupts &&
        !peek_interrupts_enabled(monitor->target, &monitor->has_interrupts, error))
        return false;
    monitor->is_in_closed_loop = is_closed && !monitor->has_interrupts;
    if (evidence->level == CRASH_IF_ALONE)
        evidence->level = monitor->has_interrupts ? CRASH_NONE : CRASH_ENDLESS_LOOP;
    return true;
}

static bool is_fault_handler(const Image *image, uint32_t address)
{
    const VectorTable *vectors = image ? image_file(image, 0)->vectors : NULL;
    const Symbol *function = vectors ? image_function_at(image, address) : NULL;
    for (size_t i = EXCEPTION_HARD_FAULT; function && i <= EXCEPTION_SECURE_FAULT; i++)
        if (i < vectors->count && range_contains(function->range, vectors->handlers[i]))
            return true;
    return false;
}

void crash_monitor_add_sample(void *data, const RawSample *sample)
{
    CrashMonitor *monitor = data;
    LatestSample *latest = &monitor->sample;
    if (sample->core != monitor->core || sample->extent == EXTENT_LEAF || sample->depth == 0)
        return;
    latest->count++;
    if (sample->extent == EXTENT_WHOLE && !sample->is_handler_root && !sample->exception)
        latest->thread_count = latest->count;
    /* A fault that is not cured lets the thread run too, for one instruction at a time. */
    for (size_t i = 0; i < sample->depth; i++)
        if (is_fault_handler(monitor->image, sample->frames[i].address))
            latest->peek_until = latest->count + SAMPLES_BEFORE_A_PEEK;
    latest->depth = sample->depth;
    memcpy(latest->frames, sample->frames, sample->depth * sizeof *sample->frames);
}

/* Sets `evidence` from the latest sample if that is recent, and from a peek unless a thread has run
 * lately. A peek after each sample of a handler would put off the next, and so bias the profile. */
static bool check_cheaply(CrashMonitor *monitor, bool is_end, CrashEvidence *evidence,
                          GError **error)
{
    const LatestSample *sample = &monitor->sample;
    double max_age = is_end ? POLL_INTERVAL : MAX_SAMPLE_AGE;
    bool has_sample = monitor->now - monitor->stack.time <= max_age;
    bool has_thread = monitor->now - monitor->thread.time <= max_age &&
                      sample->count >= sample->peek_until &&
                      sample->count - sample->thread_count < (is_end ? 1 : SAMPLES_BEFORE_A_PEEK);
    bool no_pcs = false;
    Peek peek = { 0 };
    if (!has_thread &&
        !peek_core(monitor->target, has_sample ? &no_pcs : &monitor->reads_pcs, &peek, error))
        return false;
    if (has_sample)
        return find_evidence(monitor, sample->frames, sample->depth, peek.exception, evidence,
                             error);
    *evidence = crash_find(monitor->image, NULL, 0, peek.exception);
    for (size_t i = 0; i < peek.count && !evidence->level; i++) {
        StackFrame frame = { .kind = FRAME_HALTED, .address = peek.pcs[i] };
        if (!find_evidence(monitor, &frame, 1, peek.exception, evidence, error))
            return false;
    }
    return true;
}

BacktraceOptions crash_monitor_backtrace_options(CrashMonitor *monitor)
{
    UnwindOptions unwind = { monitor->image ? UNWIND_AUTO : UNWIND_FP, .through_interrupts = true };
    if (!monitor->unwinder)
        monitor->unwinder = unwinder_new(monitor->image, unwind);
    return (BacktraceOptions){ monitor->image, monitor->unwinder, .unwind = unwind };
}

/* Leaves `backtrace` NULL if resets or the firmware's exit got in the way. */
static bool take_backtrace(CrashMonitor *monitor, Backtrace **backtrace, GError **error)
{
    BacktraceOptions options = crash_monitor_backtrace_options(monitor);
    return backtrace_try(monitor->target, &options, backtrace, error);
}

/* False if the handler has been seen with these registers before. */
static bool note_registers(Suspicion *suspicion, const Registers *registers)
{
    g_autoptr(GBytes) values = g_bytes_new(registers->value, CPU_SP * sizeof *registers->value);
    guint hash = g_bytes_hash(values);
    for (size_t i = 0; i < MIN(suspicion->hash_count, MAX_REGISTER_HASHES); i++)
        if (suspicion->hashes[i] == hash)
            return false;
    suspicion->hashes[suspicion->hash_count++ % MAX_REGISTER_HASHES] = hash;
    return true;
}

static void update_suspicion(CrashMonitor *monitor, CrashEvidence evidence, const Backtrace *latest)
{
    Suspicion *suspicion = &monitor->suspicion;
    CrashEvidence earlier = suspicion->evidence;
    double now = monitor->now;
    uint64_t resets = monitor->target->counts.resets;
    if (!earlier.level || !evidence.level || resets != suspicion->resets ||
        evidence.exception != earlier.exception || evidence.interrupted != earlier.interrupted)
        *suspicion = (Suspicion){ .resets = resets, .since = now };
    if (evidence.level != suspicion->evidence.level)
        suspicion->level_since = now;
    suspicion->evidence = evidence;
    if (note_registers(suspicion, &latest->dump->registers))
        suspicion->registers_since = now;
}

/* A handler that returns without fixing the cause faults again at once. */
static bool is_about_to_fault_again(const Suspicion *suspicion, const Backtrace *latest)
{
    return suspicion->evidence.level == CRASH_IN_FAULT &&
           latest->dump->registers.value[CPU_PC] == suspicion->evidence.interrupted;
}

static bool check_backtrace(CrashMonitor *monitor, GError **error)
{
    Backtrace *backtrace;
    if (!take_backtrace(monitor, &backtrace, error))
        return false;
    monitor->next_routine_backtrace = monitor->now + GRACE_PERIOD;
    monitor->suspicious_peeks = 0;
    if (!backtrace) {
        monitor->suspicion = (Suspicion){ 0 };
        return true;
    }
    if (is_about_to_fault_again(&monitor->suspicion, backtrace)) {
        backtrace_free(backtrace);
        return true;
    }
    const Stack *stack = &backtrace->stack;
    unsigned exception = backtrace->dump->registers.value[CPU_XPSR] & XPSR_EXCEPTION_MASK;
    CrashEvidence evidence;
    bool found = find_evidence(monitor, stack->frames, stack->depth, exception, &evidence, error);
    update_suspicion(monitor, evidence, backtrace);
    g_clear_pointer(&monitor->backtrace, backtrace_free);
    monitor->backtrace = backtrace;
    return found;
}

/* `is_last` if there will be no more checks. */
static bool has_crashed(const CrashMonitor *monitor, bool is_last)
{
    const Suspicion *suspicion = &monitor->suspicion;
    double unchanged = monitor->now - suspicion->registers_since;
    switch (suspicion->evidence.level) {
    case CRASH_ENDLESS_LOOP:
        /* Twice, since a reset that has been requested is also awaited in such a loop. */
        return is_last || monitor->now > suspicion->level_since;
    case CRASH_NO_RETURN:
        return is_last || monitor->now - suspicion->since >= GRACE_PERIOD;
    case CRASH_IN_FAULT:
        return unchanged >= GRACE_PERIOD || (is_last && unchanged >= 2 * POLL_INTERVAL) ||
               monitor->now - suspicion->since >= DEFAULT_TIMEOUT;
    default:
        return false;
    }
}

static bool fail_crashed(CrashMonitor *monitor, GError **error)
{
    /* Its handler may have gone on to a fault, as panic-probe's does. */
    bool has_panicked = monitor->backtrace->last_words.panic.kind == PANIC_CALLED;
    g_autofree char *description =
        has_panicked ? g_strdup("it has panicked") : crash_describe(monitor->suspicion.evidence);
    monitor->has_failed = true;
    return fail(error, FAILURE_TARGET,
                "the firmware has crashed: %s\n"
                "hint: `fpprof backtrace --save-dump FILE` keeps this state for GDB; --reset "
                "restarts the firmware",
                description);
}

static bool has_timed_out(const CrashMonitor *monitor)
{
    double timeout =
        fmax(monitor->expectation.timeout, LONGEST_WAITS_IN_A_TIMEOUT * monitor->longest_wait);
    /* A simulator's clock counts instructions, so it hardly moves while the firmware sleeps. */
    return monitor->now - monitor->progress.time >= timeout ||
           clock_now() - monitor->host_time_of_life >= fmax(timeout, DEFAULT_TIMEOUT);
}

/* A run of a fixed duration has no timeout, and cannot wait to see whether its last pass ends. */
static bool ends_in_overdue_pass(const CrashMonitor *monitor)
{
    double least = fmin(GRACE_PERIOD, (monitor->now - monitor->start) / 2);
    return monitor->activity->in_pass && isinf(monitor->expectation.timeout) &&
           !monitor->suspicion.evidence.level &&
           monitor->now - monitor->progress.time >=
               fmax(least, LONGEST_WAITS_IN_A_TIMEOUT * monitor->longest_wait);
}

static bool check_progress(CrashMonitor *monitor, bool is_end, GError **error)
{
    const char *what = monitor->expectation.what;
    double waited = monitor->now - monitor->progress.time;
    bool is_waiting =
        monitor->activity->in_pass || (!is_end && isfinite(monitor->expectation.timeout));
    bool hangs = is_waiting && monitor->is_in_closed_loop && (is_end || waited >= GRACE_PERIOD);
    bool is_late = is_end ? ends_in_overdue_pass(monitor) : has_timed_out(monitor);
    if (!what || monitor->suspicion.evidence.level > CRASH_IN_FAULT || (!hangs && !is_late))
        return true;
    if (!check_backtrace(monitor, error))
        return false;
    if (monitor->suspicion.evidence.level)
        return fail_crashed(monitor, error);
    if (hangs && !monitor->is_in_closed_loop)
        return true;
    monitor->has_failed = true;
    monitor->has_timed_out = !hangs;
    if (hangs)
        return fail(error, FAILURE_NO_DATA,
                    "the firmware hangs: it is in an endless loop with no interrupt enabled, so "
                    "the next %s will not come\n"
                    "hint: if it has simply finished, ask for no more than it does; add --reset "
                    "to see it from the start",
                    what);
    return fail(error, FAILURE_NO_DATA,
                "timed out: no %s has %s for %.1f s\n"
                "hint: if the firmware is only slow, give a longer --timeout%s",
                what, monitor->activity->in_pass ? "ended" : "come", waited,
                is_end ? "" : ", or a --duration");
}

/* A panic handler may spend its time in ordinary functions, so a pc cannot rule one out. */
static bool is_due_for_routine_backtrace(const CrashMonitor *monitor, bool is_end)
{
    double silence = monitor->now - monitor->life.time;
    return (silence >= GRACE_PERIOD && monitor->now >= monitor->next_routine_backtrace) ||
           (is_end && silence >= POLL_INTERVAL && !monitor->reads_pcs);
}

static bool examine(CrashMonitor *monitor, bool is_end, GError **error)
{
    if (monitor->suspicion.evidence.level || is_due_for_routine_backtrace(monitor, false))
        return check_backtrace(monitor, error);
    CrashEvidence evidence;
    if (!check_cheaply(monitor, is_end, &evidence, error))
        return false;
    monitor->suspicious_peeks = evidence.level ? monitor->suspicious_peeks + 1 : 0;
    bool may_pass = evidence.exception && monitor->target->caps.live_access;
    bool is_suspicious = monitor->suspicious_peeks >= (may_pass ? PEEKS_BEFORE_A_HALT : 1);
    return !(is_suspicious || is_due_for_routine_backtrace(monitor, is_end)) ||
           check_backtrace(monitor, error);
}

bool crash_monitor_poll(void *data, GError **error)
{
    CrashMonitor *monitor = data;
    Target *target = monitor->target;
    catch_up(monitor);
    if (monitor->now < monitor->next_poll || target->ended)
        return true;
    double halted_before = target->counts.halted_seconds;
    if (!examine(monitor, false, error))
        return false;
    double halted = target->counts.halted_seconds - halted_before;
    bool cannot_recover = monitor->suspicion.evidence.level > CRASH_IN_FAULT;
    monitor->next_poll =
        monitor->now + fmax(POLL_INTERVAL, cannot_recover ? 0 : halted / MAX_HALTED_SHARE);
    return has_crashed(monitor, false) ? fail_crashed(monitor, error)
                                       : check_progress(monitor, false, error);
}

bool crash_monitor_is_suspicious(const CrashMonitor *monitor)
{
    return monitor->suspicion.evidence.level || monitor->suspicious_peeks > 0;
}

/* A fault handler that is at work may take any time, and does not count as a crash. */
static bool is_worth_waiting(const CrashMonitor *monitor, double since)
{
    const Suspicion *suspicion = &monitor->suspicion;
    bool may_recover =
        suspicion->evidence.level <= CRASH_IN_FAULT && suspicion->hash_count >= MAX_REGISTER_HASHES;
    return crash_monitor_is_suspicious(monitor) &&
           monitor->now - since < (may_recover ? GRACE_PERIOD / 2 : 2 * GRACE_PERIOD);
}

bool crash_monitor_conclude(CrashMonitor *monitor, const Cores *cores, GError **error)
{
    Target *target = monitor->target;
    /* A simulator whose time is up can still be looked at. */
    if (target->exited || (target->ended && !target->caps.is_simulator))
        return true;
    if (!halt_handler_check(monitor->halt_handler, error))
        return false;
    catch_up(monitor);
    if (!examine(monitor, true, error) || !check_progress(monitor, true, error))
        return false;
    monitor->expectation.what = NULL;
    for (double since = monitor->now; is_worth_waiting(monitor, since);) {
        bool arrived;
        if (stop_requested() || cores_ended(cores))
            return target->exited || !has_crashed(monitor, true) || fail_crashed(monitor, error);
        if (!halt_handler_check(monitor->halt_handler, error) ||
            !cores_run_towards(cores, cores_now(cores) + POLL_INTERVAL, &arrived, error))
            return false;
    }
    return true;
}

bool crash_monitor_has_failed(const CrashMonitor *monitor)
{
    return monitor->has_failed;
}

bool crash_monitor_has_timed_out(const CrashMonitor *monitor)
{
    return monitor->has_timed_out;
}

const Backtrace *crash_monitor_backtrace(CrashMonitor *monitor)
{
    if (monitor->has_failed)
        return monitor->backtrace;
    g_clear_pointer(&monitor->backtrace, backtrace_free);
    take_backtrace(monitor, &monitor->backtrace, NULL);
    return monitor->backtrace;
}
