/* Cortex-M7 erratum 3092511: if an interrupt is taken just as a breakpoint is reached, the core
 * halts at the handler's first instruction. Once resumed, it meets the breakpoint again. */
#pragma once

#include "target/target.h"

/* Whether that is why the core is halted. */
bool m7_halted_in_handler(Target *target, bool *is_erratum, GError **error);
