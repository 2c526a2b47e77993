#include "sample/passes.h"

#include <math.h>

#include "os/signals.h"
#include "sample/call_watch.h"
#include "sample/halt_budget.h"
#include "session/cycle_counter.h"

/* A real core stands at a breakpoint until it is polled. A simulator stops its clock there. */
static const double POLL_SECONDS = 0.0005;
static const double SIMULATED_POLL_SECONDS = 0.5;

/* For this long a sampled loop turns with no breakpoint, unless its passes must be counted. */
static const double FREE_RUN_SECONDS = 0.05;

/* The halts at the breakpoints, with those of the samples, keep within MAX_HALTED_SHARE: passes are
 * left out while that budget is spent. So much of it is there from the start, for passes that come
 * only at start-up. */
static const double ADVANCE_SECONDS = 1;
/* The room for many passes in a row. Were they taken singly, the one that follows a pause in the
 * firmware would be taken most often. */
static const double REFILL_SECONDS = 0.5;

/* No sample lands within a round trip of a pass's start, so a pass should last for many. */
enum { MIN_POLLS_IN_A_PASS = 8 };

enum { MAX_PASSES_WITHOUT_SAMPLE = 100, LONGEST_PASSES_UNTIL_OVERDUE = 2 };

typedef enum {
    PHASE_OUTSIDE,
    PHASE_SAMPLED,
    PHASE_FREE_RUN, /* sampled, over any number of passes */
    PHASE_UNSAMPLED,
    PHASE_DONE
} Phase;

struct Passes {
    const PassOptions *options;
    const Cores *cores;
    Target *target;
    Profile *profile;
    CycleCounter counter;
    PassFindings findings;
    uint64_t resets;
    uint64_t link_errors; /* before the call was last followed */

    double start;
    double origin; /* of the samples' times */
    double halted_at_start;
    double last_seen_running;
    bool is_paused; /* outside a pass, with no breakpoint, until the budget is refilled */

    Phase phase;
    double since;
    double began;        /* unlike `since`, the first release of this pass */
    double longest_pass; /* in seconds; 0 until one has ended */
    uint64_t cost_at_start;
    uint64_t jumps_at_start;
    double halted_before_pass;
    uint64_t samples_before_pass;

    ProfilePass ended; /* waits for the core to run again */
    bool has_ended;
    bool has_missed_pass; /* one was cut off or left out */
    uint64_t max_cost;
    ProfilePass first_sampled; /* in case no other completes; its cost is 0 if there is none */
    uint64_t sampled_passes;
    uint64_t sampled_polls;
    uint64_t unarmed_polls; /* in pauses and free runs, when no stop can come */
    uint64_t samples_seen;
    uint64_t passes_at_last_sample;
    EntryBreakpoint entry_breakpoint;
    CallWatch call;
};

Passes *passes_new(const PassOptions *options, const Cores *cores, Profile *profile)
{
    Passes *passes = g_new0(Passes, 1);
    passes->options = options;
    passes->cores = cores;
    passes->target = passes->entry_breakpoint.target = passes->counter.target =
        cores->core[0].target;
    passes->profile = profile;
    passes->call = (CallWatch){ options->image, &options->from, .has_kernel = options->has_kernel };
    return passes;
}

void passes_free(Passes *passes)
{
    g_free(passes);
}

/* Sampling changes nothing about a run that counts its own instructions. */
static bool is_simulated(const Passes *passes)
{
    return passes->target->caps.is_simulator;
}

static bool counts_cycles(const Passes *passes)
{
    return passes->counter.exists && !passes->findings.firmware_sets_counter;
}

static uint64_t cost_so_far(const Passes *passes)
{
    return is_simulated(passes) ? passes->target->ops->instructions(passes->target)
                                : passes->counter.cycles;
}

static double halted_so_far(const Passes *passes)
{
    return passes->target->counts.halted_seconds - passes->halted_at_start;
}

static bool is_over_budget(const Passes *passes)
{
    const PassOptions *options = passes->options;
    double elapsed =
        fmax(cores_now(passes->cores) - passes->start, fmin(options->duration, ADVANCE_SECONDS));
    return options->limits_halts && !is_simulated(passes) &&
           halt_budget_seconds(halted_so_far(passes)) > elapsed;
}

