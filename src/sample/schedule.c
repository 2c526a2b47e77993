#include "sample/schedule.h"

#include <math.h>

#include "sample/halt_budget.h"

/* Interrupts that came due during a halt run right after it, and would be over-counted by a sample
 * that followed at once. */
static const double MIN_GAP = 50e-6;
static const double SHORT_GAP_SPREAD = 200e-6;

Schedule schedule_new(double gap, bool is_exact, double now)
{
    return (Schedule){ .gap = gap, .is_exact = is_exact, .start = now, .slot = now, .last = now };
}

/* One sample anywhere in each slot: unbiased, and the count is known beforehand. */
static double next_exact(Schedule *schedule, double now)
{
    double slot = fmax(schedule->slot, now - schedule->gap);
    schedule->slot = slot + schedule->gap;
    return fmax(now, slot + schedule->gap * g_random_double());
}

double schedule_next(Schedule *schedule, double now)
{
    if (schedule->is_exact)
        return next_exact(schedule, now);
    /* The core runs between samples for a time that follows from the mean of all halts. Were it
     * the last halt, code with deep stacks would get more or fewer samples than its share. */
    double halt = schedule->halted / (double)MAX(schedule->samples, 1);
    double period = fmax(schedule->gap, schedule->limits_halts ? halt / TARGET_HALTED_SHARE : 0);
    double running = fmax(period - halt, 0);
    double next = schedule->last + running * g_random_double_range(0.5, 1.5);

    double affordable = schedule->start + halt_budget_seconds(schedule->halted + halt) - halt;
    if (schedule->limits_halts && next < affordable)
        next = affordable + running * g_random_double();

    /* Time that was lost is not made up for with a run of samples. */
    schedule->last = fmax(next, now + MIN_GAP + SHORT_GAP_SPREAD * g_random_double());
    return schedule->last;
}

void schedule_add_halt(Schedule *schedule, double seconds)
{
    schedule->halted += seconds;
    schedule->samples++;
    schedule->last += seconds;
}
