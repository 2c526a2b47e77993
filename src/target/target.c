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

/* A plan with this many spans gets no more for words that are only likely to be needed. */
enum { ENOUGH_SPANS = 16 };

void plan_add_word(Plan *plan, uint32_t address)
{
    for (size_t i = 0; i < plan->span_count; i++)
        if (span_contains(plan->spans[i], address))
            return;
    for (Span *span = plan->spans; span < plan->spans + plan->span_count; span++) {
        if (address == span->address + 4 * span->count || address + 4 == span->address) {
            *span = (Span){ MIN(span->address, address), span->count + 1 };
            return;
        }
    }
    if (plan->span_count < ENOUGH_SPANS)
        plan->spans[plan->span_count++] = (Span){ address, 1 };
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
    for (size_t i = 0; i < plan->span_count; i++)
        if (!read_span(target, plan->spans[i], snapshot, outcome, error))
            return false;
    outcome->halted = !plan->resume || outcome->result != PLAN_DONE;
    return true;
}

bool target_note_exit(Target *target, int status, GError **error)
{
    target->ended = "the firmware exited";
    return status == 0 || fail(error, FAILURE_TARGET, "the firmware exited with status %d", status);
}
