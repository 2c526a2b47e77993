#include "probe/adi/debug_port.h"

#include "probe/adi/recovery.h"

enum { DP_TARGETID = 0x4, DP_BANK_TARGETID = 2 };

static const uint32_t CTRL_STAT_ORUNDETECT = 1 << 0;
static const uint32_t TARGETID_CHIP = 0x0FFFFFFF;

/* Enough reads of a known value to show a clock that is too fast. */
enum { TEST_READS = 45 };

#define ONES_56 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF
static const uint8_t LINE_RESET[] = { ONES_56, 0x00 };
static const uint8_t JTAG_TO_SWD[] = { ONES_56, 0x9E, 0xE7, ONES_56, 0x00 };
static const uint8_t JTAG_TO_DORMANT[] = { 0xFF, 0x75, 0x77, 0x77, 0x67 };
static const uint8_t DORMANT_TO_SWD[] = { 0xFF, 0x92, 0xF3, 0x09, 0x62,    0x95, 0x2D, 0x85,
                                          0x86, 0xE9, 0xAF, 0xDD, 0xE3,    0xA2, 0x0E, 0xBC,
                                          0x19, 0xA0, 0xF1, 0xFF, ONES_56, 0x00 };

typedef enum { WAKE_BY_LINE_RESET, WAKE_FROM_JTAG, WAKE_FROM_DORMANT } WakeSequence;

static Transfer dp_write(uint8_t address, uint32_t value)
{
    return (Transfer){ .request = address, .value = value };
}

static Transfer dp_read(uint8_t address, uint32_t *into)
{
    return (Transfer){ .request = TRANSFER_READ | address, .into = into };
}

static bool try_transfers(DebugPort *port, const Transfer *list, size_t count, bool *ok,
                          GError **error)
{
    TransferResult result;
    bool sent = port->wire->swd->ops->transfer(port->wire->swd, list, count, &result, error);
    *ok = sent && result.ack == ACK_OK;
    return sent;
}

static bool send_sequence(Swd *swd, WakeSequence sequence, GError **error)
{
    if (sequence == WAKE_BY_LINE_RESET)
        return swd->ops->send_bits(swd, LINE_RESET, sizeof LINE_RESET, error);
    if (sequence == WAKE_FROM_JTAG)
        return swd->ops->send_bits(swd, JTAG_TO_SWD, sizeof JTAG_TO_SWD, error);
    return swd->ops->send_bits(swd, JTAG_TO_DORMANT, sizeof JTAG_TO_DORMANT, error) &&
           swd->ops->send_bits(swd, DORMANT_TO_SWD, sizeof DORMANT_TO_SWD, error);
}

static bool wake(DebugPort *port, WakeSequence sequence, bool *awake, GError **error)
{
    Wire *wire = port->wire;
    Swd *swd = wire->swd;
    uint32_t dpidr = 0;
    /* With overrun detection on, a line reset counts as an overrun. */
    const Transfer list[] = { dp_read(DP_DPIDR, &dpidr), dp_write(DP_ABORT, ABORT_ORUNERRCLR) };
    wire->selected = NULL;
    if (!send_sequence(swd, sequence, error) ||
        (port->targetsel && !swd->ops->write_targetsel(swd, port->targetsel, error)) ||
        !try_transfers(port, list, swd->is_blind ? 2 : 1, awake, error))
        return false;
    *awake &= dpidr & 1 && (!port->dpidr || dpidr == port->dpidr);
    if (*awake) {
        wire->selected = port;
        swd->dpidr = port->dpidr = dpidr;
    }
    return true;
}

/* A multidrop port has no JTAG side to come from. */
static bool switch_to_swd(DebugPort *port, bool *awake, GError **error)
{
    *awake = false;
    return (port->targetsel || wake(port, WAKE_FROM_JTAG, awake, error)) &&
           (*awake || wake(port, WAKE_FROM_DORMANT, awake, error));
}

/* Aborting an access leaves the bus in an unknown state, so only one that `hangs` is aborted: it
 * has outlasted the probe's retries. Any other error may hide one, and SELECT then waits for it. */
static bool clear_errors(DebugPort *port, bool hangs, uint32_t *status, bool *ok, GError **error)
{
    Swd *swd = port->wire->swd;
    TransferResult result = { .ack = hangs ? ACK_WAIT : ACK_FAULT };
    port->select_is_known = false;
    for (int i = 0; i < 2 && (result.ack == ACK_WAIT || result.ack == ACK_FAULT); i++) {
        uint32_t abort = ABORT_CLEAR_ERRORS | (result.ack == ACK_WAIT ? ABORT_DAPABORT : 0);
        const Transfer list[] = { dp_write(DP_ABORT, abort), dp_write(DP_SELECT, 0),
                                  dp_read(DP_CTRL_STAT, status) };
        if (!swd->ops->transfer(swd, list, G_N_ELEMENTS(list), &result, error))
            return false;
    }
    *ok = result.ack == ACK_OK;
    return true;
}

/* Overrun detection would break the retries of a probe that sees each WAIT. */
static uint32_t overrun_setting(const DebugPort *port)
{
    return port->wire->swd->is_blind ? CTRL_STAT_ORUNDETECT : 0;
}

static bool is_ready(const DebugPort *port, uint32_t status)
{
    return (status & (CTRL_STAT_POWER_ACKS | CTRL_STAT_ORUNDETECT)) ==
           (CTRL_STAT_POWER_ACKS | overrun_setting(port));
}

