/* A bus through a memory access port, in as few SWD transfers as possible. */
#pragma once

#include "probe/adi/debug_port.h"
#include "probe/bus.h"

/* `address` is from ap_scan_next(). The caller fills in the bus's link. */
Bus *mem_ap_open(DebugPort *port, uint32_t address, GError **error);
void mem_ap_free(Bus *bus);
