/* Keeps the halts of painting and reading to a small share of the time. */
#pragma once

#include "session/cores.h"

typedef struct {
    const Cores *cores;
    bool is_on;
    double halted_seconds; /* that have been made up for */
} Pacer;

/* For how long the firmware must run to make up for its halts since the last call. */
double pacer_take_delay(Pacer *pacer);
