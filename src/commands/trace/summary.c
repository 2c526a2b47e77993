#include "commands/trace/summary.h"

#include <math.h>

#include "base/text.h"
#include "cli/command.h"
#include "output/number.h"

static const double MAX_UNATTRIBUTED_SHARE = 0.05;

static const char *const CLOCK_NAMES[] = { [CLOCK_CYCCNT] = "CYCCNT",
                                           [CLOCK_SYSTICK] = "SysTick",
                                           [CLOCK_COUNTER] = "--counter",
                                           [CLOCK_FIRMWARE] = "fpprof_trace_clock" };

static Number count(uint64_t value)
{
    return number_grouped((double)value);
}

static char *describe_coverage(const TraceResult *result)
{
    /* Rounded down, so that 100% means all. */
    return g_strdup_printf(
        "%s events in %s capture window%s cover %.*f%% of the %s; %s events were lost",
        count(result->totals.events).text, count(result->totals.windows).text,
        result->totals.windows == 1 ? "" : "s", result->coverage < 0.01 ? 3 : 1,
        result->coverage < 0.01 ? 100 * result->coverage : floor(1000 * result->coverage) / 10,
        result->is_coverage_of_time ? "time" : "time, judging by their number",
        count(result->lost).text);
}

static char *describe_clock(const TraceResult *result)
{
    return g_strdup_printf("cycles are ticks of %s, less %s for each hook",
                           CLOCK_NAMES[result->clock.kind], count(result->totals.hook_cost).text);
}

void trace_summary_add(const TraceResult *result, Table *table)
{
    const TraceTotals *totals = &result->totals;
    g_autofree char *coverage = describe_coverage(result);
    g_autofree char *clock = describe_clock(result);
    table_note(table, "%s.", coverage);
    table_note(table, "The %s.", clock);
    table_set(table, "trace",
              json_pack("{sI sI sI sf ss sI}", "events", (json_int_t)totals->events, "lost_events",
                        (json_int_t)result->lost, "stretches", (json_int_t)totals->windows,
                        "coverage_percent", 100 * result->coverage, "clock",
                        CLOCK_NAMES[result->clock.kind], "hook_cycles",
                        (json_int_t)totals->hook_cost));
}

static void warn_of_clock(const TraceResult *result)
{
    const TraceTotals *totals = &result->totals;
    if (totals->events > 1 && totals->covered == 0)
        command_warn("the clock (%s) stood still, so there are only counts\n"
                     "hint: start it in the firmware, name a running timer with --counter, or "
                     "define fpprof_trace_clock()",
                     CLOCK_NAMES[result->clock.kind]);
    if (totals->backward_steps)
        command_warn("the clock went backwards %s times, and the calls open then are not timed\n"
                     "hint: it must count up; if it has fewer than 32 bits, give --clock-bits",
                     count(totals->backward_steps).text);
    if (result->clock.kind == CLOCK_SYSTICK && totals->covered > 0 && !totals->saw_systick)
        command_warn("SysTick wraps every %s ticks, and a longer time between two hooks comes out "
                     "too short\n"
                     "hint: instrument its handler too, or name a 32-bit timer with --counter",
                     count(result->clock.period).text);
}

void trace_summary_print(const TraceResult *result, const Profile *profile)
{
    const Run *run = profile_run(profile);
    g_autofree char *target = text_printable(run->target);
    g_autofree char *coverage = describe_coverage(result);
    g_autofree char *clock = describe_clock(result);
    fprintf(stderr, "fpprof: %s\nfpprof: %s\nfpprof: %s\n", target, coverage, clock);
    warn_of_clock(result);
    double unattributed = (double)result->totals.unattributed;
    if (unattributed > MAX_UNATTRIBUTED_SHARE * (unattributed + profile_weight(profile)))
        command_warn("%.0f%% of the recorded time belongs to no known call, and is left out\n"
                     "hint: instrument the kernel's tick and task switch too; for a kernel that "
                     "fpprof does not know, give --task-variable",
                     100 * unattributed / (unattributed + profile_weight(profile)));
    if (run->resets)
        command_warn("the target was reset during the run");
}
