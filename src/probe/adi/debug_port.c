#include "probe/adi/debug_port.h"

#include "base/clock.h"

enum { DP_ABORT = 0x0, DP_CTRL_STAT = 0x4, DP_TARGETID = 0x4, DP_BANK_TARGETID = 2 };

enum { ABORT_DAPABORT = 1 << 0, ABORT_CLEAR_ERRORS = 0x1E };

static const uint32_t CTRL_STAT_POWER_REQUESTS = 0x50000000;
static const uint32_t CTRL_STAT_POWER_ACKS = 0xA0000000;
static const uint32_t TARGETID_CHIP = 0x0FFFFFFF;

/* A chip that resets can be deaf for a while. */
static const double LONGEST_MEND = 2;
enum { MIN_MEND_ATTEMPTS = 8, MEND_PAUSE_US = 2000, MAX_POWER_POLLS = 100 };

/* Enough reads of a known value to show a clock that is too fast. */
enum { TRIAL_READS = 45 };

#define ONES_56 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF
static const uint8_t LINE_RESET[] = { ONES_56, 0x00 };
static const uint8_t JTAG_TO_SWD[] = { ONES_56, 0x9E, 0xE7, ONES_56, 0x00 };
static const uint8_t JTAG_TO_DORMANT[] = { 0xFF, 0x75, 0x77, 0x77, 0x67 };
static const uint8_t DORMANT_TO_SWD[] = { 0xFF, 0x92, 0xF3, 0x09, 0x62,    0x95, 0x2D, 0x85,
                                          0x86, 0xE9, 0xAF, 0xDD, 0xE3,    0xA2, 0x0E, 0xBC,
                                          0x19, 0xA0, 0xF1, 0xFF, ONES_56, 0x00 };

typedef enum { ROUTE_LINE_RESET, ROUTE_FROM_JTAG, ROUTE_FROM_DORMANT } Route;

static Transfer dp_write(uint8_t address, uint32_t value)
{
    return (Transfer){ .request = address, .value = value };
}

static Transfer dp_read(uint8_t address, uint32_t *into)
{
    return (Transfer){ .request = TRANSFER_READ | address, .into = into };
}

static bool try_transfers(DebugPort *port, const Transfer *list, size_t count, bool *good,
                          GError **error)
{
    TransferResult result;
    bool sent = transfers_run(&port->wire->transfers, list, count, &result, error);
    *good = sent && result.ack == ACK_OK;
    return sent;
}

static bool send_route(Dap *dap, Route route, GError **error)
{
    if (route == ROUTE_LINE_RESET)
        return dap_send_bits(dap, LINE_RESET, sizeof LINE_RESET, error);
    if (route == ROUTE_FROM_JTAG)
        return dap_send_bits(dap, JTAG_TO_SWD, sizeof JTAG_TO_SWD, error);
    return dap_send_bits(dap, JTAG_TO_DORMANT, sizeof JTAG_TO_DORMANT, error) &&
           dap_send_bits(dap, DORMANT_TO_SWD, sizeof DORMANT_TO_SWD, error);
}

static bool wake(DebugPort *port, Route route, bool *awake, GError **error)
{
    Wire *wire = port->wire;
    Dap *dap = wire->transfers.dap;
    uint32_t dpidr = 0;
    Transfer identify = dp_read(DP_DPIDR, &dpidr);
    wire->selected = NULL;
    if (!send_route(dap, route, error) ||
        (port->targetsel && !dap_write_targetsel(dap, port->targetsel, error)) ||
        !try_transfers(port, &identify, 1, awake, error))
        return false;
    *awake &= dpidr & 1 && (!port->dpidr || dpidr == port->dpidr);
    if (*awake) {
        wire->selected = port;
        wire->transfers.dpidr = port->dpidr = dpidr;
    }
    return true;
}

/* A multidrop port has no JTAG side to come from. */
static bool wake_by_any_route(DebugPort *port, bool *awake, GError **error)
{
    *awake = false;
    return (port->targetsel || wake(port, ROUTE_FROM_JTAG, awake, error)) &&
           (*awake || wake(port, ROUTE_FROM_DORMANT, awake, error));
}

static bool clear_errors(DebugPort *port, uint32_t abort, uint32_t *status, bool *good,
                         GError **error)
{
    const Transfer list[] = { dp_write(TRANSFER_SET_MASK, 0), dp_write(DP_ABORT, abort),
                              dp_write(DP_SELECT, 0), dp_read(DP_CTRL_STAT, status) };
    size_t first = port->wire->transfers.matches ? 0 : 1;
    port->select_is_known = false;
    return try_transfers(port, list + first, G_N_ELEMENTS(list) - first, good, error);
}

static bool is_powered(uint32_t status)
{
    return (status & CTRL_STAT_POWER_ACKS) == CTRL_STAT_POWER_ACKS;
}

/* This also turns off overrun detection, which would break the probe's retries after a WAIT. */
static bool power_up(DebugPort *port, bool *good, GError **error)
{
    uint32_t status = 0;
    const Transfer list[] = { dp_write(DP_CTRL_STAT, CTRL_STAT_POWER_REQUESTS),
                              dp_read(DP_CTRL_STAT, &status) };
    *good = true;
    for (int i = 0; i < MAX_POWER_POLLS && *good && !is_powered(status); i++)
        if (!try_transfers(port, list, G_N_ELEMENTS(list), good, error))
            return false;
    *good &= is_powered(status);
    return true;
}

