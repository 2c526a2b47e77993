/* A core behind a GDB server: QEMU's, OpenOCD's, J-Link's, pyOCD's or Renode's. */
#pragma once

#include "os/socket.h"
#include "target/target.h"

typedef struct {
    Endpoint endpoint;
    unsigned core; /* counts the server's threads, if they stand for cores */
    TargetConsole console;
} GdbOptions;

/* Servers halt the core for a new client. It stays so, as if we had halted it, until the first
 * resume or the end, and `state` calls it CORE_RUNNING. */
Target *gdb_target_open(const GdbOptions *options, GError **error);
