/* The J-Link's commands. Requests and replies are streams of bytes, with no framing. */
#include "probe/jlink/jlink.h"

#include <string.h>

#include "base/text.h"
#include "probe/adi/clock_search.h"
#include "probe/little_endian.h"

enum {
    CMD_VERSION = 0x01,
    CMD_SET_SPEED = 0x05,
    CMD_GET_STATE = 0x07,
    CMD_REGISTER = 0x09,
    CMD_GET_SPEEDS = 0xC0,
    CMD_SELECT_IF = 0xC7,
    CMD_HW_JTAG3 = 0xCF, /* SWD too, once that is selected */
    CMD_GET_MAX_MEM_BLOCK = 0xD4,
    CMD_HW_RESET1 = 0xDD,
    CMD_HW_TRST1 = 0xDF,
    CMD_GET_CAPS = 0xE8
};

enum {
    CAP_SPEED_INFO = 1 << 9,
    CAP_GET_MAX_BLOCK_SIZE = 1 << 11,
    CAP_SELECT_IF = 1 << 17,
    CAP_REGISTER = 1 << 27
};

enum { INTERFACE_SWD = 1, INTERFACES_AVAILABLE = 0xFF };

enum { REGISTER = 0x64, UNREGISTER = 0x65, REGISTRATION_MIN_BYTES = 76 };

/* 0xFFFF would ask for adaptive clocking. */
enum { DEFAULT_MAX_KHZ = 12000, MAX_KHZ = 0xFFFE };

enum { MAX_REPLY = JLINK_MAX_SEQUENCE + 1, MEMORY_OVERHEAD = 16 };

/* Seconds from one part of a reply to the next. */
static const double PART_TIMEOUT = 0.25;

typedef struct {
    size_t size;
    size_t room; /* the most that it can be */
    uint8_t bytes[MAX_REPLY];
} Reply;

static bool fail_command(const Jlink *jlink, uint8_t command, GError **error)
{
    return fail(error, FAILURE_TARGET,
                "the probe (%s) refused or garbled J-Link command 0x%02x\n"
                "hint: plug it in again, or update its firmware with SEGGER's J-Link Configurator",
                jlink->swd.name, command);
}

static bool receive_part(Jlink *jlink, Reply *reply, GError **error)
{
    const uint8_t *part;
    size_t size;
    if (!usb_pipe_receive(jlink->pipe, &part, &size, error))
        return false;
    size = MIN(size, reply->room - reply->size);
    memcpy(reply->bytes + reply->size, part, size);
    reply->size += size;
    return true;
}

/* Leaves `reply` short of `size` if no more comes. */
static bool receive_rest(Jlink *jlink, Reply *reply, size_t size, GError **error)
{
    while (reply->size < MIN(size, reply->room)) {
        if (!usb_pipe_expect(jlink->pipe, reply->room - reply->size, error))
            return false;
        if (!usb_pipe_has_reply(jlink->pipe, PART_TIMEOUT)) {
            usb_pipe_drain(jlink->pipe);
            break;
        }
        if (!receive_part(jlink, reply, error))
            return false;
    }
    return true;
}

static bool check_status(Jlink *jlink, uint8_t status, GError **error)
{
    if (status == 0)
        return true;
    usb_pipe_drain(jlink->pipe);
    return fail_command(jlink, CMD_HW_JTAG3, error);
}

/* Returns once the first part of the reply is in. */
static bool begin_exchange(Jlink *jlink, const uint8_t *request, size_t size, Reply *reply,
                           GError **error)
{
    const uint8_t *status;
    size_t status_size;
    bool status_comes_first = jlink->owes_status;
    jlink->owes_status = false;
    reply->size = 0;
    return usb_pipe_send(jlink->pipe, request, size, reply->room, error) &&
           (!status_comes_first || (usb_pipe_receive(jlink->pipe, &status, &status_size, error) &&
                                    check_status(jlink, *status, error))) &&
           receive_part(jlink, reply, error);
}

/* Fails unless the reply has at least `min_size` bytes. */
static bool ask(Jlink *jlink, const uint8_t *request, size_t size, Reply *reply, size_t min_size,
                GError **error)
{
    reply->room = JLINK_MAX_SEQUENCE;
    return begin_exchange(jlink, request, size, reply, error) &&
           receive_rest(jlink, reply, min_size, error) &&
           (reply->size >= min_size || fail_command(jlink, request[0], error));
}

