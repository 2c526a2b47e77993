/* SEGGER's J-Link, as libjaylink, OpenOCD and probe-rs use it. Its commands are a stream of bytes.
 * The models are made up, to cover each answer where those sources allow several. */
#include <string.h>

#include "probe/jlink/line.h"

enum {
    HW_VERSION = 1 << 1,
    READ_CONFIG = 1 << 4,
    SPEED_INFO = 1 << 9,
    MAX_BLOCK_SIZE = 1 << 11,
    SELECT_IF = 1 << 17,
    REGISTER = 1 << 27,
    BASIC = 1 | HW_VERSION,
    MODERN = BASIC | READ_CONFIG | SPEED_INFO | MAX_BLOCK_SIZE | SELECT_IF | REGISTER,
};

enum { JTAG, SWD, GET_SELECTED = 0xFE, GET_AVAILABLE = 0xFF };
enum { IO_HEADER = 4, STATUS_NO_MEMORY = 6, KHZ_AFTER_SELECTING = 100, HANDLE = 0x0102 };
enum { PRODUCT_HAS_HID = 1 << 3 };

/* After an interface is selected: the least that OpenOCD and Black Magic allow. */
enum { SETTLING_US = 3000 };

typedef struct {
    const char *name, *firmware;
    uint16_t product_id;
    unsigned hardware;
    uint32_t caps, free_memory, max_khz;
    bool high_speed, has_serial_port_first;
    bool sends_status_apart; /* Of a sequence, from its data. */
    bool omits_zlp;          /* After data that fills its last packet. */
    bool is_clone;           /* It needs a registered client. */
} JlinkModel;

static const JlinkModel models[] = {
    { "jlink", "J-Link OB-nRF5340-NordicSemi compiled 2023", 0x1051, 1, MODERN, 16384, 16000,
      .has_serial_port_first = true },
    { "jlink-v11", "J-Link V11 compiled 2024", 0x1018, 11, MODERN, 65536, 50000, .high_speed = true,
      .sends_status_apart = true },
    { "jlink-v8", "J-Link ARM V8 compiled 2009", 0x0101, 8,
      BASIC | SPEED_INFO | MAX_BLOCK_SIZE | SELECT_IF, 400, 4000, .sends_status_apart = true,
      .omits_zlp = true },
    { "jlink-clone", "J-Link Pro V4 compiled 2022", 0x0101, 4, BASIC | SELECT_IF | REGISTER, 8192,
      12000, .is_clone = true },
    { "jlink-v5", "J-Link compiled 2006 ARM Rev.5", 0x0101, 5, BASIC, 8192, 12000,
      .omits_zlp = true },
};

typedef struct {
    Probe base;
    const JlinkModel *model;
    GByteArray *stream; /* What has arrived and is not yet a whole command. */
    unsigned interface;
    gint64 settled_at;
    bool registered, holds_reset;
} Jlink;

static void reply(Jlink *probe, const void *bytes, size_t size)
{
    Reply *queued = probe_reply(&probe->base, bytes, size);
    if (queued->end == END_UNMARKED && !probe->model->omits_zlp)
        queued->end = END_EMPTY_PACKET;
}

static void reply_word(Jlink *probe, uint32_t word)
{
    reply(probe, &word, sizeof word);
}

#define COMPLAIN(probe, ...) record_violation((probe)->base.board->record, __VA_ARGS__)
#define UNUSED_REQUEST G_GNUC_UNUSED const uint8_t *request

static void get_version(Jlink *probe, UNUSED_REQUEST)
{
    char text[0x70] = "";
    g_strlcpy(text, probe->model->firmware, sizeof text);
    reply(probe, &(uint16_t){ sizeof text }, sizeof(uint16_t));
    reply(probe, text, sizeof text);
}

static void get_caps(Jlink *probe, UNUSED_REQUEST)
{
    reply_word(probe, probe->model->caps);
}

static void get_hardware_version(Jlink *probe, UNUSED_REQUEST)
{
    reply_word(probe, probe->model->hardware * 10000);
}

static void get_free_memory(Jlink *probe, UNUSED_REQUEST)
{
    reply_word(probe, probe->model->free_memory);
}