/* The target times only the halts that it began. */
static void count_halt(Passes *passes)
{
    double now = cores_now(passes->cores);
    if (!is_simulated(passes))
        passes->target->counts.halted_seconds += now - passes->last_seen_running;
    passes->last_seen_running = now;
}

static bool is_in_pass(const Passes *passes)
{
    return passes->phase != PHASE_OUTSIDE && passes->phase != PHASE_DONE;
}

/* The counter stops during a halt, but the peripherals do not. The work that they bring is at most
 * what the core could have done in that time. What a stub's samples cost is unknown. */
static uint64_t sampling_doubt(const Passes *passes, uint64_t cost)
{
    const Run *run = profile_run(passes->profile);
    if (run->mode == MODE_STUB && run->samples > passes->samples_before_pass)
        return cost;
    double halted = halted_so_far(passes) - passes->halted_before_pass;
    double running = cores_now(passes->cores) - passes->began - halted;
    return halted < running ? (uint64_t)ceil((double)cost * halted / running) : cost;
}

static ProfilePass measure_pass(Passes *passes)
{
    uint64_t cost = cost_so_far(passes) - passes->cost_at_start;
    if (counts_cycles(passes) && (cost == 0 || passes->counter.jumps != passes->jumps_at_start))
        passes->findings.firmware_sets_counter = true;
    if ((!is_simulated(passes) && !counts_cycles(passes)) || passes->phase == PHASE_FREE_RUN)
        return (ProfilePass){ .kind = PASS_SAMPLED };
    passes->max_cost = MAX(passes->max_cost, cost);
    ProfilePass pass = { passes->phase == PHASE_UNSAMPLED ? PASS_TIMED : PASS_EXACT, cost,
                         .doubt = passes->call.is_doubtful ? cost : 0 };
    if (pass.kind == PASS_TIMED || is_simulated(passes))
        return pass;
    pass.doubt = MAX(pass.doubt, sampling_doubt(passes, cost));
    if (passes->options->samples_all)
        return pass;
    pass.kind = PASS_SAMPLED;
    passes->first_sampled = passes->first_sampled.cost ? passes->first_sampled : pass;
    return pass;
}

static void emit_ended_pass(Passes *passes)
{
    if (passes->has_ended)
        profile_add_pass(passes->profile, passes->ended);
    passes->has_ended = false;
}

static void close_pass(Passes *passes, ProfilePass pass)
{
    pass.start = fmax(passes->began - passes->origin, 0);
    pass.end = fmax(cores_now(passes->cores) - passes->origin, pass.start);
    emit_ended_pass(passes);
    passes->has_missed_pass |= !pass.cost;
    passes->ended = pass;
    passes->has_ended = true;
}

static void cut_pass(Passes *passes)
{
    if (is_in_pass(passes))
        close_pass(passes, (ProfilePass){ .kind = PASS_CUT });
    passes->has_missed_pass = true;
    passes->phase = PHASE_OUTSIDE;
}

static void end_pass(Passes *passes)
{
    close_pass(passes, measure_pass(passes));
    passes->longest_pass = fmax(passes->longest_pass, cores_now(passes->cores) - passes->began);
    passes->sampled_passes += passes->phase == PHASE_SAMPLED;
    uint64_t completed = ++profile_edit_run(passes->profile)->passes;
    passes->phase = completed == passes->options->limit ? PHASE_DONE : PHASE_OUTSIDE;
}

/* A loop whose turns are not counted rests in its free runs, and is sampled meanwhile. */
static bool may_run_free(const Passes *passes)
{
    const PassOptions *options = passes->options;
    return !is_simulated(passes) && options->limit == UINT64_MAX && !options->times_all;
}

static void pause_if_over_budget(Passes *passes)
{
    passes->is_paused = passes->phase == PHASE_OUTSIDE && is_over_budget(passes);
    passes->findings.some_left_out |= passes->is_paused;
}

