/* Checks the sleep that DWT_PCSR shows against DHCSR.S_SLEEP, which is read before each burst. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Starts as all zeros. */
typedef struct {
    double by_status; /* the bursts that began in sleep */
    double by_pc;     /* the sum of each burst's share of sleep */
    double squared_differences;
    bool is_readable; /* PCSR has answered several times within one sleep */
} PcSleep;

typedef enum {
    PC_SLEEP_AGREES,
    PC_SLEEP_HIDDEN,    /* reads wait for the core to wake, so they miss most of its sleep */
    PC_SLEEP_OVERSTATED /* Secure code, or a WFI that returns at once, passes for sleep */
} PcSleepVerdict;

void pc_sleep_add_burst(PcSleep *sleep, bool began_asleep, const bool *asleep, size_t count);

PcSleepVerdict pc_sleep_verdict(const PcSleep *sleep);
