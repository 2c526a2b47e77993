/* Halting a core and resuming it, whatever goes wrong in between. */
#include <math.h>

#include "base/clock.h"
#include "target/cortex_m/plan_batch.h"

/* A core that was slow once may have raised its clock since. */
enum { PLANS_BEFORE_LESS_PADDING = 64 };

enum { MAX_POLLS = 100 };

static void end_halt(CortexM *core, uint32_t timestamp)
{
    uint32_t clock_hz = core->bus->traits.clock_hz;
    TargetCounts *counts = &core->target.counts;
    /* DAPLink's clock wraps long before 32 bits, and stands still unless its DWT is running. */
    bool is_timed = core->halt_timestamp && timestamp > core->halt_timestamp;
    counts->halts_timed |= core->halt_began && is_timed;
    /* Half a round trip went by before the halt, and half goes by after it. */
    if (core->halt_began && is_timed)
        counts->halted_seconds += (double)(timestamp - core->halt_timestamp) / clock_hz;
    else if (core->halt_began)
        counts->halted_seconds += fmax(clock_now() - core->halt_began - core->latency, 0);
    core->halt_began = 0;
    core->halted_by = HALTED_BY_NONE;
}

bool cortex_m_resume(Target *target, GError **error)
{
    CortexM *core = (CortexM *)target;
    uint32_t timestamp = 0;
    Access resume = access_write(DHCSR, DHCSR_RESUME);
    resume.into = &timestamp;
    core->needs_restore = true;
    if (core->halted_by == HALTED_BY_OTHER && !cortex_m_take_over(core, error))
        return false;
    core->halted_by = HALTED_BY_US;
    if (!cortex_m_access(core, resume, NULL, error))
        return false;
    end_halt(core, timestamp);
    return cortex_m_reapply_bits(core, error);
}

static bool add_padding(CortexM *core, GError **error)
{
    if (core->padding == MAX_PADDING)
        return fail(error, FAILURE_TARGET,
                    "the core does not halt, or does not give up its registers\n"
                    "hint: it may be in Secure code that is closed to debuggers, or clocked very "
                    "slowly; try a lower --speed, or --mode pc");
    core->padding = MIN(2 * core->padding + 1, MAX_PADDING);
    core->plans_in_time = 0;
    core->target.counts.link_errors++;
    return true;
}

static void reduce_padding(CortexM *core)
{
    if (++core->plans_in_time % PLANS_BEFORE_LESS_PADDING == 0)
        core->padding /= 2;
}

/* One run of a plan. */
typedef struct {
    PlanBatch batch;
    BusOutcome bus;
    BatchValidity validity;
    bool resumed; /* for sure */
} Attempt;

static void note_halting(CortexM *core, Attempt *attempt, Outcome *outcome)
{
    const PlanBatch *batch = &attempt->batch;
    if (batch->halts)
        outcome->found =
            attempt->bus.done > 0 ? cortex_m_note_status(core, batch->status_before) : CORE_RUNNING;
    if (batch->halts && outcome->found == CORE_HALTED) {
        core->halted_by = HALTED_BY_OTHER;
        core->halt_began = 0;
    }
    if (core->halted_by == HALTED_BY_OTHER)
        outcome->found = CORE_HALTED;
    uint32_t timestamp;
    attempt->resumed = attempt->bus.result == BUS_DONE && plan_batch_resumed(batch, &timestamp);
    if (attempt->resumed) {
        end_halt(core, timestamp);
        /* The guesses behind the one that held are sent all the same. */
        core->target.counts.live_trips += core->bus->late_trips;
    }
}

static void note_register_reads(CortexM *core, const Attempt *attempt)
{
    const PlanBatch *batch = &attempt->batch;
    for (size_t i = 0; i < batch->count && i <= attempt->bus.done; i++)
        if (batch->accesses[i].kind == ACCESS_REGISTER)
            core->register_read_failures =
                i == attempt->bus.done ? core->register_read_failures + 1 : 0;
}

