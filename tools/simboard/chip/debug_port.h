/* A serial wire debug port, once the wire has selected it: posted reads and sticky errors. */
#pragma once

#include "chip/access_port.h"

/* A request, as CMSIS-DAP and the wire both encode it. */
enum { REQUEST_AP = 1 << 0, REQUEST_READ = 1 << 1, REQUEST_ADDRESS = 0xC };
enum {
    READ_DPIDR = REQUEST_READ | 0x0,
    READ_CTRL_STAT = REQUEST_READ | 0x4,
    READ_RESEND = REQUEST_READ | 0x8,
    READ_RDBUFF = REQUEST_READ | 0xC,
    WRITE_ABORT = 0x0,
    WRITE_CTRL_STAT = 0x4,
    WRITE_SELECT = 0x8,
};

typedef enum { ACK_OK = 1, ACK_WAIT = 2, ACK_FAULT = 4, ACK_NONE = 7, ACK_BAD_PARITY = 8 } Ack;

typedef struct {
    Chip *chip;
    unsigned instance;
    unsigned port_count;
    AccessPort ports[MAX_ACCESS_PORTS];
    uint32_t ctrl_stat, select, rdbuff, resend;
    unsigned transfers_until_powered;
    struct {
        bool full;
        uint32_t address, value;
    } write_buffer;

    /* Injected trouble. A stall is busy until the debugger aborts it. */
    unsigned busy_transfers;
    bool stalled, next_access_fails;
} DebugPort;

DebugPort debug_port_at_power_on(Chip *chip, unsigned instance);

unsigned debug_port_version(const DebugPort *port);
uint32_t debug_port_targetsel(const DebugPort *port);
/* If so, a WAIT or a FAULT has a data phase too. */
bool debug_port_detects_overruns(const DebugPort *port);

Ack debug_port_transfer(DebugPort *port, unsigned request, uint32_t *data);
/* As a write whose data arrives with the wrong parity. */
Ack debug_port_garbled_write(DebugPort *port, unsigned request);
/* Time passes with no request, so a buffered write completes. */
void debug_port_idle(DebugPort *port);
void debug_port_line_reset(DebugPort *port);