static void begin_pass(Passes *passes, bool is_loop)
{
    uint64_t index = passes->findings.begun++;
    /* The Thue-Morse sequence: half and half, and in step with no period of the firmware's. */
    if (counts_cycles(passes) && !passes->options->samples_all && __builtin_parityll(index))
        passes->phase = PHASE_UNSAMPLED;
    else if (is_loop && index > 0 && may_run_free(passes))
        passes->phase = PHASE_FREE_RUN;
    else
        passes->phase = PHASE_SAMPLED;
    passes->findings.ran_free |= passes->phase == PHASE_FREE_RUN;
    passes->cost_at_start = cost_so_far(passes);
    passes->jumps_at_start = passes->counter.jumps;
    passes->began = cores_now(passes->cores);
    passes->halted_before_pass = halted_so_far(passes);
    passes->samples_before_pass = profile_run(passes->profile)->samples;
}

static const Entries *next_stop(const Passes *passes)
{
    if (passes->phase == PHASE_DONE || passes->phase == PHASE_FREE_RUN || passes->is_paused)
        return NULL;
    if (passes->phase == PHASE_OUTSIDE)
        return &passes->options->from;
    return passes->options->are_calls ? &passes->call.stops : &passes->options->until;
}

static bool await_pass(void *data, GError **error)
{
    Passes *passes = data;
    passes->is_paused = false;
    return cycle_counter_restart(&passes->counter, error) &&
           entry_breakpoint_set(&passes->entry_breakpoint, next_stop(passes), error);
}

static bool was_reset(const Passes *passes)
{
    return passes->resets != passes->target->counts.resets && passes->phase != PHASE_DONE;
}

/* A pass that a reset has cut off has no cost. */
static bool notice_reset(Passes *passes, GError **error)
{
    if (!was_reset(passes))
        return true;
    passes->resets = passes->target->counts.resets;
    cut_pass(passes);
    emit_ended_pass(passes);
    return await_pass(passes, error);
}

static void reach_entry(Passes *passes, uint32_t pc)
{
    const PassOptions *options = passes->options;
    bool begins = entries_contain(&options->from, pc);
    if (passes->phase != PHASE_OUTSIDE) {
        end_pass(passes);
        if (!begins || !may_run_free(passes))
            pause_if_over_budget(passes);
    }
    if (passes->phase == PHASE_OUTSIDE && begins && !passes->is_paused)
        begin_pass(passes, entries_contain(&options->until, pc));
}

static bool read_counter(Passes *passes, GError **error)
{
    return !passes->counter.exists || cycle_counter_read(&passes->counter, error);
}

static bool apply_call_state(Passes *passes, CallState state, GError **error)
{
    /* After either of these, a step may have gone anywhere. */
    if (was_reset(passes))
        return notice_reset(passes, error);
    if (state == CALL_WAS_LEFT || passes->target->counts.link_errors != passes->link_errors) {
        cut_pass(passes);
        return true;
    }
    if (state == CALL_GOES_ON)
        return true;
    /* A handler's return has just been stepped. */
    if (passes->call.handler.exception && !read_counter(passes, error))
        return false;
    end_pass(passes);
    pause_if_over_budget(passes);
    return true;
}

/* Where a call ends, the next may begin: a handler can be chained to itself. */
static bool follow_calls(Passes *passes, Registers *registers, GError **error)
{
    EntryBreakpoint *breakpoint = &passes->entry_breakpoint;
    CallState state;
    passes->link_errors = passes->target->counts.link_errors;
    if (is_in_pass(passes) &&
        !(call_watch_serve(&passes->call, breakpoint, registers, &state, error) &&
          apply_call_state(passes, state, error)))
        return false;
    while (passes->phase == PHASE_OUTSIDE && !passes->is_paused && !stop_requested() &&
           entries_contain(&passes->options->from, registers->value[CPU_PC])) {
        begin_pass(passes, false);
        passes->link_errors = passes->target->counts.link_errors;
        if (!call_watch_begin(&passes->call, breakpoint, registers, &state, error) ||
            !apply_call_state(passes, state, error))
            return false;
    }
    return true;
}

