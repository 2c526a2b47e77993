/* Attaches to a chip's cores, verifies their code, gets them running, and leaves them as they were
 * found. While they run, `cores.h` serves their halts and calls the pollers. */
#pragma once

#include "probe/bus.h"
#include "probe/openocd/openocd.h"
#include "session/cores.h"
#include "target/qemu/qemu.h"

enum { ALL_CORES = -1 };

typedef enum { BACKEND_USB, BACKEND_OPENOCD, BACKEND_GDB, BACKEND_QEMU } Backend;

/* All that it points to must outlive the session. */
typedef struct {
    Backend backend;
    const char *probe;      /* which USB probe, or NULL for the only one */
    OpenocdOptions openocd; /* its `khz` is a USB probe's too */
    Endpoint gdb;
    QemuOptions qemu; /* the session fills in `core` and `console` */
    int core;         /* or, behind a probe or OpenOCD, ALL_CORES */

    const Image *image; /* may be NULL */
    bool verify;
    bool reset;
    bool accepts_stopped; /* a halted or locked-up core is no error, and stays so unless resumed */
    HaltHandlerOptions halts;
    RttSink rtt; /* a simulator has no reader */
} SessionConfig;

/* Zero it and fill in `config`. It may attach again once it is closed. */
typedef struct {
    SessionConfig config;
    Cores cores;
    Link *link; /* NULL unless a probe or OpenOCD is open */
} Session;

/* Connects, and checks the code and that the cores may run. Close the session even if this fails.
 */
bool session_attach(Session *session, GError **error);

/* Once attached: resets or resumes the cores, as configured. */
bool session_start(Session *session, GError **error);

/* Restores the target, if it was touched. Adds to an `error` that is set already. */
bool session_close(Session *session, GError **error);
