/* A connection to a GDB server about one core. Replies are untrusted. A failure gives only
 * its cause, and leaves the client good for nothing but freeing. */
#pragma once

#include "os/socket.h"
#include "target/target.h"

typedef enum {
    GDB_RUNNING,
    GDB_STOPPED, /* at our request, or for a new client */
    GDB_TRAPPED, /* by a breakpoint or a step; J-Link also says this when asked to stop */
    GDB_EXITED
} GdbState;

typedef struct {
    unsigned core;
    /* Takes the firmware's semihosting output. It gets at no file of the host's. */
    void (*print)(void *data, const char *text, size_t size);
    void *data;
    bool stop_after_calls; /* a semihosting call leaves the core GDB_STOPPED */
} GdbClientOptions;

/* Every read is a round trip of its own, whichever plan it belongs to. */
static const Costs GDB_COSTS = { .wait = 10, .span = 500, .word = 5, .guard = 500 };

typedef struct GdbClient GdbClient;

/* Takes over `socket`. The core ends up stopped, and is released again after a failure. */
GdbClient *gdb_client_new(Socket *socket, GdbClientOptions options, GError **error);
void gdb_client_free(GdbClient *client);

bool gdb_client_is_qemu(const GdbClient *client);
GdbState gdb_client_state(const GdbClient *client);
int gdb_client_exit_status(const GdbClient *client);

/* Serves semihosting until the core is no longer running, or until `deadline`. */
bool gdb_client_wait(GdbClient *client, double deadline, GError **error);

/* Afterwards the core is not running. */
bool gdb_client_stop(GdbClient *client, GError **error);

/* Only sends the request. gdb_client_wait() then sees the stop. */
bool gdb_client_ask_to_stop(GdbClient *client, GError **error);

/* The rest need a core that is stopped or trapped. */

bool gdb_client_continue(GdbClient *client, GError **error);
bool gdb_client_step(GdbClient *client, GError **error);

/* Leaves the core running for good. */
bool gdb_client_release(GdbClient *client, GError **error);

/* Leaves the core stopped at its reset vector. */
bool gdb_client_reset(GdbClient *client, GError **error);

bool gdb_client_breakpoint(GdbClient *client, uint32_t address, bool set, GError **error);

/* Whether QEMU says that the core waits for an interrupt. Other servers cannot tell. */
bool gdb_client_is_asleep(GdbClient *client, bool *asleep, GError **error);

/* Those of `wanted` that the server lacks stay unknown. */
bool gdb_client_read_registers(GdbClient *client, RegisterSet wanted, Registers *registers,
                               GError **error);
bool gdb_client_write_register(GdbClient *client, CpuRegister number, uint32_t value,
                               GError **error);

bool gdb_client_read(GdbClient *client, uint32_t address, void *bytes, size_t size, bool *readable,
                     GError **error);
bool gdb_client_write(GdbClient *client, uint32_t address, const void *bytes, size_t size,
                      GError **error);
