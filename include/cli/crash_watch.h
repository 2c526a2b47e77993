/* A session's crash monitors, one for each core, and what they report. */
#pragma once

#include "sample/crash/monitor.h"

/* For a run that waits for `what`, or with NULL for nothing. `timeout` is the text of --timeout, or
 * NULL. `duration` is 0 for a run that only a count ends. */
bool crash_watch_expect(const char *what, const char *timeout, double duration,
                        Expectation *expectation, GError **error);

typedef struct CrashWatch CrashWatch;

/* Adds pollers to `cores`. Both it and `image`, which may be NULL, must outlive the result. */
CrashWatch *crash_watch_start(Cores *cores, const Image *image, Expectation expectation);

/* Takes a last look at a run that has gone well so far, and fails if that finds a crash. If the
 * firmware has failed, now or before, sets `firmware_failed` and adds the backtrace to `error`,
 * and after a timeout every task's. `rtos` may be NULL. Frees `watch`. */
bool crash_watch_finish(CrashWatch *watch, const Rtos *rtos, bool *firmware_failed, GError **error);
