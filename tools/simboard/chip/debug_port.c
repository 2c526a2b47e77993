#include "chip/debug_port.h"

#include "chip/coresight.h"

enum {
    ORUNDETECT = 1 << 0,
    STICKYORUN = 1 << 1,
    STICKYERR = 1 << 5,
    WDATAERR = 1 << 7,
    STICKY_FLAGS = STICKYORUN | STICKYERR | WDATAERR,
    CDBGPWRUPREQ = 1 << 28,
    POWER_REQUESTS = CDBGPWRUPREQ | 1 << 30,
};

enum { DAPABORT = 1 << 0, STKERRCLR = 1 << 2, WDERRCLR = 1 << 3, ORUNERRCLR = 1 << 4 };
enum { SELECT_DP_BANK = 0xF, POWER_UP_TRANSFERS = 2 };

/* ADIv6: the root table is at 0, and a port takes two pages with its registers near their ends. */
enum {
    V6_ADDRESS_BITS = 20,
    V6_PORT_SIZE = 0x2000,
    V6_REGISTERS = 0xD00,
    V6_REGISTERS_SIZE = 0x100
};
enum { DEVARCH_ROM_TABLE = 0x47700AF7, DEVARCH_MEM_AP = 0x47700A17 };

DebugPort debug_port_at_power_on(Chip *chip, unsigned instance)
{
    /* Only SELECT's DP bank has a reset value. */
    DebugPort port = { chip, instance, .select = 0x5A05A050 };
    for (const PortModel *model = chip->model->ports;
         model < chip->model->ports + MAX_ACCESS_PORTS && model->kind != PORT_ABSENT; model++) {
        if (!chip->model->port_per_core || model->core == instance)
            port.ports[port.port_count++] = access_port_at_power_on(chip, model);
    }
    return port;
}

unsigned debug_port_version(const DebugPort *port)
{
    return port->chip->model->dpidr >> 12 & 0xF;
}

uint32_t debug_port_targetsel(const DebugPort *port)
{
    return port->instance << 28 | (port->chip->model->targetid & 0x0FFFFFFF);
}

static AccessPort *port_at(DebugPort *port, uint32_t position)
{
    for (unsigned i = 0; i < port->port_count; i++) {
        if (port->ports[i].model->position == position)
            return &port->ports[i];
    }
    return NULL;
}

static bool access_register(AccessPort *port, uint32_t offset, bool read, uint32_t *data)
{
    return read ? access_port_read(port, offset, data) : access_port_write(port, offset, *data);
}

/* A port that is not there reads as zero and ignores writes. */
static bool access_v5(DebugPort *port, uint32_t address, bool read, uint32_t *data)
{
    AccessPort *addressed = port_at(port, address >> 24);
    return !addressed || access_register(addressed, address & 0xFF, read, data);
}

static uint32_t read_root_table(const DebugPort *port, uint32_t offset)
{
    if (offset / 4 < port->port_count)
        return coresight_entry(port->ports[offset / 4].model->position);
    return coresight_id((Component){ CLASS_CORESIGHT, DESIGNER_ARM, 0x7D5, DEVARCH_ROM_TABLE },
                        offset);
}

static bool access_v6(DebugPort *port, uint32_t address, bool read, uint32_t *data)
{
    address %= 1 << V6_ADDRESS_BITS;
    uint32_t offset = address % COMPONENT_SIZE;
    if (address < COMPONENT_SIZE) {
        *data = read_root_table(port, offset);
        return true;
    }
    AccessPort *addressed = port_at(port, address - address % V6_PORT_SIZE);
    if (!addressed)
        return false;
    bool is_control = addressed->model->kind == PORT_CONTROL;
    if (offset - V6_REGISTERS < V6_REGISTERS_SIZE || (is_control && !read))
        return access_register(addressed, offset % V6_REGISTERS_SIZE, read, data);
    Component self = { CLASS_CORESIGHT, DESIGNER_ARM, 0x9E3, is_control ? 0 : DEVARCH_MEM_AP };
    *data = coresight_id(self, offset);
    return true;
}

static bool is_powered(const DebugPort *port)
{
    return port->ctrl_stat & CDBGPWRUPREQ && !port->transfers_until_powered;
}

/* Returns what a read found. */
static uint32_t access_selected(DebugPort *port, uint32_t address, bool read, uint32_t data)
{
    bool possible = is_powered(port) && !port->next_access_fails;
    port->next_access_fails = false;
    if (!possible ||
        !(debug_port_version(port) < 3 ? access_v5 : access_v6)(port, address, read, &data))
        port->ctrl_stat |= STICKYERR;
    return data;
}

static bool is_busy(const DebugPort *port)
{
    return port->stalled || port->busy_transfers || port->chip->stalling;
}

void debug_port_idle(DebugPort *port)
{
    if (port->write_buffer.full && !is_busy(port)) {
        port->write_buffer.full = false;
        access_selected(port, port->write_buffer.address, false, port->write_buffer.value);
    }
}