static bool reach_stop(Passes *passes, Registers *registers, GError **error)
{
    if (entry_breakpoint_is_repeat(&passes->entry_breakpoint, registers))
        return true;
    if (passes->options->are_calls)
        return follow_calls(passes, registers, error);
    reach_entry(passes, registers->value[CPU_PC]);
    return true;
}

static bool serve_halt(void *data, const Registers *found, bool *served, GError **error)
{
    Passes *passes = data;
    Registers registers = *found;
    uint32_t pc = registers.value[CPU_PC];
    *served = entries_contain(&passes->entry_breakpoint.armed, pc);
    if (!*served)
        return true;
    uint64_t begun = passes->findings.begun;
    if (!notice_reset(passes, error) || !read_counter(passes, error) ||
        !reach_stop(passes, &registers, error))
        return false;
    /* The step that gets a simulated core clear of the breakpoint is part of the pass. */
    passes->since = cores_now(passes->cores);
    if (!entry_breakpoint_release(&passes->entry_breakpoint, &registers, next_stop(passes), error))
        return false;
    passes->since = is_simulated(passes) ? passes->since : cores_now(passes->cores);
    count_halt(passes);
    if (passes->findings.begun > begun) {
        passes->began = passes->since;
        passes->halted_before_pass = halted_so_far(passes);
    }
    emit_ended_pass(passes);
    return true;
}

/* Nobody would serve a breakpoint during Ctrl-Z, so the end of an open pass goes unseen. */
static bool drop_pass(void *data, GError **error)
{
    Passes *passes = data;
    if (passes->phase != PHASE_DONE)
        cut_pass(passes);
    emit_ended_pass(passes);
    passes->entry_breakpoint.expects_repeat = false;
    return entry_breakpoint_finish(&passes->entry_breakpoint, error);
}

bool passes_start(Passes *passes, GError **error)
{
    passes->origin = passes->start = passes->last_seen_running = cores_now(passes->cores);
    passes->halted_at_start = passes->target->counts.halted_seconds;
    static const SuspendHook hook = { drop_pass, await_pass };
    if (!is_simulated(passes))
        stop_add_hook(&hook, passes);
    halt_handler_set_hook(passes->cores->core[0].halt_handler, serve_halt, passes);
    return (is_simulated(passes) || cycle_counter_start(&passes->counter, passes->target, error)) &&
           entry_breakpoint_set(&passes->entry_breakpoint, next_stop(passes), error);
}

static bool runs_free(const Passes *passes)
{
    return passes->phase == PHASE_FREE_RUN && !passes->entry_breakpoint.armed.count;
}

/* Where every read is a halt, reads that time no pass would keep the budget from refilling. */
static bool may_read_counter(const Passes *passes)
{
    bool is_saving = passes->is_paused || runs_free(passes) ||
                     (passes->phase == PHASE_OUTSIDE && is_over_budget(passes));
    return passes->counter.exists && (passes->target->caps.live_access || !is_saving);
}

static bool poll_timers(Passes *passes, GError **error)
{
    double now = cores_now(passes->cores);
    if (may_read_counter(passes) && now >= passes->counter.read_at + CYCLE_COUNTER_POLL_INTERVAL &&
        !cycle_counter_read(&passes->counter, error))
        return false;
    if (passes->is_paused &&
        halt_budget_seconds(halted_so_far(passes)) + REFILL_SECONDS <= now - passes->start) {
        passes->is_paused = false;
        return entry_breakpoint_set(&passes->entry_breakpoint, next_stop(passes), error);
    }
    passes->unarmed_polls += runs_free(passes) || passes->is_paused;
    bool free_run_is_over =
        runs_free(passes) && now >= passes->since + FREE_RUN_SECONDS && !is_over_budget(passes);
    return !free_run_is_over ||
           entry_breakpoint_set(&passes->entry_breakpoint, &passes->options->until, error);
}

/* The restarted firmware may come to the old pass's breakpoint just as that is moved. */
static bool poll_reset(Passes *passes, GError **error)
{
    return (!was_reset(passes) || !is_in_pass(passes) ||
            entry_breakpoint_finish(&passes->entry_breakpoint, error)) &&
           notice_reset(passes, error);
}

