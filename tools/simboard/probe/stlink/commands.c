/* The table of commands, and the small ones. */
#include <string.h>

#include "chip/bus.h"
#include "probe/stlink/stlink.h"

enum { DEBUG = 0xF2, NEVER = UINT8_MAX };

static const unsigned v3_clocks[] = { 24000, 8000, 3300, 1000, 200, 50, 5 };

static uint32_t field(const Stlink *probe, unsigned offset, unsigned size)
{
    return stlink_field(probe->command + offset, size);
}

static void put_result(Stlink *probe, Status status, uint32_t value)
{
    stlink_put(probe->reply, status, 4);
    stlink_put(probe->reply, value, 4);
}

static void succeed(Stlink *probe)
{
    put_result(probe, STATUS_OK, 0);
}

static void put_ids(Stlink *probe)
{
    stlink_put(probe->reply, probe->base.usb.vendor_id, 2);
    stlink_put(probe->reply, probe->base.usb.product_id, 2);
}

static void version(Stlink *probe)
{
    const StlinkModel *model = probe->model;
    unsigned firmware = model->hardware == 2 ? model->jtag << 6 | model->other : 0;
    stlink_put(probe->reply, GUINT16_SWAP_LE_BE(model->hardware << 12 | firmware), 2);
    put_ids(probe);
}

static void long_version(Stlink *probe)
{
    const uint8_t versions[8] = { probe->model->hardware, 0, probe->model->jtag,
                                  probe->model->other };
    g_byte_array_append(probe->reply, versions, sizeof versions);
    put_ids(probe);
}

static void mode(Stlink *probe)
{
    stlink_put(probe->reply, probe->mode, 1);
}

static void voltage(Stlink *probe)
{
    if (probe->mode == MODE_LOADER)
        stlink_violation(probe, "the voltage asked of the loader");
    stlink_put(probe->reply, 1500, 4);
    stlink_put(probe->reply, probe->base.wired && !probe->base.board->disconnected ? 2063 : 3, 4);
}

static void leave_loader(Stlink *probe)
{
    if (probe->mode == MODE_LOADER)
        probe->mode = MODE_IDLE;
}

static void leave_debug(Stlink *probe)
{
    if (probe->mode == MODE_DEBUG)
        probe->mode = MODE_IDLE;
    memset(probe->is_open, 0, sizeof probe->is_open);
    probe->implied_port = 0;
}

static void enter_debug(Stlink *probe)
{
    enum { SWD = 0xA3 };
    if (probe->mode == MODE_LOADER || probe->command[2] != SWD) {
        stlink_violation(probe, "debug mode entered from the loader, or not for SWD");
        return;
    }
    probe->mode = MODE_DEBUG;
    memset(probe->csw, 0, sizeof probe->csw);
    put_result(probe, stlink_enter_swd(probe), 0);
}

static void set_divisor(Stlink *probe)
{
    static const unsigned clocks[][2] = { { 0, 4000 }, { 1, 1800 }, { 2, 1200 }, { 3, 950 },
                                          { 7, 480 },  { 15, 240 }, { 31, 125 }, { 40, 100 },
                                          { 79, 50 },  { 158, 25 }, { 265, 15 }, { 798, 5 } };
    for (size_t i = 0; i < G_N_ELEMENTS(clocks); i++) {
        if (clocks[i][0] == field(probe, 2, 2)) {
            probe->base.khz = clocks[i][1];
            succeed(probe);
            return;
        }
    }
    put_result(probe, STATUS_BAD_CLOCK, 0);
}

static void list_clocks(Stlink *probe)
{
    put_result(probe, STATUS_OK, probe->base.khz);
    stlink_put(probe->reply, G_N_ELEMENTS(v3_clocks), 4);
    for (size_t i = 0; i < G_N_ELEMENTS(v3_clocks); i++)
        stlink_put(probe->reply, v3_clocks[i], 4);
}

