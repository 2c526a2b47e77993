/* An SWD debug port (ADIv5 or ADIv6): selecting it, powering it up, and error recovery. */
#pragma once

#include "probe/adi/swd.h"

typedef struct DebugPort DebugPort;

/* The SWD line, which a multidrop chip's ports share. */
typedef struct {
    Swd *swd;
    const DebugPort *selected;
} Wire;

struct DebugPort {
    Wire *wire;
    uint32_t targetsel; /* 0 unless it is one of several */
    uint32_t dpidr;
    uint32_t target_id;     /* 0 if it has none */
    uint32_t found_control; /* CTRL/STAT's power requests and ORUNDETECT */
    bool select_is_known;
    uint32_t select;
    unsigned recoveries; /* after each, its access ports' registers are unknown */
    uint32_t power_bits; /* that we set in a vendor's access port */
    /* NULL, or puts back what the chip may have lost with its power. */
    bool (*after_recovery)(DebugPort *port, GError **error);
};

static inline bool debug_port_is_adiv6(const DebugPort *port)
{
    return dpidr_version(port->dpidr) >= 3;
}

/* Given `wire` and `targetsel` alone: powers the port up, if it `answers` cleanly. */
bool debug_port_connect(DebugPort *port, bool *answers, GError **error);

/* Puts CTRL/STAT back as it was found. */
bool debug_port_disconnect(DebugPort *port, bool stays_powered, GError **error);

/* Makes it the selected port. This may run error recovery, so call it before building a list. */
bool debug_port_select(DebugPort *port, GError **error);

/* Runs transfers and, after a failure, recovers the port. Is false if recovery fails. */
bool debug_port_run(DebugPort *port, const Transfer *list, size_t count, TransferResult *result,
                    GError **error);

/* Reads the register that `request` names, with SELECT set to `select`; 0 if it cannot be read. */
bool debug_port_read(DebugPort *port, uint32_t select, uint8_t request, uint32_t *value,
                     GError **error);
