/* The models, and the framing: a command, then data, a reply or nothing. */
#include "probe/stlink/stlink.h"

#include <string.h>

enum { ST_VENDOR = 0x0483, V2_DONGLE = 0x3748 };

static const StlinkModel models[] = {
    { "stlink-v2", "STM32 STLink", 0x374B, 2, 39, 27, .contrary = false },
    { "stlink-v2-j32", "STM32 STLink", V2_DONGLE, 2, 32, 7, .contrary = true },
    { "stlink-v2-j29", "STM32 STLink", 0x374B, 2, 29, 18, .contrary = true },
    { "stlink-v2-j24", "STM32 STLink", V2_DONGLE, 2, 24, 4, .contrary = false },
    { "stlink-v2-j17", "STM32 STLink", V2_DONGLE, 2, 17, 4, .contrary = false },
    { "stlink-v2-stm8", "STM32 STLink", 0x374B, 2, 26, 7, .contrary = false }, /* V2M26S7 */
    { "stlink-v3", "STLINK-V3", 0x374E, 3, 8, 3, .contrary = false },
    { "stlink-v3-j3", "STLINK-V3", 0x374F, 3, 3, 2, .contrary = true },
};

uint32_t stlink_field(const uint8_t *bytes, unsigned size)
{
    uint32_t value = 0;
    for (unsigned i = 0; i < size; i++)
        value |= (uint32_t)bytes[i] << 8 * i;
    return value;
}

void stlink_put(GByteArray *bytes, uint32_t value, unsigned size)
{
    for (unsigned i = 0; i < size; i++)
        g_byte_array_append(bytes, &(uint8_t){ value >> 8 * i }, 1);
}

static const char *name_at(size_t index)
{
    return index < G_N_ELEMENTS(models) ? models[index].name : NULL;
}

static Probe *create(size_t index)
{
    const StlinkModel *model = &models[index];
    bool is_dongle = model->product_id == V2_DONGLE;
    Stlink *probe = g_new(Stlink, 1);
    *probe = (Stlink){ .model = model,
                       .mode = is_dongle ? MODE_LOADER : MODE_IDLE,
                       .data = g_byte_array_new(),
                       .reply = g_byte_array_new(),
                       .last_status = STATUS_OK,
                       .batch = g_byte_array_new(),
                       .results = g_byte_array_new() };
    probe->base.khz = 1800;
    /* An old dongle's loader sends the 12 bytes of its serial number as they are. */
    probe->base.serial =
        g_strdup(model->jtag < 28 && is_dongle ? "W\xFFr\x06reWW" : "066DFF48555075518712");
    probe->base.usb = (UsbIdentity){
        .product = model->product,
        .interface = "ST-Link Debug",
        .vendor_id = ST_VENDOR,
        .product_id = model->product_id,
        .release = 0x0100,
        .high_speed = model->hardware == 3,
        .endpoint_out = is_dongle ? 0x02 : 0x01,
        .endpoint_in = 0x81,
        .endpoint_trace = is_dongle ? 0x83 : 0x82,
        .lists_in_first = true,
        .subclass = 0xFF,
    };
    return &probe->base;
}

static void send_reply(Stlink *probe)
{
    Board *board = probe->base.board;
    size_t size = probe->reply->len;
    Reply *reply =
        probe_reply(&probe->base, probe->reply->data, board->cut_next_reply ? size / 2 : size);
    if (board->cut_next_reply)
        reply->end = END_SHORT_PACKET;
    board->cut_next_reply = false;
}

static void execute(Stlink *probe)
{
    const Command *command = stlink_find_command(probe->command);
    size_t reply_size = command->bytes_in ? command->bytes_in(probe) : command->reply_size;
    size_t packet = probe_endpoint_size(&probe->base);
    g_byte_array_set_size(probe->reply, 0);
    probe_begin_message(&probe->base, packet + probe->data->len, reply_size);
    if (command->needs_swd && probe->mode != MODE_DEBUG)
        stlink_violation(probe, "command 0x%02x outside debug mode", probe->command[1]);
    else
        command->run(probe);
    board_end_packet(probe->base.board);
    while (probe->reply->len < reply_size)
        stlink_put(probe->reply, 0, 1);
    g_byte_array_set_size(probe->reply, reply_size);
    if (reply_size)
        send_reply(probe);
    probe->data_size = 0;
}

static bool take_command(Stlink *probe, const uint8_t *bytes, size_t size)
{
    const Command *command = size == COMMAND_SIZE ? stlink_find_command(bytes) : NULL;
    if (size != COMMAND_SIZE)
        stlink_violation(probe, "a command of %zu bytes", size);
    else if (!command || !stlink_is_from(probe, command->from_v2, command->from_v3))
        stlink_violation(probe, "command %02x %02x, which this firmware lacks", bytes[0], bytes[1]);
    if (!command)
        return false;
    if (probe->base.in_flight)
        stlink_violation(probe, "a command before the last reply was read");
    memcpy(probe->command, bytes, size);
    g_byte_array_set_size(probe->data, 0);
    probe->data_size = command->bytes_out ? command->bytes_out(probe) : 0;
    return true;
}

static void receive(Probe *base, const uint8_t *bytes, size_t size, G_GNUC_UNUSED bool ends_short)
{
    Stlink *probe = (Stlink *)base;
    if (probe->data_size == 0) {
        if (take_command(probe, bytes, size) && probe->data_size == 0)
            execute(probe);
    } else if (size == probe->data_size) {
        g_byte_array_append(probe->data, bytes, size);
        execute(probe);
    } else {
        stlink_violation(probe, "%zu bytes of data in place of %zu", size, probe->data_size);
        probe->data_size = 0;
    }
}

static void leave_stale_replies(Probe *base)
{
    /* The results of a batch. */
    uint8_t stale[200];
    memset(stale, STATUS_OK, sizeof stale);
    Stlink *probe = (Stlink *)base;
    probe->mode = MODE_DEBUG;
    /* As if the client had died between a command and its data. */
    base->needs_reset = probe->model->contrary && probe->model->product_id == V2_DONGLE;
    if (!base->needs_reset)
        probe_reply(base, stale, sizeof stale);
}

const ProbeKind stlink_kind = { name_at, create, receive, leave_stale_replies,
                                probe_stream_timing };
