/* DWT_CYCCNT, widened to 64 bits. */
#pragma once

#include "target/target.h"

/* Read it at least this often, so that no core can wrap it unseen. */
static const double CYCLE_COUNTER_POLL_INTERVAL = 0.25;

typedef struct {
    Target *target;
    bool exists;
    uint64_t cycles; /* as of the last read */
    uint64_t jumps;  /* how often the firmware was seen to set it */
    double read_at;

    uint32_t last;
    uint32_t found_value;
    bool started_trace;
    bool started_counter;
} CycleCounter;

/* Starts it unless it runs already. A core that has none is no failure. */
bool cycle_counter_start(CycleCounter *counter, Target *target, GError **error);

/* Starts it again if a reset has stopped it. */
bool cycle_counter_restart(CycleCounter *counter, GError **error);

bool cycle_counter_read(CycleCounter *counter, GError **error);

/* Puts back what starting changed, unless the firmware has begun to use the counter too. */
bool cycle_counter_stop(CycleCounter *counter, GError **error);
