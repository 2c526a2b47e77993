#include "probe/cmsis_dap/commands.h"

#include <string.h>

#include "probe/cmsis_dap/transfer.h"

enum {
    DAP_INFO = 0x00,
    DAP_HOST_STATUS,
    DAP_CONNECT,
    DAP_DISCONNECT,
    DAP_TRANSFER_CONFIGURE,
    DAP_TRANSFER,
    DAP_TRANSFER_BLOCK,
    DAP_TRANSFER_ABORT,
    DAP_WRITE_ABORT,
    DAP_DELAY,
    DAP_RESET_TARGET,
    DAP_SWJ_PINS = 0x10,
    DAP_SWJ_CLOCK,
    DAP_SWJ_SEQUENCE,
    DAP_SWD_CONFIGURE,
    DAP_SWD_SEQUENCE = 0x1D,
    DAP_QUEUE_COMMANDS = 0x7E,
    DAP_EXECUTE_COMMANDS,
    DAP_INVALID = 0xFF,
};

enum { STATUS_OK = 0x00, STATUS_ERROR = 0xFF };

enum {
    INFO_PRODUCT = 0x02,
    INFO_SERIAL,
    INFO_PROTOCOL,
    INFO_CAPABILITIES = 0xF0,
    INFO_TIMESTAMP_HZ,
    INFO_PACKET_COUNT = 0xFE,
    INFO_PACKET_SIZE,
};

static void put_string(Exchange *exchange, const char *text)
{
    size_t size = strlen(text) + 1;
    exchange_put(exchange, size, 1);
    for (size_t i = 0; i < size; i++)
        exchange_put(exchange, text[i], 1);
}

static void put_number(Exchange *exchange, uint32_t value, unsigned size)
{
    exchange_put(exchange, size, 1);
    exchange_put(exchange, value, size);
}

static void info(Exchange *exchange)
{
    enum { HAS_TIMESTAMPS = 0x20 };
    const DapModel *model = exchange->probe->model;
    unsigned id = exchange_take(exchange, 1);
    if (id == INFO_PRODUCT)
        put_string(exchange, model->product);
    else if (id == INFO_SERIAL)
        put_string(exchange, exchange->probe->base.serial);
    else if (id == INFO_PROTOCOL)
        put_string(exchange, model->lacks_swd_sequence ? "1.10" : "2.0.0");
    else if (id == INFO_CAPABILITIES)
        put_number(exchange, model->capabilities, 1);
    else if (id == INFO_TIMESTAMP_HZ && model->capabilities & HAS_TIMESTAMPS)
        put_number(exchange, G_USEC_PER_SEC, 4);
    else if (id == INFO_PACKET_COUNT)
        put_number(exchange, model->packet_count, 1);
    else if (id == INFO_PACKET_SIZE)
        put_number(exchange, model->packet_size, 2);
    else
        put_number(exchange, 0, 0);
}

/* HostStatus and Delay. */
static void ignore_two_bytes(Exchange *exchange)
{
    exchange_take(exchange, 2);
    exchange_put(exchange, STATUS_OK, 1);
}

static void connect_pins(Exchange *exchange)
{
    enum { PORT_SWD = 1 };
    exchange->probe->connected = exchange_take(exchange, 1) <= PORT_SWD;
    exchange_put(exchange, exchange->probe->connected ? PORT_SWD : 0, 1);
}

static void disconnect_pins(Exchange *exchange)
{
    exchange->probe->connected = false;
    exchange_put(exchange, STATUS_OK, 1);
}

static void configure_transfers(Exchange *exchange)
{
    exchange_take(exchange, 1);
    exchange->probe->wait_retries = exchange_take(exchange, 2);
    exchange->probe->match_retries = exchange_take(exchange, 2);
    exchange_put(exchange, STATUS_OK, 1);
}

static void write_abort(Exchange *exchange)
{
    exchange_take(exchange, 1);
    uint32_t value = exchange_take(exchange, 4);
    transfer_once(exchange->probe, WRITE_ABORT, &value);
    exchange_put(exchange, exchange->probe->connected ? STATUS_OK : STATUS_ERROR, 1);
}

/* There is no reset pin, and no device-specific sequence. */
static void reset_target(Exchange *exchange)
{
    exchange_put(exchange, STATUS_OK, 1);
    exchange_put(exchange, 0, 1);
}

