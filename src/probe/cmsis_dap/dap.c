/* The CMSIS-DAP commands other than DAP_Transfer. */
#include "probe/cmsis_dap/dap.h"

#include <string.h>

#include "probe/little_endian.h"

enum {
    DAP_INFO = 0x00,
    DAP_CONNECT = 0x02,
    DAP_DISCONNECT = 0x03,
    DAP_TRANSFER_CONFIGURE = 0x04,
    DAP_SWJ_CLOCK = 0x11,
    DAP_SWJ_SEQUENCE = 0x12,
    DAP_SWD_CONFIGURE = 0x13,
    DAP_SWD_SEQUENCE = 0x1D,
    DAP_UNKNOWN_COMMAND = 0xFF
};

enum {
    INFO_CAPABILITIES = 0xF0,
    INFO_TIMESTAMP_HZ = 0xF1,
    INFO_PACKET_COUNT = 0xFE,
    INFO_PACKET_SIZE = 0xFF
};

enum { DAP_OK = 0x00, PORT_SWD = 1, CAPABILITY_TIMESTAMPS = 1 << 5 };

/* Enough for flash that is busy for a few milliseconds. */
enum { WAIT_RETRIES = 4096 };

/* Up to 1.0.3, Raspberry Pi's Debug Probe runs packets together if two are in flight. */
enum { DEBUG_PROBE_VENDOR = 0x2E8A, DEBUG_PROBE_PRODUCT = 0x000C, DEBUG_PROBE_MERGING = 0x0103 };

typedef struct {
    const uint8_t *bytes;
    size_t size;
} Reply;

static bool fail_reply(const Dap *dap, uint8_t command, GError **error)
{
    return fail(error, FAILURE_TARGET,
                "the probe (%s) refused or garbled CMSIS-DAP command 0x%02x\n"
                "hint: plug it in again, or update its firmware",
                dap->swd.name, command);
}

/* The reply is to this command and has two bytes at least, or says that the command is unknown. */
static bool exchange(Dap *dap, const uint8_t *request, size_t size, Reply *reply, GError **error)
{
    /* A reply to something else is one that an earlier client left behind. */
    for (int attempt = 0; attempt < 3; attempt++) {
        if (!usb_pipe_send(dap->pipe, request, size, dap->reply_size, error) ||
            !usb_pipe_receive(dap->pipe, &reply->bytes, &reply->size, error))
            return false;
        if (reply->bytes[0] == DAP_UNKNOWN_COMMAND ||
            (reply->bytes[0] == request[0] && reply->size >= 2))
            return true;
        usb_pipe_drain(dap->pipe);
    }
    return fail_reply(dap, request[0], error);
}

static bool command(Dap *dap, const uint8_t *request, size_t size, uint8_t expected, GError **error)
{
    Reply reply;
    return exchange(dap, request, size, &reply, error) &&
           ((reply.bytes[0] == request[0] && reply.bytes[1] == expected) ||
            fail_reply(dap, request[0], error));
}

/* 0 if the probe does not know. */
static bool read_info(Dap *dap, uint8_t id, uint32_t *value, GError **error)
{
    Reply reply;
    if (!exchange(dap, (uint8_t[]){ DAP_INFO, id }, 2, &reply, error))
        return false;
    *value = 0;
    if (reply.bytes[0] == DAP_INFO)
        memcpy(value, reply.bytes + 2, MIN(MIN(reply.bytes[1], reply.size - 2), sizeof *value));
    return true;
}

static bool read_limits(Dap *dap, GError **error)
{
    const UsbProbe *probe = usb_pipe_probe(dap->pipe);
    uint32_t size, count, capabilities;
    if (!read_info(dap, INFO_PACKET_SIZE, &size, error))
        return false;
    /* A probe that claims more than its endpoint holds takes a full packet for the start of more.
     */
    bool overstates = !probe->is_hid && size > probe->packet_size;
    dap->reply_size = overstates ? probe->packet_size : CLAMP(size, DAP_MIN_PACKET, DAP_MAX_PACKET);
    dap->packet_size = dap->reply_size - overstates;
    if (!read_info(dap, INFO_PACKET_COUNT, &count, error) ||
        !read_info(dap, INFO_CAPABILITIES, &capabilities, error))
        return false;
    bool merges = probe->vendor_id == DEBUG_PROBE_VENDOR &&
                  probe->product_id == DEBUG_PROBE_PRODUCT &&
                  probe->firmware <= DEBUG_PROBE_MERGING;
    dap->depth = merges ? 1 : CLAMP(count, 1, USB_PIPE_MAX_DEPTH);
    return !(capabilities & CAPABILITY_TIMESTAMPS) ||
           read_info(dap, INFO_TIMESTAMP_HZ, &dap->timestamp_hz, error);
}

