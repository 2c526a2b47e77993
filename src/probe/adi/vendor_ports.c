#include "probe/adi/vendor_ports.h"

#include "base/clock.h"
#include "probe/adi/access_port.h"

#define AP_NUMBER(number) ((uint32_t)(number) << 24)

/* TI's MSPM0 (SLAAEO5, 3.1). */
enum {
    TI_CONFIG_AP = AP_NUMBER(1),
    TI_CONFIG_IDR = 0x002E0001,
    TI_POWER_AP = AP_NUMBER(4),
    TI_POWER_IDR = 0x002E0002,
    TI_DPREC0 = TI_POWER_AP + 0x0,
    DPREC0_FORCEACTIVE = 1 << 3,
    DPREC0_INHIBITSLEEP = 1 << 20
};

/* NXP's MCX A has its debug mailbox at port 1, and the MCX N and the LPC55 at port 2. */
enum {
    MAILBOX_IDR = 0x002A0000,
    MAILBOX_LAST_AP = AP_NUMBER(2),
    MAILBOX_CSW = 0x0,
    MAILBOX_REQUEST = 0x4,
    MAILBOX_RETURN = 0x8,
    MAILBOX_RESYNCH_AND_RESET = 0x21,
    MAILBOX_START_DEBUG_SESSION = 7,
    MAILBOX_STATUS = 0xFFFF
};

enum { CSW_DEVICE_ENABLED = 1 << 6, MAX_TRIES = 3, POLL_INTERVAL_US = 10000 };

static const double MAILBOX_TIMEOUT = 2;

/* One try, of a register in the port's first bank. */
static bool try_access(DebugPort *port, uint32_t address, Transfer transfer, bool *ok,
                       GError **error)
{
    transfer.request |= TRANSFER_AP | (address & 0xC);
    const Transfer list[] = { { .request = DP_SELECT, .value = address & ~0xFu }, transfer };
    TransferResult result = { .ack = ACK_NONE };
    bool sent = debug_port_select(port, error) &&
                debug_port_run(port, list, G_N_ELEMENTS(list), &result, error);
    port->select_is_known = false;
    *ok = result.ack == ACK_OK;
    return sent;
}

static bool change_power_bits(DebugPort *port, uint32_t bits, bool set, GError **error)
{
    bool ok = false;
    for (int i = 0; i < MAX_TRIES && !ok; i++) {
        uint32_t value = 0;
        if (!try_access(port, TI_DPREC0, (Transfer){ TRANSFER_READ, .into = &value }, &ok, error))
            return false;
        uint32_t differing = ok ? bits & (set ? ~value : value) : 0;
        port->power_bits |= differing;
        if (differing &&
            !try_access(port, TI_DPREC0, (Transfer){ .value = value ^ differing }, &ok, error))
            return false;
    }
    return true;
}

/* In STOP and STANDBY an MSPM0 would power its AHB-AP off. */
static bool set_power_bits(DebugPort *port, GError **error)
{
    return change_power_bits(port, DPREC0_FORCEACTIVE | DPREC0_INHIBITSLEEP, true, error);
}

static bool keep_mspm0_powered(DebugPort *port, GError **error)
{
    uint32_t config_idr, power_idr = 0;
    if (!ap_read(port, TI_CONFIG_AP + AP_IDR, &config_idr, error) ||
        (config_idr == TI_CONFIG_IDR && !ap_read(port, TI_POWER_AP + AP_IDR, &power_idr, error)))
        return false;
    if (power_idr != TI_POWER_IDR)
        return true;
    port->after_recovery = set_power_bits;
    return set_power_bits(port, error);
}

/* Writes a register and waits for another to show success. The reset may cut off any answer. */
static bool ask_mailbox(DebugPort *port, uint32_t request, uint32_t value, uint32_t reply,
                        GError **error)
{
    bool ok;
    if (!try_access(port, request, (Transfer){ .value = value }, &ok, error))
        return false;
    for (double deadline = clock_now() + MAILBOX_TIMEOUT; clock_now() < deadline;) {
        uint32_t status = 0;
        g_usleep(POLL_INTERVAL_US);
        if (!try_access(port, reply, (Transfer){ TRANSFER_READ, .into = &status }, &ok, error))
            return false;
        if (ok && !(status & MAILBOX_STATUS))
            return true;
    }
    return fail(error, FAILURE_TARGET,
                "the chip's boot ROM does not open debug access through its mailbox\n"
                "hint: its life cycle may call for debug authentication, with NXP's tools");
}

/* 0 if there is none, or if the core's port is enabled and so needs none. */
static bool find_mailbox(DebugPort *port, uint32_t *mailbox, GError **error)
{
    uint32_t idr, csw = CSW_DEVICE_ENABLED;
    if (!ap_read(port, AP_IDR, &idr, error) ||
        (ap_is_ahb(idr) && !ap_read(port, AP_CSW, &csw, error)))
        return false;
    *mailbox = csw & CSW_DEVICE_ENABLED ? 0 : MAILBOX_LAST_AP;
    for (; *mailbox; *mailbox -= AP_NUMBER(1)) {
        if (!ap_read(port, *mailbox + AP_IDR, &idr, error))
            return false;
        if (idr == MAILBOX_IDR)
            break;
    }
    return true;
}

/* Only the boot ROM serves the mailbox, so the chip must be reset into it. */
static bool open_mcx(DebugPort *port, bool may_reset, GError **error)
{
    uint32_t mailbox;
    if (!find_mailbox(port, &mailbox, error))
        return false;
    if (!mailbox)
        return true;
    if (!may_reset)
        return fail(error, FAILURE_TARGET,
                    "this NXP chip has debug access off, and opening it through the debug mailbox "
                    "restarts the firmware\nhint: add --reset to do that");
    return ask_mailbox(port, mailbox + MAILBOX_CSW, MAILBOX_RESYNCH_AND_RESET,
                       mailbox + MAILBOX_CSW, error) &&
           ask_mailbox(port, mailbox + MAILBOX_REQUEST, MAILBOX_START_DEBUG_SESSION,
                       mailbox + MAILBOX_RETURN, error);
}

bool vendor_ports_open(DebugPort *port, bool may_reset, GError **error)
{
    return port->targetsel || debug_port_is_adiv6(port) ||
           (keep_mspm0_powered(port, error) && open_mcx(port, may_reset, error));
}

void vendor_ports_close(DebugPort *port)
{
    port->after_recovery = NULL;
    if (port->power_bits)
        change_power_bits(port, port->power_bits, false, NULL);
}
