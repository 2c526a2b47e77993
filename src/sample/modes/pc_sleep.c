#include "sample/modes/pc_sleep.h"

#include <math.h>

enum { READS_IN_ONE_SLEEP = 4 };

static const double MAX_STANDARD_ERRORS = 4;
/* Stands in for the rare large differences that a short run has not met yet. */
static const double MIN_VARIANCE = 4;

void pc_sleep_add_burst(PcSleep *sleep, bool began_asleep, const bool *asleep, size_t count)
{
    double share = 0;
    for (size_t i = 0, run = 0; i < count; i++) {
        run = asleep[i] ? run + 1 : 0;
        sleep->is_readable |= run >= READS_IN_ONE_SLEEP;
        share += asleep[i] / (double)count;
    }
    sleep->by_status += began_asleep;
    sleep->by_pc += share;
    sleep->squared_differences += (share - began_asleep) * (share - began_asleep);
}

PcSleepVerdict pc_sleep_verdict(const PcSleep *sleep)
{
    double excess = sleep->by_pc - sleep->by_status;
    if (fabs(excess) > MAX_STANDARD_ERRORS * sqrt(MIN_VARIANCE + sleep->squared_differences))
        return excess > 0 ? PC_SLEEP_OVERSTATED : PC_SLEEP_HIDDEN;
    /* A short run cannot prove that reads wait, so it must show that they do not. */
    return !sleep->is_readable && sleep->by_pc < sleep->by_status / 2 ? PC_SLEEP_HIDDEN
                                                                      : PC_SLEEP_AGREES;
}
