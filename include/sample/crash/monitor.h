/* Ends a run whose firmware has crashed, or will not deliver what the run waits for.
 *
 * It goes by the command's own samples or else by peeks, and halts the core for a backtrace only
 * if those look like a crash, or if the core has given no sign of life for a while. */
#pragma once

#include "sample/crash/backtrace.h"
#include "session/cores.h"

/* In seconds. */
static const double DEFAULT_TIMEOUT = 60;

typedef struct {
    const char *what; /* such as "pass"; NULL if the run ends without the firmware's help */
    /* For each rise of Activity.progress, but at least ten times the longest wait so far. With
     * INFINITY the run fails only for an open pass that cannot end, or is long overdue. */
    double timeout;
} Expectation;

typedef struct CrashMonitor CrashMonitor;

/* `core` and `image` must outlive the result. `image` may be NULL. */
CrashMonitor *crash_monitor_new(const Core *core, const Image *image, Expectation expectation);
void crash_monitor_free(CrashMonitor *monitor);

/* A SampleSink's function: keeps the core's latest stack as evidence. */
void crash_monitor_add_sample(void *data, const RawSample *sample);

/* A Poller's function. Fails with FAILURE_TARGET for a crash, and FAILURE_NO_DATA for a hang. */
bool crash_monitor_poll(void *monitor, GError **error);

/* At the end of a run: lets a core that looks crashed run on until that is decided. */
bool crash_monitor_conclude(CrashMonitor *monitor, const Cores *cores, GError **error);

/* Whether the last check left a crash undecided. */
bool crash_monitor_is_suspicious(const CrashMonitor *monitor);

/* Whether it has failed for a crash or a hang. */
bool crash_monitor_has_failed(const CrashMonitor *monitor);

/* Whether that was for a timeout. */
bool crash_monitor_has_timed_out(const CrashMonitor *monitor);

/* Those of its own backtraces. They borrow from it. */
BacktraceOptions crash_monitor_backtrace_options(CrashMonitor *monitor);

/* Borrows the backtrace that made it fail, or else takes one now. NULL if that cannot be done. */
const Backtrace *crash_monitor_backtrace(CrashMonitor *monitor);
