/* A bus through one of OpenOCD's targets, on which a batch is one Tcl script.
 *
 * OpenOCD's own `halt` reads every register, so the core is halted and resumed through DHCSR
 * behind its back. That needs its polling off, and leaves it believing that the core is halted. */
#pragma once

#include "probe/openocd/server.h"

/* `name` must be safe to put in a script. The caller fills in the bus's link. */
Bus *openocd_bus_new(OpenocdServer *server, const char *name);

/* Refreshes OpenOCD's view of the core, and frees the bus. */
void openocd_bus_close(Bus *base);