static bool try_mending(DebugPort *port, Ack ack, bool *good, GError **error)
{
    uint32_t status = 0;
    uint32_t abort = ABORT_CLEAR_ERRORS | (ack == ACK_FAULT ? 0 : ABORT_DAPABORT);
    *good = true;
    return (ack != ACK_NONE || wake_by_any_route(port, good, error)) &&
           (!*good || clear_errors(port, abort, &status, good, error)) &&
           (!*good || is_powered(status) || power_up(port, good, error));
}

static bool mend(DebugPort *port, Ack ack, GError **error)
{
    double deadline = clock_now() + LONGEST_MEND;
    port->mends++;
    for (int attempt = 0; attempt < MIN_MEND_ATTEMPTS || clock_now() < deadline; attempt++) {
        bool good;
        if (!try_mending(port, attempt == 0 ? ack : ACK_NONE, &good, error))
            return false;
        if (good)
            return true;
        g_usleep(attempt > 0 ? MEND_PAUSE_US : 0);
    }
    return fail(error, FAILURE_TARGET,
                "the target has stopped answering on SWD\n"
                "hint: check its power and wiring; deep sleep, or firmware that takes over the SWD "
                "pins, does this too");
}

static bool reads_back_cleanly(DebugPort *port, bool *clean, GError **error)
{
    uint32_t values[TRIAL_READS];
    Transfer list[TRIAL_READS];
    for (size_t i = 0; i < TRIAL_READS; i++)
        list[i] = dp_read(DP_DPIDR, &values[i]);
    if (!try_transfers(port, list, TRIAL_READS, clean, error))
        return false;
    for (size_t i = 0; i < TRIAL_READS && *clean; i++)
        *clean = values[i] == port->dpidr;
    return true;
}

/* A port without multidrop takes no notice of TARGETSEL, and so seems to answer to any. */
static bool identify_chip(DebugPort *port, bool *good, GError **error)
{
    const Transfer list[] = { dp_write(DP_SELECT, DP_BANK_TARGETID),
                              dp_read(DP_TARGETID, &port->target_id), dp_write(DP_SELECT, 0) };
    bool has_target_id = (port->dpidr >> 12 & 0xF) >= 2;
    if (has_target_id && !try_transfers(port, list, G_N_ELEMENTS(list), good, error))
        return false;
    *good &= !port->targetsel || !((port->target_id ^ port->targetsel) & TARGETID_CHIP);
    return true;
}

bool debug_port_connect(DebugPort *port, bool *answers, GError **error)
{
    uint32_t status = 0;
    /* An earlier client may have left an access hanging. */
    uint32_t abort = ABORT_CLEAR_ERRORS | ABORT_DAPABORT;
    bool sent = wake_by_any_route(port, answers, error) &&
                (!*answers || clear_errors(port, abort, &status, answers, error)) &&
                (!*answers || identify_chip(port, answers, error)) &&
                (!*answers || reads_back_cleanly(port, answers, error)) &&
                (!*answers || power_up(port, answers, error));
    port->found_powered = status & CTRL_STAT_POWER_REQUESTS;
    return sent;
}

bool debug_port_disconnect(DebugPort *port, GError **error)
{
    const Transfer list[] = { dp_write(DP_SELECT, 0), dp_write(DP_CTRL_STAT, 0) };
    bool good;
    return port->found_powered || (debug_port_claim_wire(port, error) &&
                                   try_transfers(port, list, G_N_ELEMENTS(list), &good, error));
}

bool debug_port_claim_wire(DebugPort *port, GError **error)
{
    if (port->wire->selected == port)
        return true;
    bool awake;
    port->select_is_known = false;
    return wake(port, ROUTE_LINE_RESET, &awake, error) && (awake || mend(port, ACK_NONE, error));
}

bool debug_port_run(DebugPort *port, const Transfer *list, size_t count, TransferResult *result,
                    GError **error)
{
    if (!transfers_run(&port->wire->transfers, list, count, result, error)) {
        /* Should the probe come back, nothing is known of the port. */
        port->wire->selected = NULL;
        port->mends++;
        return false;
    }
    port->select_is_known &= result->ack == ACK_OK;
    return result->ack == ACK_OK || result->ack == ACK_MISMATCH || mend(port, result->ack, error);
}

bool debug_port_read(DebugPort *port, uint32_t select, uint8_t request, uint32_t *value,
                     GError **error)
{
    /* DPIDR must be in view again afterwards, for the matches that chain packets. */
    const Transfer list[] = { dp_write(DP_SELECT, select), dp_read(request, value),
                              dp_write(DP_SELECT, select & ~0xFu) };
    TransferResult result = { .ack = ACK_NONE };
    for (int attempt = 0; attempt < 3 && result.ack != ACK_OK; attempt++)
        if (!debug_port_claim_wire(port, error) ||
            !debug_port_run(port, list, G_N_ELEMENTS(list), &result, error))
            return false;
    port->select_is_known = false;
    if (result.ack != ACK_OK)
        *value = 0;
    return true;
}