static bool enter_swd_mode(Dap *dap, GError **error)
{
    /* No idle cycles, and a match reads only once. */
    const uint8_t transfers[] = { DAP_TRANSFER_CONFIGURE, 0, LITTLE_ENDIAN_16(WAIT_RETRIES), 0, 0 };
    Reply reply;
    if (!exchange(dap, (uint8_t[]){ DAP_CONNECT, PORT_SWD }, 2, &reply, error))
        return false;
    if (reply.bytes[0] != DAP_CONNECT || reply.bytes[1] != PORT_SWD)
        return fail(error, FAILURE_TARGET,
                    "the probe (%s) cannot do SWD\nhint: for JTAG, go through --openocd-config",
                    dap->swd.name);
    return command(dap, transfers, sizeof transfers, DAP_OK, error) &&
           command(dap, (uint8_t[]){ DAP_SWD_CONFIGURE, 0 }, 2, DAP_OK, error);
}

static bool set_clock(Swd *swd, unsigned khz, GError **error)
{
    const uint8_t request[] = { DAP_SWJ_CLOCK, LITTLE_ENDIAN_32(khz * 1000) };
    return command((Dap *)swd, request, sizeof request, DAP_OK, error);
}

static bool send_bits(Swd *swd, const uint8_t *bytes, size_t size, GError **error)
{
    uint8_t request[2 + 32] = { DAP_SWJ_SEQUENCE, (uint8_t)(8 * size) };
    memcpy(request + 2, bytes, size);
    return command((Dap *)swd, request, 2 + size, DAP_OK, error);
}

static bool write_targetsel(Swd *swd, uint32_t value, GError **error)
{
    enum { HEADER = 0x99, LISTEN = 0x80, ACK_CLOCKS = 5, DATA_CLOCKS = 33 };
    Dap *dap = (Dap *)swd;
    uint8_t parity = __builtin_parity(value);
    const uint8_t request[] = {
        DAP_SWD_SEQUENCE,        3,     8, HEADER, LISTEN | ACK_CLOCKS, DATA_CLOCKS,
        LITTLE_ENDIAN_32(value), parity
    };
    if (!dap->lacks_swd_sequence) {
        Reply reply;
        if (!exchange(dap, request, sizeof request, &reply, error))
            return false;
        dap->lacks_swd_sequence = reply.bytes[0] != DAP_SWD_SEQUENCE || reply.bytes[1] != DAP_OK;
    }
    /* Before CMSIS-DAP 1.2 we can only drive the wire through the ACK, which no one else does. */
    uint64_t bits = HEADER | (value | (uint64_t)parity << 32) << (8 + ACK_CLOCKS);
    const uint8_t driven[] = { LITTLE_ENDIAN_32(bits), LITTLE_ENDIAN_16(bits >> 32) };
    return !dap->lacks_swd_sequence || send_bits(swd, driven, sizeof driven, error);
}

/* The figures, in microseconds, are those of a full-speed probe and of a high-speed one. */
static void estimate_costs(const Dap *dap, unsigned khz, BusTraits *traits)
{
    bool is_full_speed = dap->packet_size <= 64;
    bool is_slow_hid = is_full_speed && usb_pipe_probe(dap->pipe)->is_hid;
    double wait = is_slow_hid ? 1000 : is_full_speed ? 370 : 125;
    double packet = is_slow_hid ? 1000 : is_full_speed ? 80 : 10;
    double transfer = 46e3 / khz;
    if (dap->depth == 1 || !traits->matches)
        packet += wait;
    double byte = packet / (double)(dap->packet_size - 8);
    traits->wait = wait + packet / 2;
    traits->access = 2 * transfer + 6 * byte;
    traits->word = transfer + 4 * byte;
    traits->section = packet / 2 + 3 * transfer;
    /* Packets that are already on their way cannot be called back. */
    traits->skipped_share = dap->depth > 1 ? 4 * byte / traits->word : 0;
}

static bool measure(Swd *swd, unsigned khz, GError **error)
{
    Dap *dap = (Dap *)swd;
    const UsbProbe *probe = usb_pipe_probe(dap->pipe);
    if (!dap_test_features(dap, error))
        return false;
    estimate_costs(dap, khz, &swd->traits);
    swd->details = g_strdup_printf(
        "%04x:%04x, bcdDevice %04x, %s, %zu packets of %zu bytes, %s value matches",
        probe->vendor_id, probe->product_id, probe->firmware, probe->is_hid ? "HID" : "bulk",
        dap->depth, dap->packet_size, swd->traits.matches ? "with" : "no");
    return true;
}

static void close_dap(Swd *swd)
{
    Dap *dap = (Dap *)swd;
    command(dap, (uint8_t[]){ DAP_DISCONNECT }, 1, DAP_OK, NULL);
    usb_pipe_close(dap->pipe);
    g_free(swd->details);
    g_free(dap);
}

Swd *dap_open(UsbPipe *pipe, GError **error)
{
    static const SwdOps ops = { set_clock,    send_bits, write_targetsel,
                                dap_transfer, measure,   close_dap };
    const UsbProbe *probe = usb_pipe_probe(pipe);
    Dap *dap = g_new(Dap, 1);
    *dap = (Dap){ .swd = { .ops = &ops, .name = probe->product },
                  .pipe = pipe,
                  .reply_size = probe->packet_size };
    if (read_limits(dap, error) && enter_swd_mode(dap, error))
        return &dap->swd;
    usb_pipe_close(pipe);
    g_free(dap);
    return NULL;
}
