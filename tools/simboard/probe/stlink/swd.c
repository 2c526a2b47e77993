/* What the firmware does on the wire. No source says, so it is the plainest that works. */
#include "probe/stlink/stlink.h"

enum { CSW = 0x00, TAR = 0x04, DRW = 0x0C, IDR = 0xFC };
enum { CSW_INCREMENT = 0x10, CSW_OF_FIRMWARE = 0x23000000, TAR_WRAP = 1024 };
enum { DAPABORT = 1 };
enum { ORUNDETECT = 1, CLEAR_ERRORS = 0x1E, POWER_REQUESTS = 0x50000000, DP_BANK = 0xF };
enum { WAIT_RETRIES = 100, POWER_POLLS = 10 };

static Status transfer(Stlink *probe, unsigned request, uint32_t *data)
{
    Ack ack = probe->base.wired ? ACK_WAIT : ACK_NONE;
    for (unsigned i = 0; ack == ACK_WAIT && i <= WAIT_RETRIES; i++)
        ack = board_transfer(probe->base.board, probe->base.khz, request, data);
    probe->waits_in_a_row = ack == ACK_WAIT ? probe->waits_in_a_row + 1 : 0;
    if (ack == ACK_OK)
        return STATUS_OK;
    probe->select_is_known = false;
    unsigned cause = ack == ACK_WAIT ? 0 : ack == ACK_FAULT ? 1 : ack == ACK_NONE ? 2 : 3;
    return (request & REQUEST_AP ? STATUS_AP_WAIT : STATUS_DP_WAIT) + cause;
}

/* Each of these does nothing once `status` is bad. */
static void write_then(Stlink *probe, Status *status, unsigned request, uint32_t value)
{
    if (*status == STATUS_OK)
        *status = transfer(probe, request, &value);
}

static uint32_t read_then(Stlink *probe, Status *status, unsigned request)
{
    uint32_t value = 0;
    if (*status == STATUS_OK)
        *status = transfer(probe, request | REQUEST_READ, &value);
    return *status == STATUS_OK ? value : 0;
}

static void select_then(Stlink *probe, Status *status, uint32_t select)
{
    if (!probe->select_is_known || probe->select != select)
        write_then(probe, status, WRITE_SELECT, select);
    probe->select = select;
    probe->select_is_known = *status == STATUS_OK;
}

static void clock_bits(Stlink *probe, uint64_t bits, unsigned count)
{
    for (unsigned i = 0; i < count && probe->base.wired; i++)
        wire_clock(&probe->base.board->wire, bits >> i & 1);
}

Status stlink_enter_swd(Stlink *probe)
{
    enum { RESET_BITS = 56, JTAG_TO_SWD = 0xE79E };
    clock_bits(probe, UINT64_MAX, RESET_BITS);
    clock_bits(probe, JTAG_TO_SWD, 16);
    clock_bits(probe, UINT64_MAX, RESET_BITS);
    clock_bits(probe, 0, 8);
    Status status = STATUS_OK;
    probe->select_is_known = false;
    read_then(probe, &status, READ_DPIDR);
    if (status != STATUS_OK)
        return STATUS_NO_IDCODE;
    write_then(probe, &status, WRITE_ABORT, CLEAR_ERRORS);
    if (status == STATUS_OK && !probe->model->contrary)
        status = stlink_power_up(probe);
    probe->waits_in_a_row = 0; /* An earlier client's access is past waiting for. */
    return status;
}

Status stlink_power_up(Stlink *probe)
{
    Status status = STATUS_OK;
    select_then(probe, &status, 0);
    write_then(probe, &status, WRITE_CTRL_STAT, POWER_REQUESTS);
    for (int i = 0; i < POWER_POLLS; i++)
        if (read_then(probe, &status, READ_CTRL_STAT) >> 31)
            break;
    return status;
}

Status stlink_check_port(Stlink *probe, unsigned port)
{
    if (port >= (stlink_is_from(probe, 28, 0) ? MAX_PORTS : 1))
        return STATUS_BAD_AP;
    /* stlink-tools never opens the first. */
    if (port == 0 || probe->is_open[port])
        return STATUS_OK;
    stlink_violation(probe, "access port %u is not open", port);
    return STATUS_BAD_AP;
}

