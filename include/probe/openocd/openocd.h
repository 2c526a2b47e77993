/* A chip behind OpenOCD 0.12 or later, reached through its Tcl socket. */
#pragma once

#include "os/socket.h"
#include "probe/bus.h"

typedef struct {
    /* The arguments for an OpenOCD of our own, ending with NULL; or NULL to use `endpoint`. */
    const char *const *arguments;
    Endpoint endpoint;
    unsigned khz; /* 0 leaves the clock as it is */
} OpenocdOptions;

Link *openocd_link_open(const OpenocdOptions *options, GError **error);
