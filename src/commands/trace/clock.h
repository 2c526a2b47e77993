/* The counter that a trace's hooks read: choosing it, starting it, and turning its readings into
 * ticks. */
#pragma once

#include "sample/firmware_stub.h"
#include "session/cycle_counter.h"

typedef enum {
    CLOCK_CYCCNT,
    CLOCK_SYSTICK, /* where there is no CYCCNT; it counts down, and wraps at its reload value */
    CLOCK_COUNTER, /* a register that the user named */
    CLOCK_FIRMWARE /* the firmware's own fpprof_trace_clock() */
} ClockKind;

typedef struct {
    ClockKind kind;
    uint32_t counter; /* the address for the default clock to read */
    uint64_t period;  /* the ticks after which it wraps */
    bool started_systick;
    CycleCounter cycles; /* CLOCK_CYCCNT: as the host reads it */
} TraceClock;

/* `counter` is 0 to choose one. `bits` is the width of the user's counter or clock. */
bool trace_clock_start(TraceClock *clock, Target *target, const FpprofTraceInfo *info,
                       uint32_t counter, unsigned bits, GError **error);

/* Starts it again, if a reset or the firmware has stopped it. */
bool trace_clock_restart(TraceClock *clock, Target *target, GError **error);

/* Brings `cycles` and `period` up to date. */
bool trace_clock_update(TraceClock *clock, Target *target, GError **error);

/* Stops what it started. */
bool trace_clock_stop(TraceClock *clock, Target *target, GError **error);

/* The ticks from one reading to another. `estimate` is a rough figure for them, or 0, which tells
 * how often the clock wrapped. False if it seems to have gone backwards. */
bool trace_clock_between(const TraceClock *clock, uint32_t from, uint32_t to, uint64_t estimate,
                         uint64_t *ticks);
