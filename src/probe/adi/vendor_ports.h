/* Vendors' own access ports, where the core's cannot be used without them. Such a port can also
 * erase a chip, so one is written only if its IDR is exactly the known one. */
#pragma once

#include "probe/adi/debug_port.h"

/* Before the scan for cores. `may_reset` allows what only a reset of the chip can do. */
bool vendor_ports_open(DebugPort *port, bool may_reset, GError **error);

/* Undoes that, even after it has failed. */
void vendor_ports_close(DebugPort *port);
