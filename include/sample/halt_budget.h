/* How much of the time a core may stand still, unless the user has chosen a rate. */
#pragma once

static const double MAX_HALTED_SHARE = 0.1;
/* What a lowered rate aims at: far enough below the limit that chance seldom runs into it. */
static const double TARGET_HALTED_SHARE = 0.08;

/* For how long a run must have lasted, halts included, to afford `halted` seconds of them. It
 * leaves some room, since the next halt may be longer than expected. */
static inline double halt_budget_seconds(double halted)
{
    return halted / (0.95 * MAX_HALTED_SHARE);
}
