#include "chip/vendor_port.h"

enum { DPREC0 = 0x0, INHIBITSLEEP = 1 << 20, FORCEACTIVE = 1 << 3 };
enum { MAILBOX_CSW = 0x0, MAILBOX_REQUEST = 0x4, MAILBOX_RETURN = 0x8 };
enum { RESYNCH_REQ = 1 << 0, CHIP_RESET_REQ = 1 << 5, START_DEBUG_SESSION = 7 };

uint32_t vendor_port_read(AccessPort *port, uint32_t offset)
{
    if (port->model->kind == PORT_POWER && offset == DPREC0)
        return *chip_vendor_value(port->chip, POWER_REGISTER);
    /* The boot ROM is ready by the second poll. */
    if (offset == MAILBOX_CSW && port->mailbox == MAILBOX_BOOTING) {
        port->mailbox = MAILBOX_LISTENING;
        return RESYNCH_REQ;
    }
    bool has_no_answer = port->model->kind == PORT_MAILBOX && port->mailbox != MAILBOX_ANSWERED;
    return offset == MAILBOX_RETURN && has_no_answer;
}

static bool write_power(AccessPort *port, uint32_t offset, uint32_t value)
{
    uint32_t *stored = chip_vendor_value(port->chip, POWER_REGISTER);
    if (offset != DPREC0 || (value ^ *stored) & ~(INHIBITSLEEP | FORCEACTIVE))
        return false;
    *stored = value;
    return true;
}

static bool write_mailbox(AccessPort *port, uint32_t offset, uint32_t value)
{
    if (offset == MAILBOX_CSW && value == (RESYNCH_REQ | CHIP_RESET_REQ)) {
        port->mailbox = MAILBOX_BOOTING;
        chip_reset(port->chip);
        return true;
    }
    if (offset != MAILBOX_REQUEST || value != START_DEBUG_SESSION ||
        port->mailbox != MAILBOX_LISTENING)
        return false;
    port->mailbox = MAILBOX_ANSWERED;
    port->chip->options.locked = false;
    return true;
}

void vendor_port_write(AccessPort *port, uint32_t offset, uint32_t value)
{
    PortKind kind = port->model->kind;
    if (!(kind == PORT_POWER && write_power(port, offset, value)) &&
        !(kind == PORT_MAILBOX && write_mailbox(port, offset, value)))
        record_violation(port->chip->record, "a write to the port that resets or erases the chip");
}