bool passes_run_towards(Passes *passes, double time, bool *arrived, GError **error)
{
    const Cores *cores = passes->cores;
    passes->last_seen_running = cores_now(cores);
    double next_poll =
        cores_now(cores) + (is_simulated(passes) ? SIMULATED_POLL_SECONDS : POLL_SECONDS);
    if (!cores_run_towards(cores, fmin(time, next_poll), arrived, error))
        return false;
    *arrived = cores_now(cores) >= time;
    if (cores_ended(cores))
        return true;
    bool is_open = isfinite(passes_open_since(passes));
    passes->sampled_polls += is_open;
    /* The sample that is due polls the core itself, a round trip sooner. */
    return ((*arrived && is_open) || halt_handler_check(cores->core[0].halt_handler, error)) &&
           poll_reset(passes, error) && poll_timers(passes, error);
}

double passes_open_since(const Passes *passes)
{
    return passes->phase == PHASE_SAMPLED || passes->phase == PHASE_FREE_RUN ? passes->since
                                                                             : INFINITY;
}

const Entries *passes_stops(const Passes *passes)
{
    return &passes->entry_breakpoint.armed;
}

void passes_note_activity(Passes *passes, uint64_t samples, bool needs_samples)
{
    const Run *run = profile_run(passes->profile);
    Activity *activity = passes->cores->core[0].activity;
    uint64_t stops = passes->findings.begun + run->passes;
    passes->origin = cores_now(passes->cores) - run->seconds;
    if (samples != passes->samples_seen)
        passes->passes_at_last_sample = run->passes;
    passes->samples_seen = samples;
    activity->signs_of_life = stops + samples;
    if (!needs_samples || passes->options->limit != UINT64_MAX ||
        run->passes - passes->passes_at_last_sample < MAX_PASSES_WITHOUT_SAMPLE)
        activity->progress = stops + passes->unarmed_polls;
    activity->in_pass = run->passes > 0 && is_in_pass(passes);
}

bool passes_are_overdue(const Passes *passes)
{
    double open_for = cores_now(passes->cores) - passes_open_since(passes);
    return passes->longest_pass > 0 &&
           open_for > LONGEST_PASSES_UNTIL_OVERDUE * passes->longest_pass;
}

bool passes_are_done(const Passes *passes)
{
    return passes->phase == PHASE_DONE;
}

static bool may_be_in_costliest_pass(Passes *passes)
{
    /* What follows a loop's last turn, up to the firmware's exit, is no pass. */
    if (!is_in_pass(passes) || (passes->target->exited && !passes->options->are_calls))
        return false;
    return !read_counter(passes, NULL) ||
           cost_so_far(passes) - passes->cost_at_start > passes->max_cost;
}

bool passes_finish(Passes *passes, GError **error)
{
    stop_remove_hook(passes);
    halt_handler_set_hook(passes->cores->core[0].halt_handler, NULL, NULL);
    PassFindings *findings = &passes->findings;
    findings->has_counter = is_simulated(passes) || passes->counter.exists;
    findings->too_short = !is_simulated(passes) &&
                          passes->sampled_polls < MIN_POLLS_IN_A_PASS * passes->sampled_passes;
    findings->cost_is_of_sampled = passes->first_sampled.cost && counts_cycles(passes) &&
                                   !profile_run(passes->profile)->costed_passes;
    Run *run = profile_edit_run(passes->profile);
    run->all_passes_timed = !passes->has_missed_pass && !passes->call.has_missed_call &&
                            !passes->options->is_partly_inlined && !findings->some_left_out &&
                            !may_be_in_costliest_pass(passes);
    cut_pass(passes);
    emit_ended_pass(passes);
    passes->first_sampled.kind = PASS_TIMED;
    if (findings->cost_is_of_sampled)
        profile_add_pass(passes->profile, passes->first_sampled);

    g_autoptr(GError) failure = NULL;
    bool cleared = entry_breakpoint_finish(&passes->entry_breakpoint, &failure);
    bool stopped = cycle_counter_stop(&passes->counter, cleared ? &failure : NULL);
    error_add(error, failure);
    return cleared && stopped;
}

PassFindings passes_findings(const Passes *passes)
{
    return passes->findings;
}