static bool ask_word(Jlink *jlink, const uint8_t *request, size_t size, uint32_t *word,
                     GError **error)
{
    Reply reply;
    if (!ask(jlink, request, size, &reply, sizeof *word, error))
        return false;
    *word = little_endian_32(reply.bytes);
    return true;
}

bool jlink_run_sequence(Jlink *jlink, uint8_t sampled[JLINK_MAX_SEQUENCE], GError **error)
{
    enum { HEADER = 4 };
    size_t size = jlink->sequence.size;
    uint8_t request[HEADER + 2 * JLINK_MAX_SEQUENCE] = { CMD_HW_JTAG3, 0,
                                                         LITTLE_ENDIAN_16(8 * size) };
    memcpy(request + HEADER, jlink->sequence.driven, size);
    memcpy(request + HEADER + size, jlink->sequence.levels, size);
    jlink->sequence.size = 0;

    Reply reply = { .room = size + 1 };
    if (!begin_exchange(jlink, request, HEADER + 2 * size, &reply, error) ||
        !receive_rest(jlink, &reply, size, error))
        return false;
    if (reply.size < size) {
        memset(sampled, 0xFF, size);
        return true;
    }
    memcpy(sampled, reply.bytes, size);
    if (reply.size > size)
        return check_status(jlink, reply.bytes[size], error);
    /* Some firmware sends the status apart. Waiting for it would lengthen the halt, and the
     * acknowledgements already show whether the sequence ran. */
    jlink->owes_status = usb_pipe_expect(jlink->pipe, 1, error);
    return jlink->owes_status;
}

static bool read_firmware(Jlink *jlink, GError **error)
{
    Reply reply;
    if (!ask(jlink, (uint8_t[]){ CMD_VERSION }, 1, &reply, 2, error) ||
        !receive_rest(jlink, &reply, 2 + little_endian_16(reply.bytes), error))
        return false;
    g_autofree char *text = g_strndup((const char *)reply.bytes + 2, reply.size - 2);
    jlink->firmware = text_printable(text);
    return true;
}

static bool change_registration(Jlink *jlink, uint8_t action, GError **error)
{
    enum { HEADER = 8 };
    const uint8_t request[] = { CMD_REGISTER, action, [12] = LITTLE_ENDIAN_16(jlink->connection) };
    Reply reply;
    if (!ask(jlink, request, sizeof request, &reply, REGISTRATION_MIN_BYTES, error))
        return false;
    jlink->connection = little_endian_16(reply.bytes);
    size_t table = (size_t)little_endian_16(reply.bytes + 2) * little_endian_16(reply.bytes + 4);
    return receive_rest(jlink, &reply, HEADER + table + little_endian_16(reply.bytes + 6), error);
}

/* One clone works only for a client that has registered, and other probes choke on the command. */
static bool register_if_needed(Jlink *jlink, uint32_t caps, GError **error)
{
    bool is_clone = g_str_equal(usb_pipe_probe(jlink->pipe)->selector, "1366:0101:000000123456");
    return !is_clone || !(caps & CAP_REGISTER) || change_registration(jlink, REGISTER, error);
}

static bool select_swd(Jlink *jlink, uint32_t caps, GError **error)
{
    uint32_t available = 0, previous;
    if (caps & CAP_SELECT_IF &&
        !ask_word(jlink, (uint8_t[]){ CMD_SELECT_IF, INTERFACES_AVAILABLE }, 2, &available, error))
        return false;
    if (!(available & 1 << INTERFACE_SWD))
        return fail(error, FAILURE_TARGET,
                    "the probe's firmware (%s) is too old for SWD\n"
                    "hint: update it with SEGGER's J-Link Configurator, or use JTAG through "
                    "OpenOCD with --openocd-config",
                    jlink->firmware);
    return ask_word(jlink, (uint8_t[]){ CMD_SELECT_IF, INTERFACE_SWD }, 2, &previous, error);
}

/* An earlier client may have left the chip in reset. */
static bool release_pins(Jlink *jlink, GError **error)
{
    enum { SETTLING_US = 10000 }; /* of these, and of the interface that was just selected */
    if (!usb_pipe_send(jlink->pipe, (uint8_t[]){ CMD_HW_RESET1 }, 1, 0, error) ||
        !usb_pipe_send(jlink->pipe, (uint8_t[]){ CMD_HW_TRST1 }, 1, 0, error))
        return false;
    g_usleep(SETTLING_US);
    return true;
}

