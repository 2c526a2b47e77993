/* An OpenOCD that runs Tcl for us: someone else's, or one that we start and stop. */
#pragma once

#include "probe/openocd/openocd.h"

typedef struct OpenocdServer OpenocdServer;

OpenocdServer *openocd_server_open(const OpenocdOptions *options, GError **error);
void openocd_server_close(OpenocdServer *server);

/* Borrows the script's result until the next call, with `succeeded` false if that is an error's
 * text. NULL if OpenOCD cannot be reached. The script's braces must balance. */
const char *openocd_server_try(OpenocdServer *server, const char *script, bool *succeeded,
                               GError **error);

/* The same, but an error in the script is a failure too. */
const char *openocd_server_run(OpenocdServer *server, GError **error, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* A bus through the target `name`, which must be safe in a script. The caller fills in its link. */
Bus *openocd_bus_new(OpenocdServer *server, const char *name);

/* Refreshes OpenOCD's view of the core, and frees the bus. */
void openocd_bus_close(Bus *base);