static void read_config(Jlink *probe, UNUSED_REQUEST)
{
    uint8_t erased[256];
    memset(erased, 0xFF, sizeof erased);
    reply(probe, erased, sizeof erased);
}

static void get_state(Jlink *probe, UNUSED_REQUEST)
{
    bool is_powered = probe->base.wired && !probe->base.board->disconnected;
    const uint16_t state[] = { is_powered ? 3300 : 0, 0, 0, 0x0101 };
    reply(probe, state, sizeof state);
}

static void get_speeds(Jlink *probe, UNUSED_REQUEST)
{
    enum { MIN_DIVIDER = 4 };
    uint32_t hz = probe->model->max_khz * 1000 * MIN_DIVIDER;
    const uint16_t speeds[] = { (uint16_t)hz, hz >> 16, MIN_DIVIDER };
    reply(probe, speeds, sizeof speeds);
}

static void set_speed(Jlink *probe, const uint8_t *request)
{
    unsigned khz = request[1] | request[2] << 8;
    if (khz == 0 || khz > probe->model->max_khz)
        COMPLAIN(probe, "a clock of %u kHz", khz);
    else
        probe->base.khz = khz;
}

static void select_interface(Jlink *probe, const uint8_t *request)
{
    reply_word(probe, request[1] == GET_AVAILABLE ? 1 << JTAG | 1 << SWD : probe->interface);
    if (request[1] <= SWD) {
        probe->interface = request[1];
        probe->settled_at = g_get_monotonic_time() + SETTLING_US;
        probe->base.khz = KHZ_AFTER_SELECTING;
    } else if (request[1] < GET_SELECTED) {
        COMPLAIN(probe, "interface %u selected", request[1]);
    }
}

/* The reply is a handle, and a table of connections that is longer than the shortest one. */
static void change_registration(Jlink *probe, const uint8_t *request)
{
    enum { ADD = 0x64, REMOVE = 0x65, ENTRIES = 5, ENTRY_SIZE = 16, INFO_SIZE = 4, HANDLE_AT = 9 };
    uint16_t words[(8 + ENTRIES * ENTRY_SIZE + INFO_SIZE) / 2] = { HANDLE, ENTRIES, ENTRY_SIZE,
                                                                   INFO_SIZE };
    probe->registered = request[1] == ADD;
    if (!probe->registered && (request[1] != REMOVE || (request[12] | request[13] << 8) != HANDLE))
        COMPLAIN(probe, "a registration that is neither new nor ours");
    words[HANDLE_AT] = probe->registered ? HANDLE : 0;
    reply(probe, words, sizeof words);
}

static void release_reset(Jlink *probe, UNUSED_REQUEST)
{
    probe->holds_reset = false;
}

static void release_trst(G_GNUC_UNUSED Jlink *probe, UNUSED_REQUEST)
{
}

static size_t clock_count(const uint8_t *request)
{
    return request[2] | request[3] << 8;
}

static void run_sequence(Jlink *probe, const uint8_t *request)
{
    const JlinkModel *model = probe->model;
    Board *board = probe->base.board;
    size_t count = clock_count(request), size = (count + 7) / 8;
    g_autofree uint8_t *sampled = g_malloc0(size + 1);
    probe_begin_message(&probe->base, IO_HEADER + 2 * size, size + 1);
    if (probe->interface != SWD || count == 0 || (model->is_clone && !probe->registered))
        COMPLAIN(probe, "a sequence that is empty, or comes before the probe is set up for SWD");
    else if (probe->holds_reset || g_get_monotonic_time() < probe->settled_at)
        COMPLAIN(probe, "a sequence while RESET is low, or before the interface has settled");
    else if (IO_HEADER + 2 * size > model->free_memory)
        sampled[size] = STATUS_NO_MEMORY;
    else
        line_run(&probe->base,
                 (Clocks){ count, request + IO_HEADER, request + IO_HEADER + size, sampled });
    /* With no empty packet between them, the host sees the two parts as one. */
    bool parts_merge = model->omits_zlp && size % probe_endpoint_size(&probe->base) == 0;
    if (board->cut_next_reply) {
        probe_reply(&probe->base, sampled, size / 2)->end = END_SHORT_PACKET;
    } else if (model->sends_status_apart && !parts_merge) {
        board->record->traffic.packets += (size + 1) % probe_endpoint_size(&probe->base) != 1;
        reply(probe, sampled, size);
        reply(probe, sampled + size, 1);
    } else {
        reply(probe, sampled, size + 1);
    }
    board->cut_next_reply = false;
    board_end_packet(board);
}

