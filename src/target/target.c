#include "target/target.h"

#include "base/clock.h"
#include "os/signals.h"

/* The host's clock stands still during Ctrl-Z, so that the run has the rest of its time after it.
 */
double target_now(Target *target)
{
    return target->caps.is_simulator ? target->ops->now(target)
                                     : clock_now() - stop_suspended_seconds();
}

bool target_run_until(Target *target, double seconds, GError **error)
{
    if (!target->ops->run_until)
        stop_sleep(seconds - target_now(target));
    else if (!target->ops->run_until(target, seconds, error))
        return false;
    return stop_suspend_if_asked(error);
}

static bool read_span(Target *target, Span span, Snapshot *snapshot, Outcome *outcome,
                      GError **error)
{
    size_t spans_before = snapshot->span_count;
    uint32_t *words = snapshot_add(snapshot, span);
    bool readable = false;
    if (words && !target->ops->read(target, span, words, &readable, error))
        return false;
    if (!readable) {
        snapshot_truncate(snapshot, spans_before);
        outcome->result = PLAN_UNREADABLE;
    }
    return true;
}

bool target_read_plan(Target *target, const Plan *plan, Snapshot *snapshot, Outcome *outcome,
                      GError **error)
{
    outcome->result = PLAN_DONE;
    outcome->halted = true;
    for (size_t i = 0; i < plan->span_count; i++)
        if (!read_span(target, plan->spans[i], snapshot, outcome, error))
            return false;
    bool held = plan->resume &&
                (snapshot->registers.value[CPU_SP] & plan->sp_guard.mask) == plan->sp_guard.value;
    for (size_t i = 0; i < plan->guard_count && held; i++) {
        WordGuard guard = plan->guards[i];
        uint32_t word;
        if (!read_span(target, (Span){ guard.address, 1 }, snapshot, outcome, error))
            return false;
        held = snapshot_word(snapshot, guard.address, &word) && word == guard.value;
    }
    outcome->halted = !held || outcome->result != PLAN_DONE;
    return true;
}

bool target_note_exit(Target *target, int status, GError **error)
{
    target->ended = "the firmware exited";
    return status == 0 || fail(error, FAILURE_TARGET, "the firmware exited with status %d", status);
}
