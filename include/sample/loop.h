/* The sampling loop, which serves every mode and every kind of target. */
#pragma once

#include "sample/collector.h"
#include "sample/passes.h"

typedef struct {
    double rate;       /* samples a second from each core; 0 for as many as possible */
    double duration;   /* in seconds, or INFINITY */
    uint64_t samples;  /* from all cores together, or UINT64_MAX */
    bool limits_halts; /* lowers the rate as far as MAX_HALTED_SHARE needs */
} LoopLimits;

typedef struct {
    const Cores *cores;
    Collector *const *collectors; /* one for each core */
    Profile *profile;
    LoopLimits limits;
    /* Called between samples, and about ten times a second at least, while the cores run and with
     * the run's summary up to date. It may call stop_request(). */
    Poller poller;
    Passes *passes; /* started; NULL to sample all the time */
} Loop;

/* Samples until a limit is reached, a stop is requested or the firmware ends. The profile and its
 * run's summary are whole even after a failure. */
bool loop_run(const Loop *loop, GError **error);