static Status access_debug_port(Stlink *probe, unsigned offset, bool read, uint32_t *value)
{
    Status status = STATUS_OK;
    unsigned bank = offset >> 4, request = offset & REQUEST_ADDRESS;
    if (bank && !stlink_is_from(probe, 32, 2))
        stlink_violation(probe, "a banked DP register, which this firmware cannot reach");
    if (!read && ((request == WRITE_CTRL_STAT && !bank && *value & ORUNDETECT) ||
                  (request == WRITE_SELECT && *value & DP_BANK)))
        stlink_violation(probe, "ORUNDETECT or DPBANKSEL set, which upsets the firmware");
    if (!read && request == WRITE_ABORT && *value & DAPABORT && probe->waits_in_a_row == 1)
        stlink_violation(probe, "an access aborted at its first WAIT, which other hosts retry");
    if (bank || (request == WRITE_CTRL_STAT && probe->select & DP_BANK))
        select_then(probe, &status, bank);
    if (read)
        *value = read_then(probe, &status, request);
    else if (request == WRITE_SELECT)
        select_then(probe, &status, *value);
    else
        write_then(probe, &status, request, *value);
    return status;
}

Status stlink_access_register(Stlink *probe, unsigned port, unsigned offset, bool read,
                              uint32_t *value)
{
    if (port == DEBUG_PORT)
        return access_debug_port(probe, offset, read, value);
    bool identifies = read && offset == IDR && port < MAX_PORTS && stlink_is_from(probe, 28, 0);
    Status status = identifies ? STATUS_OK : stlink_check_port(probe, port);
    if (status != STATUS_OK)
        return status;
    unsigned request = REQUEST_AP | (offset & REQUEST_ADDRESS);
    select_then(probe, &status, port << 24 | (offset & 0xF0));
    if (read) {
        read_then(probe, &status, request);
        *value = read_then(probe, &status, READ_RDBUFF);
        return status;
    }
    write_then(probe, &status, request, *value);
    if (offset == CSW)
        probe->csw[port] = *value;
    return status;
}

static void set_csw(Stlink *probe, Status *status, Block block)
{
    uint32_t csw = (block.csw ? block.csw : CSW_OF_FIRMWARE) | block.unit / 2 |
                   (block.repeats ? 0 : CSW_INCREMENT);
    select_then(probe, status, block.port << 24);
    if (csw != probe->csw[block.port])
        write_then(probe, status, REQUEST_AP | CSW, csw);
    if (*status == STATUS_OK)
        probe->csw[block.port] = csw;
}

/* With one write of TAR. */
static void access_run(Stlink *probe, Status *status, Block block, uint8_t *bytes)
{
    write_then(probe, status, REQUEST_AP | TAR, block.address);
    if (block.read)
        read_then(probe, status, REQUEST_AP | DRW);
    for (size_t done = 0; done < block.size && *status == STATUS_OK; done += block.unit) {
        probe->last_address = block.address + (block.repeats ? 0 : done);
        unsigned shift = probe->last_address % 4 * 8;
        if (!block.read) {
            write_then(probe, status, REQUEST_AP | DRW,
                       stlink_field(bytes + done, block.unit) << shift);
            continue;
        }
        bool is_last = done + block.unit == block.size;
        uint32_t word = read_then(probe, status, is_last ? READ_RDBUFF : REQUEST_AP | DRW);
        for (unsigned i = 0; i < block.unit; i++)
            bytes[done + i] = word >> shift >> 8 * i;
    }
    if (!block.read)
        read_then(probe, status, READ_RDBUFF);
}

Status stlink_access_block(Stlink *probe, Block block, uint8_t *bytes)
{
    Status status = stlink_check_port(probe, block.port);
    if (status != STATUS_OK)
        return status;
    set_csw(probe, &status, block);
    for (size_t done = 0; done < block.size;) {
        Block run = block;
        run.address += done;
        run.size -= done;
        if (!block.repeats && !probe->model->contrary)
            run.size = MIN(run.size, TAR_WRAP - run.address % TAR_WRAP);
        access_run(probe, &status, run, bytes + done);
        done += run.size;
    }
    /* So that CSW is written again. */
    probe->csw[block.port] |= status == STATUS_OK ? 0 : 0xFF;
    if (status != STATUS_OK && probe->model->contrary)
        transfer(probe, WRITE_ABORT, &(uint32_t){ CLEAR_ERRORS });
    /* pyOCD has met this in older firmware. */
    bool is_fault = status == STATUS_AP_FAULT || status == STATUS_DP_FAULT;
    return is_fault && !stlink_is_from(probe, 28, 0) ? STATUS_UNKNOWN_ERROR : status;
}

Status stlink_access_word(Stlink *probe, unsigned port, uint32_t csw, uint32_t address, bool read,
                          uint32_t *value)
{
    uint8_t bytes[] = { *value, *value >> 8, *value >> 16, *value >> 24 };
    Status status =
        stlink_access_block(probe, (Block){ port, csw, address, 4, 4, read, false }, bytes);
    *value = stlink_field(bytes, 4);
    return status;
}