static bool read_capacity(Jlink *jlink, uint32_t caps, GError **error)
{
    uint32_t memory = UINT32_MAX;
    if (caps & CAP_GET_MAX_BLOCK_SIZE &&
        !ask_word(jlink, (uint8_t[]){ CMD_GET_MAX_MEM_BLOCK }, 1, &memory, error))
        return false;
    if (memory < MEMORY_OVERHEAD + 2 * JLINK_MIN_SEQUENCE)
        return fail(error, FAILURE_TARGET,
                    "the probe (%s) has only %u bytes of memory free\n"
                    "hint: plug it in again; another program may have left SWO capture running",
                    jlink->swd.name, memory);
    jlink->capacity = MIN((memory - MEMORY_OVERHEAD) / 2, JLINK_MAX_SEQUENCE);
    return true;
}

/* It depends on the interface that is selected. */
static bool read_max_clock(Jlink *jlink, uint32_t caps, GError **error)
{
    Reply reply;
    jlink->swd.max_khz = DEFAULT_MAX_KHZ;
    if (!(caps & CAP_SPEED_INFO))
        return true;
    if (!ask(jlink, (uint8_t[]){ CMD_GET_SPEEDS }, 1, &reply, 6, error))
        return false;
    uint32_t min_divider = little_endian_16(reply.bytes + 4);
    uint32_t khz = min_divider ? little_endian_32(reply.bytes) / 1000 / min_divider : 0;
    jlink->swd.max_khz = khz ? MIN(khz, MAX_KHZ) : DEFAULT_MAX_KHZ;
    return true;
}

/* OpenOCD says that some probes mind the order, so this is the one that it has. */
bool jlink_set_up(Jlink *jlink, GError **error)
{
    uint32_t caps;
    Reply state;
    if (!read_firmware(jlink, error) ||
        !ask_word(jlink, (uint8_t[]){ CMD_GET_CAPS }, 1, &caps, error) ||
        !read_capacity(jlink, caps, error) ||
        !ask(jlink, (uint8_t[]){ CMD_GET_STATE }, 1, &state, 8, error))
        return false;
    jlink->swd.target_lacks_power = little_endian_16(state.bytes) < MIN_TARGET_MILLIVOLTS;
    return register_if_needed(jlink, caps, error) && select_swd(jlink, caps, error) &&
           release_pins(jlink, error) && read_max_clock(jlink, caps, error);
}

bool jlink_set_clock(Swd *swd, unsigned khz, GError **error)
{
    const uint8_t request[] = { CMD_SET_SPEED, LITTLE_ENDIAN_16(khz) };
    return usb_pipe_send(((Jlink *)swd)->pipe, request, sizeof request, 0, error);
}

bool jlink_measure(Swd *swd, unsigned khz, G_GNUC_UNUSED GError **error)
{
    /* Of one transfer. Each clock is two bits out and one back. */
    enum { CLOCKS = 48, USB_BYTES = 3 * CLOCKS / 8 };
    const Jlink *jlink = (Jlink *)swd;
    const UsbProbe *probe = usb_pipe_probe(jlink->pipe);
    bool is_full_speed = probe->packet_size <= 64;
    double packet = is_full_speed ? 40 : 5;
    double transfer = CLOCKS * 1e3 / khz + USB_BYTES * packet / probe->packet_size;
    swd->traits = (BusTraits){ .wait = (is_full_speed ? 370 : 125) + packet,
                               .access = 2 * transfer,
                               .word = transfer };
    swd->details = g_strdup_printf("%04x:%04x, %s, sequences of %zu bytes", probe->vendor_id,
                                   probe->product_id, jlink->firmware, jlink->capacity);
    return true;
}

void jlink_close(Swd *swd)
{
    Jlink *jlink = (Jlink *)swd;
    if (jlink->connection)
        change_registration(jlink, UNREGISTER, NULL);
    /* The next client would take an unread status for its first reply. */
    if (jlink->owes_status)
        usb_pipe_has_reply(jlink->pipe, PART_TIMEOUT);
    usb_pipe_drain(jlink->pipe);
    usb_pipe_close(jlink->pipe);
    g_array_unref(jlink->packets);
    g_free(jlink->firmware);
    g_free(swd->details);
    g_free(jlink);
}
