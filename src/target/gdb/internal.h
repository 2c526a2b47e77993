/* What client.c, which runs and stops the core, shares with access.c, which reads it. */
#pragma once

#include "target/gdb/client.h"
#include "target/gdb/layout.h"
#include "target/gdb/link.h"

struct GdbClient {
    GdbClientOptions options;
    GdbLink *link;
    GdbLayout *layout;
    GString *reply; /* to the last request */
    size_t max_transfer;
    GdbState state;
    int exit_status;
    double stop_seconds;      /* the longest that one interrupt took to stop the core; 0 at first */
    bool duplicate_interrupt; /* one was sent twice, and the server may be keeping the second */
    bool is_qemu;
    bool names_core; /* the server has several cores, and at each stop may turn to another */
};

/* Sends a request and puts the answer in `reply`. */
bool gdb_request(GdbClient *client, GError **error, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Fails, saying that the server refuses to do `what`, unless `reply` is "OK". */
bool gdb_expect_ok(const GdbClient *client, const char *what, GError **error);
