/* Serves the semihosting calls that a debugger's presence turns into halts: console output, the
 * time, and exit. The host's files stay out of reach. */
#pragma once

#include "target/target.h"

typedef struct {
    TargetConsole console;
    double started;         /* on clock_now() */
    uint32_t features_read; /* the position in the one file that there is */
} Semihosting;

/* Carries out `operation` on a halted core. `result` is for r0. An exit ends the target, and is a
 * failure unless its status is 0. */
bool semihosting_serve(Semihosting *semihosting, Target *target, uint32_t operation,
                       uint32_t argument, uint32_t *result, GError **error);