static void set_clock(Stlink *probe)
{
    for (size_t i = 0; i < G_N_ELEMENTS(v3_clocks); i++) {
        if (v3_clocks[i] <= field(probe, 4, 4)) {
            probe->base.khz = v3_clocks[i];
            put_result(probe, STATUS_OK, v3_clocks[i]);
            return;
        }
    }
    put_result(probe, STATUS_BAD_CLOCK, 0);
}

static void open_or_close_port(Stlink *probe)
{
    unsigned port = probe->command[2];
    bool opens = probe->command[1] == 0x4B;
    Status status = port < MAX_PORTS ? STATUS_OK : STATUS_BAD_AP;
    if (status == STATUS_OK)
        probe->is_open[port] = opens;
    if (status == STATUS_OK && opens && probe->model->contrary) {
        probe->implied_port = port;
        status = stlink_power_up(probe);
    }
    put_result(probe, status, 0);
}

static void read_ids(Stlink *probe)
{
    uint32_t dpidr = 0;
    Status status = stlink_access_register(probe, DEBUG_PORT, 0, true, &dpidr);
    put_result(probe, status, dpidr);
}

static void access_port_register(Stlink *probe)
{
    uint32_t value = field(probe, 6, 4);
    Status status = stlink_access_register(probe, field(probe, 2, 2), field(probe, 4, 2),
                                           probe->command[1] == 0x45, &value);
    put_result(probe, status, value);
}

static void access_word(Stlink *probe)
{
    uint32_t value = field(probe, 6, 4);
    Status status = stlink_access_word(probe, probe->implied_port, 0, field(probe, 2, 4),
                                       probe->command[1] == 0x36, &value);
    put_result(probe, status, value);
}

static Status write_word(Stlink *probe, uint32_t address, uint32_t value)
{
    return stlink_access_word(probe, probe->implied_port, 0, address, false, &value);
}

static Status select_register(Stlink *probe, uint32_t selector)
{
    enum { REGISTER_READY = 1 << 16, MAX_POLLS = 100 };
    Status status = write_word(probe, DCRSR, selector);
    uint32_t dhcsr = 0;
    for (int i = 0; i < MAX_POLLS && status == STATUS_OK && !(dhcsr & REGISTER_READY); i++)
        status = stlink_access_word(probe, probe->implied_port, 0, DHCSR, true, &dhcsr);
    return status;
}

static Status fetch_register(Stlink *probe, unsigned selector, uint32_t *value)
{
    Status status = select_register(probe, selector);
    return status == STATUS_OK
               ? stlink_access_word(probe, probe->implied_port, 0, DCRDR, true, value)
               : status;
}

static void read_register(Stlink *probe)
{
    uint32_t value = 0;
    Status status = fetch_register(probe, probe->command[2], &value);
    put_result(probe, status, value);
}

static void write_register(Stlink *probe)
{
    enum { WRITE = 1 << 16 };
    Status status = write_word(probe, DCRDR, field(probe, 3, 4));
    put_result(probe,
               status == STATUS_OK ? select_register(probe, WRITE | probe->command[2]) : status, 0);
}

static void read_all_registers(Stlink *probe)
{
    uint32_t values[SELECT_PSP + 1] = { 0 };
    Status status = STATUS_OK;
    for (unsigned i = 0; i < G_N_ELEMENTS(values) && status == STATUS_OK; i++)
        status = fetch_register(probe, i, &values[i]);
    stlink_put(probe->reply, status, 4);
    for (unsigned i = 0; i < G_N_ELEMENTS(values); i++)
        stlink_put(probe->reply, values[i], 4);
}

static void reset_system(Stlink *probe)
{
    put_result(probe, write_word(probe, 0xE000ED0C, 0x05FA0004), 0);
}