bool debug_port_detects_overruns(const DebugPort *port)
{
    return port->ctrl_stat & ORUNDETECT;
}

void debug_port_line_reset(DebugPort *port)
{
    if (debug_port_detects_overruns(port))
        port->ctrl_stat |= STICKYORUN;
    if (debug_port_version(port) == 3)
        port->select &= ~SELECT_DP_BANK;
}

static unsigned bank_of(const DebugPort *port)
{
    return port->select & (debug_port_version(port) < 2 ? 1 : SELECT_DP_BANK);
}

static uint32_t read_identity(const DebugPort *port)
{
    enum { DPIDR1 = 1, BASEPTR0, BASEPTR_VALID = 1 };
    unsigned bank = debug_port_version(port) == 3 ? bank_of(port) : 0;
    if (bank == 0)
        return port->chip->model->dpidr;
    return bank == DPIDR1 ? V6_ADDRESS_BITS : bank == BASEPTR0 ? BASEPTR_VALID : 0;
}

static uint32_t read_status(const DebugPort *port)
{
    enum { CTRL_STAT, DLCR, TARGETID, DLPIDR };
    uint32_t acknowledged = port->transfers_until_powered ? 0 : port->ctrl_stat & POWER_REQUESTS;
    switch (bank_of(port)) {
    case CTRL_STAT:
        return port->ctrl_stat | acknowledged << 1;
    case DLCR:
        return 0x40;
    case TARGETID:
        return port->chip->model->targetid;
    case DLPIDR:
        return port->instance << 28 | 1;
    default:
        return 0;
    }
}

static void write_abort(DebugPort *port, uint32_t value)
{
    if (value & DAPABORT) {
        port->chip->record->hasty_aborts += port->busy_transfers && !port->stalled;
        port->stalled = port->write_buffer.full = false;
        port->busy_transfers = 0;
        port->chip->stalling = NULL;
    }
    port->ctrl_stat &= ~((value & STKERRCLR ? STICKYERR : 0) | (value & WDERRCLR ? WDATAERR : 0) |
                         (value & ORUNERRCLR ? STICKYORUN : 0));
}

static void write_control(DebugPort *port, uint32_t value)
{
    if (value & ~port->ctrl_stat & POWER_REQUESTS)
        port->transfers_until_powered = POWER_UP_TRANSFERS;
    port->ctrl_stat = (port->ctrl_stat & STICKY_FLAGS) | (value & (POWER_REQUESTS | ORUNDETECT));
}

static void perform_ap(DebugPort *port, unsigned request, uint32_t *data)
{
    uint32_t address = (port->select & ~SELECT_DP_BANK) | (request & REQUEST_ADDRESS);
    if (request & REQUEST_READ) {
        *data = port->resend = port->rdbuff;
        port->rdbuff = access_selected(port, address, true, 0);
    } else {
        port->write_buffer.full = true;
        port->write_buffer.address = address;
        port->write_buffer.value = *data;
    }
}

static void perform_dp(DebugPort *port, unsigned request, uint32_t *data)
{
    if (request == READ_DPIDR)
        *data = read_identity(port);
    else if (request == READ_CTRL_STAT)
        *data = read_status(port);
    else if (request == READ_RESEND)
        *data = port->resend;
    else if (request == READ_RDBUFF)
        *data = port->resend = port->rdbuff;
    else if (request == WRITE_ABORT)
        write_abort(port, *data);
    else if (request == WRITE_CTRL_STAT && bank_of(port) == 0)
        write_control(port, *data);
    else if (request == WRITE_SELECT)
        port->select = *data;
}

static Ack acknowledge(DebugPort *port, unsigned request)
{
    if (port->transfers_until_powered)
        port->transfers_until_powered--;
    /* These three cannot be made to wait, so a write that is still buffered is lost. */
    if (request == READ_DPIDR || request == READ_CTRL_STAT || request == WRITE_ABORT) {
        port->ctrl_stat |= port->write_buffer.full ? WDATAERR : 0;
        port->write_buffer.full = false;
        return ACK_OK;
    }
    debug_port_idle(port);
    Ack ack = port->ctrl_stat & STICKY_FLAGS ? ACK_FAULT : is_busy(port) ? ACK_WAIT : ACK_OK;
    if (port->busy_transfers)
        port->busy_transfers--;
    if (ack != ACK_OK && debug_port_detects_overruns(port))
        port->ctrl_stat |= STICKYORUN;
    return ack;
}

Ack debug_port_transfer(DebugPort *port, unsigned request, uint32_t *data)
{
    Ack ack = acknowledge(port, request);
    if (ack == ACK_OK)
        (request & REQUEST_AP ? perform_ap : perform_dp)(port, request, data);
    return ack;
}

Ack debug_port_garbled_write(DebugPort *port, unsigned request)
{
    Ack ack = acknowledge(port, request);
    if (ack == ACK_OK)
        port->ctrl_stat |= WDATAERR;
    return ack;
}
