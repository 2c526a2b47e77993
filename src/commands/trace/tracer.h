/* A run of `trace`: lets the firmware's hooks in, drains and decodes their events, and leaves the
 * target as it was found. */
#pragma once

#include "commands/trace/decoder.h"
#include "rtos/rtos.h"
#include "session/cores.h"

/* All that it points to must outlive the run. */
typedef struct {
    const Cores *cores; /* just one */
    const Image *image;
    const Unwinder *unwinder; /* must go through interrupts */
    FpprofTraceInfo info;
    const Rtos *rtos;       /* may be NULL */
    uint32_t task_variable; /* overrides the kernel's, unless it is 0 */
    uint32_t counter;       /* as for trace_clock_start() */
    unsigned clock_bits;
    double duration;
    uint64_t max_events;
    Profile *profile;
    Calls *calls;
    void (*tick)(const TraceTotals *totals, double seconds);
} TracerSetup;

typedef struct {
    bool has_begun;
    TraceTotals totals;
    TraceClock clock;
    uint64_t lost;            /* events */
    double coverage;          /* the share of the run that was recorded */
    bool is_coverage_of_time; /* and otherwise of events, since the clock could not be followed */
} TraceResult;

/* If it has begun, the profile and `result` are whole even after a failure. */
bool tracer_run(const TracerSetup *setup, TraceResult *result, GError **error);