static void set_pins(Exchange *exchange)
{
    enum { CLOCK_DATA_AND_RESET_HIGH = 0x83 };
    exchange_take(exchange, 2);
    exchange_take(exchange, 4);
    exchange_put(exchange, CLOCK_DATA_AND_RESET_HIGH, 1);
}

static void set_clock(Exchange *exchange)
{
    uint32_t hertz = exchange_take(exchange, 4);
    if (hertz)
        exchange->probe->base.khz = hertz / 1000;
    exchange_put(exchange, hertz ? STATUS_OK : STATUS_ERROR, 1);
}

/* The line is pulled up while the probe only listens. */
static void clock_bits(Exchange *exchange, unsigned count, bool listening)
{
    Dap *probe = exchange->probe;
    for (unsigned done = 0; done < count; done += 8) {
        uint8_t byte = listening ? 0xFF : exchange_take(exchange, 1);
        unsigned bits = MIN(8, count - done);
        for (unsigned i = 0; i < bits && probe->connected && probe->base.wired; i++)
            wire_clock(&probe->base.board->wire, byte >> i & 1);
        if (listening)
            exchange_put(exchange, byte >> (8 - bits), 1);
    }
}

static void swj_sequence(Exchange *exchange)
{
    unsigned count = exchange_take(exchange, 1);
    clock_bits(exchange, count ? count : 256, false);
    exchange_put(exchange, STATUS_OK, 1);
}

static void swd_sequence(Exchange *exchange)
{
    enum { CLOCKS = 0x3F, INPUT = 0x80 };
    exchange_put(exchange, STATUS_OK, 1);
    for (unsigned items = exchange_take(exchange, 1); items > 0; items--) {
        unsigned item = exchange_take(exchange, 1);
        clock_bits(exchange, item & CLOCKS ? item & CLOCKS : 64, item & INPUT);
    }
}

static void configure_swd(Exchange *exchange)
{
    if (exchange_take(exchange, 1) != 0)
        record_violation(exchange->probe->base.board->record, "a turnaround or data phase that the "
                                                              "debug port does not expect");
    exchange_put(exchange, STATUS_OK, 1);
}

static void execute_several(Exchange *exchange)
{
    unsigned count = exchange_take(exchange, 1);
    exchange_put(exchange, count, 1);
    for (; count > 0 && exchange->taken <= exchange->request_size; count--) {
        if (exchange->transfer_failed && exchange->probe->model->loses_place_after_failure)
            record_violation(exchange->probe->base.board->record,
                             "a command after a failed Transfer, which this firmware misreads");
        commands_execute(exchange);
    }
}

static bool is_lacking(const DapModel *model, unsigned id)
{
    return (id == DAP_EXECUTE_COMMANDS && model->lacks_execute) ||
           (id == DAP_SWD_SEQUENCE && model->lacks_swd_sequence);
}

void commands_execute(Exchange *exchange)
{
    static void (*const handlers[256])(Exchange *) = {
        [DAP_INFO] = info,
        [DAP_HOST_STATUS] = ignore_two_bytes,
        [DAP_CONNECT] = connect_pins,
        [DAP_DISCONNECT] = disconnect_pins,
        [DAP_TRANSFER_CONFIGURE] = configure_transfers,
        [DAP_TRANSFER] = transfer_items,
        [DAP_TRANSFER_BLOCK] = transfer_block,
        [DAP_WRITE_ABORT] = write_abort,
        [DAP_DELAY] = ignore_two_bytes,
        [DAP_RESET_TARGET] = reset_target,
        [DAP_SWJ_PINS] = set_pins,
        [DAP_SWJ_CLOCK] = set_clock,
        [DAP_SWJ_SEQUENCE] = swj_sequence,
        [DAP_SWD_CONFIGURE] = configure_swd,
        [DAP_SWD_SEQUENCE] = swd_sequence,
        [DAP_EXECUTE_COMMANDS] = execute_several,
    };
    Dap *probe = exchange->probe;
    unsigned id = exchange_take(exchange, 1);
    if (id == DAP_TRANSFER_ABORT || (id == DAP_QUEUE_COMMANDS && probe->model->hangs_on_queue))
        record_violation(probe->base.board->record, "command 0x%02x, which real probes mishandle",
                         id);
    bool known = handlers[id] && !is_lacking(probe->model, id);
    exchange_put(exchange, known ? id : DAP_INVALID, 1);
    if (known)
        handlers[id](exchange);
    wire_idle(&probe->base.board->wire);
}
