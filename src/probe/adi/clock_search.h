/* How any driver finds the fastest SWD clock at which the chip answers cleanly. */
#pragma once

#include "base/error.h"

typedef struct {
    /* Connects at up to `*khz`, and lowers that to the clock that it used. Is false only if the
     * probe fails. */
    bool (*connect)(void *context, unsigned *khz, bool *answers, GError **error);
    void *context;
    unsigned wanted_khz;     /* the only one to try; 0 to search */
    bool target_lacks_power; /* as the probe measures it */
    const char *other_cause; /* NULL, or a sentence for the hint */
} ClockSearch;

enum { MIN_TARGET_MILLIVOLTS = 1000 };

/* Fails if the chip answers at no clock. */
bool clock_search_run(const ClockSearch *search, unsigned *khz, GError **error);
