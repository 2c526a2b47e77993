/* SWD a clock at a time, for a probe that leaves the packets to the host. */
#pragma once

#include "probe/probe.h"

/* A bit for each clock, the least significant first. */
typedef struct {
    size_t count;
    const uint8_t *driven, *levels;
    uint8_t *sampled; /* Starts as zeros. */
} Clocks;

void line_run(Probe *probe, Clocks clocks);