typedef struct {
    uint8_t id, size;
    uint32_t needs; /* A capability. */
    void (*run)(Jlink *probe, const uint8_t *request);
} Command;

static const Command commands[] = {
    { 0x01, 1, 0, get_version },
    { 0x05, 3, 0, set_speed },
    { 0x07, 1, 0, get_state },
    { 0x09, 14, REGISTER, change_registration },
    { 0xC0, 1, SPEED_INFO, get_speeds },
    { 0xC7, 2, SELECT_IF, select_interface },
    { 0xCF, IO_HEADER, 0, run_sequence },
    { 0xD4, 1, MAX_BLOCK_SIZE, get_free_memory },
    { 0xDD, 1, 0, release_reset },
    { 0xDF, 1, 0, release_trst },
    { 0xE8, 1, 0, get_caps },
    { 0xF0, 1, HW_VERSION, get_hardware_version },
    { 0xF2, 1, READ_CONFIG, read_config },
};

/* Returns how many bytes it took; 0 if more must come first. */
static size_t execute(Jlink *probe, const uint8_t *request, size_t available)
{
    for (const Command *command = commands; command < commands + G_N_ELEMENTS(commands);
         command++) {
        if (command->id != request[0] || command->needs & ~probe->model->caps)
            continue;
        size_t size = command->size;
        if (command->run == run_sequence && available >= size)
            size += (clock_count(request) + 7) / 8 * 2;
        if (available < size)
            return 0;
        /* No source says that it takes a command while the host has yet to ask for a reply. */
        if (!g_queue_is_empty(&probe->base.replies))
            COMPLAIN(probe, "command 0x%02x, while a reply is unread", request[0]);
        command->run(probe, request);
        return size;
    }
    COMPLAIN(probe, "command 0x%02x, which this firmware lacks", request[0]);
    return available;
}

static void receive(Probe *base, const uint8_t *bytes, size_t size, G_GNUC_UNUSED bool ends_short)
{
    Jlink *probe = (Jlink *)base;
    GByteArray *stream = g_byte_array_append(probe->stream, bytes, size);
    for (size_t taken; stream->len && (taken = execute(probe, stream->data, stream->len));)
        g_byte_array_remove_range(stream, 0, taken);
}

static void leave_stale_replies(Probe *base)
{
    static const uint8_t data[100] = { 0xA5 };
    ((Jlink *)base)->holds_reset = true;
    reply((Jlink *)base, data, sizeof data);
    reply((Jlink *)base, data + 1, 1);
}

static const char *name_at(size_t index)
{
    return index < G_N_ELEMENTS(models) ? models[index].name : NULL;
}

static Probe *create(size_t index)
{
    const JlinkModel *model = &models[index];
    Jlink *probe = g_new(Jlink, 1);
    *probe = (Jlink){ .model = model, .stream = g_byte_array_new() };
    probe->base.khz = KHZ_AFTER_SELECTING;
    probe->base.serial = g_strdup(model->is_clone ? "000000123456" : "00105000");
    probe->base.shares_serial = model->is_clone;
    probe->base.usb = (UsbIdentity){
        .product = "J-Link",
        .interface = "BULK interface",
        .vendor_id = 0x1366,
        .product_id = model->product_id,
        .release = 0x0100,
        .high_speed = model->high_speed,
        .endpoint_out = 0x02,
        .endpoint_in = 0x81,
        .lists_in_first = true,
        .subclass = 0xFF,
        .has_serial_port_first = model->has_serial_port_first,
        .also_lists_hid = model->product_id & PRODUCT_HAS_HID,
    };
    return &probe->base;
}

const ProbeKind jlink_kind = { name_at, create, receive, leave_stale_replies, probe_stream_timing };
