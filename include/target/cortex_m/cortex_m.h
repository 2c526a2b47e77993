/* Cortex-M cores, driven through their debug registers over a probe's bus. */
#pragma once

#include "probe/bus.h"
#include "target/cortex_m/chips.h"
#include "target/target.h"

/* Borrows the bus of the link's next core; NULL if it has no more. Changes nothing on the chip. */
bool cortex_m_next(Link *link, Bus **bus, GError **error);

/* Leaves the core as it is. The link must outlive the result, and cores that share one must be
 * closed in the reverse order of their opening. `sleep` is the deepest that the firmware has. */
Target *cortex_m_open(Bus *bus, SleepDepth sleep, GError **error);