static const Command commands[] = {
    { { 0xF1 }, 0, 0, version, .reply_size = 6 },
    { { 0xFB }, NEVER, 0, long_version, .reply_size = 12 },
    { { 0xF5 }, 0, 0, mode, .reply_size = 2 },
    { { 0xF7 }, 13, 0, voltage, .reply_size = 8 },
    { { 0xF3, 0x07 }, 0, 0, leave_loader, .reply_size = 0 },
    { { DEBUG, 0x21 }, 0, 0, leave_debug, .reply_size = 0 },
    { { DEBUG, 0x30 }, 0, 0, enter_debug, .reply_size = 2 },
    { { DEBUG, 0x3C }, 0, 0, succeed, .reply_size = 2 }, /* No reset pin is wired. */
    { { DEBUG, 0x43 }, 22, NEVER, set_divisor, .reply_size = 2 },
    { { DEBUG, 0x62 }, NEVER, 0, list_clocks, .reply_size = 52 },
    { { DEBUG, 0x61 }, NEVER, 0, set_clock, .reply_size = 8 },
    { { DEBUG, 0x31 }, 0, 0, read_ids, .reply_size = 12, .needs_swd = true },
    { { DEBUG, 0x32 }, 0, 0, reset_system, .reply_size = 2, .needs_swd = true },
    { { DEBUG, 0x4B }, 28, 0, open_or_close_port, .reply_size = 2, .needs_swd = true },
    { { DEBUG, 0x4C }, 28, 0, open_or_close_port, .reply_size = 2 },
    { { DEBUG, 0x45 }, 24, 0, access_port_register, .reply_size = 8, .needs_swd = true },
    { { DEBUG, 0x46 }, 24, 0, access_port_register, .reply_size = 2, .needs_swd = true },
    { { DEBUG, 0x36 }, 0, 0, access_word, .reply_size = 8, .needs_swd = true },
    { { DEBUG, 0x35 }, 0, 0, access_word, .reply_size = 2, .needs_swd = true },
    { { DEBUG, 0x33 }, 0, 0, read_register, .reply_size = 8, .needs_swd = true },
    { { DEBUG, 0x34 }, 0, 0, write_register, .reply_size = 2, .needs_swd = true },
    { { DEBUG, 0x3A }, 0, 0, read_all_registers, .reply_size = 88, .needs_swd = true },
    { { DEBUG, 0x07 }, 0, 0, stlink_read_block, .needs_swd = true, .bytes_in = stlink_block_size },
    { { DEBUG, 0x0C }, 0, 0, stlink_read_block, .needs_swd = true, .bytes_in = stlink_block_size },
    { { DEBUG, 0x47 }, 26, 0, stlink_read_block, .needs_swd = true, .bytes_in = stlink_block_size },
    { { DEBUG, 0x54 }, 32, 2, stlink_read_block, .needs_swd = true, .bytes_in = stlink_block_size },
    { { DEBUG, 0x08 },
      0,
      0,
      stlink_write_block,
      .needs_swd = true,
      .bytes_out = stlink_block_size },
    { { DEBUG, 0x0D },
      0,
      0,
      stlink_write_block,
      .needs_swd = true,
      .bytes_out = stlink_block_size },
    { { DEBUG, 0x48 },
      26,
      0,
      stlink_write_block,
      .needs_swd = true,
      .bytes_out = stlink_block_size },
    { { DEBUG, 0x50 },
      26,
      0,
      stlink_write_block,
      .needs_swd = true,
      .bytes_out = stlink_block_size },
    { { DEBUG, 0x3B }, 0, 0, stlink_block_status, .reply_size = 2, .needs_swd = true },
    { { DEBUG, 0x3E }, 15, 0, stlink_block_status, .reply_size = 12, .needs_swd = true },
    { { DEBUG, 0x51 },
      32,
      2,
      stlink_take_batch,
      .needs_swd = true,
      .bytes_out = stlink_batch_size },
    { { DEBUG, 0x52 },
      32,
      2,
      stlink_give_results,
      .needs_swd = true,
      .bytes_in = stlink_results_size },
};

const Command *stlink_find_command(const uint8_t *bytes)
{
    for (const Command *command = commands; command < commands + G_N_ELEMENTS(commands); command++)
        if (command->code[0] == bytes[0] && (!command->code[1] || command->code[1] == bytes[1]))
            return command;
    return NULL;
}
