/* An SWD debug port (ADIv5 or ADIv6): waking it, powering it, and mending it after a fault. */
#pragma once

#include "probe/cmsis_dap/transfers.h"

typedef struct DebugPort DebugPort;

/* The two wires, which a multidrop chip's ports take turns at. */
typedef struct {
    Transfers transfers;
    const DebugPort *selected;
} Wire;

struct DebugPort {
    Wire *wire;
    uint32_t targetsel; /* 0 unless it is one of several */
    uint32_t dpidr;
    uint32_t target_id; /* 0 if it has none */
    bool found_powered;
    bool select_is_known;
    uint32_t select;
    unsigned mends; /* after each, its access ports' registers are unknown */
};

enum { DP_DPIDR = 0x0, DP_SELECT = 0x8 };

static inline bool debug_port_is_adiv6(const DebugPort *port)
{
    return (port->dpidr >> 12 & 0xF) >= 3;
}

/* Given `wire` and `targetsel` alone: powers the port up, if it `answers` cleanly. */
bool debug_port_connect(DebugPort *port, bool *answers, GError **error);

/* Powers it down, if it was found so. */
bool debug_port_disconnect(DebugPort *port, GError **error);

/* Gives it the wire. This may mend it, so call it before choosing the transfers of a run. */
bool debug_port_claim_wire(DebugPort *port, GError **error);

/* Runs transfers and, after a failure, mends the port. Is false if it is beyond that. */
bool debug_port_run(DebugPort *port, const Transfer *list, size_t count, TransferResult *result,
                    GError **error);

/* Reads the register that `request` names, with SELECT set to `select`; 0 if it cannot be read. */
bool debug_port_read(DebugPort *port, uint32_t select, uint8_t request, uint32_t *value,
                     GError **error);
