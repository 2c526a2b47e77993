/* Whether a stack has overflowed, which one, and what is left of its frames. */
#pragma once

#include "sample/crash/backtrace.h"

/* Sets the backtrace's `overflow`. Drops the frames that came from an exception frame which the
 * core did not write, and looks for the outer frames beyond. What it reads of the stack joins the
 * dump. `rtos` may be NULL. */
bool overflow_examine(Target *target, const Rtos *rtos, const BacktraceOptions *options,
                      Backtrace *backtrace, GError **error);