static bool power_up(DebugPort *port, bool *ok, GError **error)
{
    uint32_t status = 0;
    const Transfer list[] = { dp_write(DP_CTRL_STAT,
                                       CTRL_STAT_POWER_REQUESTS | overrun_setting(port)),
                              dp_read(DP_CTRL_STAT, &status) };
    *ok = true;
    for (int i = 0; i < MAX_POWER_POLLS && *ok && !is_ready(port, status); i++)
        if (!try_transfers(port, list, G_N_ELEMENTS(list), ok, error))
            return false;
    *ok &= is_ready(port, status);
    return true;
}

typedef struct {
    DebugPort *port;
    Ack ack;
} PortError;

static bool try_recovery(void *context, int attempt, bool *ok, GError **error)
{
    const PortError *cause = context;
    DebugPort *port = cause->port;
    Ack ack = attempt == 0 ? cause->ack : ACK_NONE;
    uint32_t status = 0;
    *ok = true;
    return (ack != ACK_NONE || switch_to_swd(port, ok, error)) &&
           (!*ok || clear_errors(port, ack == ACK_WAIT, &status, ok, error)) &&
           (!*ok || is_ready(port, status) || power_up(port, ok, error));
}

static bool recover(DebugPort *port, Ack ack, GError **error)
{
    port->recoveries++;
    /* Its own errors must not start it again. */
    bool (*restore)(DebugPort *, GError **) = port->after_recovery;
    port->after_recovery = NULL;
    bool recovered = recovery_retry(try_recovery, &(PortError){ port, ack }, error) &&
                     (!restore || restore(port, error));
    port->after_recovery = restore;
    return recovered;
}

static bool reads_back_cleanly(DebugPort *port, bool *clean, GError **error)
{
    uint32_t values[TEST_READS];
    Transfer list[TEST_READS];
    for (size_t i = 0; i < TEST_READS; i++)
        list[i] = dp_read(DP_DPIDR, &values[i]);
    if (!try_transfers(port, list, TEST_READS, clean, error))
        return false;
    for (size_t i = 0; i < TEST_READS && *clean; i++)
        *clean = values[i] == port->dpidr;
    return true;
}

/* A port without multidrop takes no notice of TARGETSEL, and so seems to answer to any. */
static bool identify_chip(DebugPort *port, bool *ok, GError **error)
{
    const Transfer list[] = { dp_write(DP_SELECT, DP_BANK_TARGETID),
                              dp_read(DP_TARGETID, &port->target_id), dp_write(DP_SELECT, 0) };
    bool has_target_id = dpidr_version(port->dpidr) >= 2;
    if (has_target_id && !try_transfers(port, list, G_N_ELEMENTS(list), ok, error))
        return false;
    *ok &= !port->targetsel || !((port->target_id ^ port->targetsel) & TARGETID_CHIP);
    return true;
}

bool debug_port_connect(DebugPort *port, bool *answers, GError **error)
{
    uint32_t status = 0;
    bool sent = switch_to_swd(port, answers, error) &&
                (!*answers || clear_errors(port, false, &status, answers, error)) &&
                (!*answers || identify_chip(port, answers, error)) &&
                (!*answers || reads_back_cleanly(port, answers, error)) &&
                (!*answers || power_up(port, answers, error));
    port->found_control = status & (CTRL_STAT_POWER_REQUESTS | CTRL_STAT_ORUNDETECT);
    return sent;
}

bool debug_port_disconnect(DebugPort *port, bool stays_powered, GError **error)
{
    uint32_t control = port->found_control | (stays_powered ? CTRL_STAT_POWER_REQUESTS : 0);
    const Transfer list[] = { dp_write(DP_SELECT, 0), dp_write(DP_CTRL_STAT, control) };
    bool ok;
    return control == (CTRL_STAT_POWER_REQUESTS | overrun_setting(port)) ||
           (debug_port_select(port, error) &&
            try_transfers(port, list, G_N_ELEMENTS(list), &ok, error));
}

bool debug_port_select(DebugPort *port, GError **error)
{
    if (port->wire->selected == port)
        return true;
    bool awake;
    port->select_is_known = false;
    return wake(port, WAKE_BY_LINE_RESET, &awake, error) &&
           (awake || recover(port, ACK_NONE, error));
}

bool debug_port_run(DebugPort *port, const Transfer *list, size_t count, TransferResult *result,
                    GError **error)
{
    if (!port->wire->swd->ops->transfer(port->wire->swd, list, count, result, error)) {
        /* Should the probe come back, nothing is known of the port. */
        port->wire->selected = NULL;
        port->recoveries++;
        return false;
    }
    port->select_is_known &= result->ack == ACK_OK;
    return result->ack == ACK_OK || result->ack == ACK_MISMATCH ||
           recover(port, result->ack, error);
}

bool debug_port_read(DebugPort *port, uint32_t select, uint8_t request, uint32_t *value,
                     GError **error)
{
    /* A list must leave DPBANKSEL 0. */
    const Transfer list[] = { dp_write(DP_SELECT, select), dp_read(request, value),
                              dp_write(DP_SELECT, select & ~0xFu) };
    TransferResult result = { .ack = ACK_NONE };
    for (int attempt = 0; attempt < 3 && result.ack != ACK_OK; attempt++)
        if (!debug_port_select(port, error) ||
            !debug_port_run(port, list, G_N_ELEMENTS(list), &result, error))
            return false;
    port->select_is_known = false;
    if (result.ack != ACK_OK)
        *value = 0;
    return true;
}