/* Keeps what it read only if that is valid. */
static bool attempt_plan(CortexM *core, const Plan *plan, Snapshot *snapshot, Attempt *attempt,
                         Outcome *outcome, GError **error)
{
    PlanBatch *batch = &attempt->batch;
    size_t spans_before = snapshot->span_count;
    plan_batch_build(batch, core, plan, snapshot);
    core->needs_restore = true;
    if (batch->halts) {
        core->halted_by = HALTED_BY_US;
        core->halt_began = clock_now();
        core->halt_timestamp = 0;
    }
    if (!cortex_m_try(core, batch->accesses, batch->count, &attempt->bus, error))
        return false;
    note_halting(core, attempt, outcome);
    note_register_reads(core, attempt);
    attempt->validity = plan_batch_check(batch, attempt->bus.done, core);
    bool ran = attempt->bus.result == BUS_DONE;
    outcome->result = ran && attempt->validity == BATCH_VALID ? PLAN_DONE : PLAN_FAILED;
    if (outcome->result == PLAN_DONE)
        plan_batch_collect(batch, snapshot);
    else
        snapshot_truncate(snapshot, spans_before);
    return true;
}

/* Whether the core is sure to stand where the plan found it, so that it can be read again. */
static bool is_still_halted(const Attempt *attempt)
{
    const PlanBatch *batch = &attempt->batch;
    bool has_halted = !batch->halts || attempt->bus.done >= 2;
    bool may_have_resumed = attempt->resumed || (batch->resumes && attempt->bus.result != BUS_DONE);
    return has_halted && !may_have_resumed && attempt->validity != BATCH_HALT_LOST;
}

static bool run_until_ready(CortexM *core, const Plan *plan, Snapshot *snapshot, Attempt *attempt,
                            Outcome *outcome, GError **error)
{
    do {
        if (!attempt_plan(core, plan, snapshot, attempt, outcome, error) ||
            (attempt->validity == BATCH_NOT_READY && !add_padding(core, error)))
            return false;
    } while (attempt->validity == BATCH_NOT_READY && is_still_halted(attempt));
    return true;
}

/* After a bus error: finds out which spans cannot be read, if any. */
static bool read_span_by_span(CortexM *core, const Plan *plan, Snapshot *snapshot, Attempt *attempt,
                              Outcome *outcome, GError **error)
{
    Plan spans = *plan;
    Plan registers = { .registers = plan->registers };
    Outcome reading;
    spans.resume = false;
    /* The registers come last, with the check that the core has stayed halted all along. */
    if (!target_read_plan(&core->target, &spans, snapshot, &reading, error) ||
        !run_until_ready(core, &registers, snapshot, attempt, outcome, error))
        return false;
    core->target.counts.link_errors += reading.result == PLAN_DONE;
    if (outcome->result == PLAN_DONE)
        outcome->result = reading.result;
    return true;
}

bool cortex_m_snapshot(Target *target, const Plan *plan, Snapshot *snapshot, Outcome *outcome,
                       GError **error)
{
    CortexM *core = (CortexM *)target;
    Attempt attempt;
    if (!run_until_ready(core, plan, snapshot, &attempt, outcome, error))
        return false;
    if (attempt.bus.result == BUS_ERROR && !is_still_halted(&attempt))
        target->counts.link_errors++;
    else if (attempt.bus.result == BUS_ERROR &&
             !read_span_by_span(core, plan, snapshot, &attempt, outcome, error))
        return false;

    if (attempt.validity == BATCH_HALT_LOST && core->halted_by == HALTED_BY_OTHER)
        core->halted_by = HALTED_BY_NONE;
    if (outcome->result != PLAN_FAILED)
        reduce_padding(core);
    else if (core->halted_by == HALTED_BY_US && !cortex_m_resume(target, error))
        return false;
    outcome->halted = core->halted_by != HALTED_BY_NONE;
    return outcome->halted || cortex_m_reapply_bits(core, error);
}

bool cortex_m_write_register(Target *target, CpuRegister number, uint32_t value, GError **error)
{
    CortexM *core = (CortexM *)target;
    uint32_t status = 0;
    const Access batch[] = { access_write(DCRDR, value), access_write(DCRSR, DCRSR_REGWNR | number),
                             access_read(DHCSR, 1, &status) };
    core->needs_restore = true;
    for (int i = 0; i < MAX_POLLS; i++) {
        size_t first = i == 0 ? 0 : G_N_ELEMENTS(batch) - 1;
        if (!cortex_m_run_with_retry(core, batch + first, G_N_ELEMENTS(batch) - first, NULL, error))
            return false;
        /* A core that a reset has restarted has no more use for the value. */
        if (cortex_m_note_status(core, status) != CORE_HALTED || status & DHCSR_S_REGRDY)
            return true;
    }
    return fail(error, FAILURE_TARGET, "the core does not take a new %s\nhint: try --reset",
                register_name(number));
}
