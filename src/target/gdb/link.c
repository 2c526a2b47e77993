#include "target/gdb/link.h"

#include "base/clock.h"

enum { MAX_PACKET_BYTES = 1 << 20, MAX_RETRIES = 3 };
enum { ESCAPE = '}', ESCAPE_XOR = 0x20, REPEAT = '*', REPEAT_BIAS = 29 };
static const double SEND_TIMEOUT = 10;
static const double CLOSE_TIMEOUT = 1;

struct GdbLink {
    Socket *socket;
    bool acknowledging;
    bool begun;    /* a packet's '$' has been taken, and the rest has not */
    GString *sent; /* the last packet, framed, in case the server asks for it again */
    unsigned resends;
    GString *raw;
};

GdbLink *gdb_link_new(Socket *socket)
{
    GdbLink *link = g_new(GdbLink, 1);
    *link = (GdbLink){
        .socket = socket,
        .acknowledging = true,
        .sent = g_string_new(NULL),
        .raw = g_string_new(NULL),
    };
    return link;
}

void gdb_link_free(GdbLink *link)
{
    socket_finish(link->socket, clock_now() + CLOSE_TIMEOUT);
    socket_free(link->socket);
    g_string_free(link->sent, TRUE);
    g_string_free(link->raw, TRUE);
    g_free(link);
}

void gdb_link_stop_acknowledging(GdbLink *link)
{
    link->acknowledging = false;
}

static bool send_text(GdbLink *link, const char *text, GError **error)
{
    return socket_send(link->socket, text, strlen(text), clock_now() + SEND_TIMEOUT, error);
}

static uint8_t checksum(const char *bytes, size_t size)
{
    uint8_t sum = 0;
    for (size_t i = 0; i < size; i++)
        sum += (uint8_t)bytes[i];
    return sum;
}

bool gdb_link_send(GdbLink *link, const char *text, GError **error)
{
    /* GDB opens with an acknowledgement, and OpenOCD waits for it. */
    if (!link->sent->len && !send_text(link, "+", error))
        return false;
    g_string_printf(link->sent, "$%s#%02x", text, checksum(text, strlen(text)));
    link->resends = 0;
    return send_text(link, link->sent->str, error);
}

bool gdb_link_interrupt(GdbLink *link, GError **error)
{
    return send_text(link, "\003", error);
}

bool gdb_link_await(GdbLink *link, double deadline, bool *begun, GError **error)
{
    for (size_t skipped = 0; !link->begun && socket_wait(link->socket, deadline); skipped++) {
        char byte;
        if (!socket_receive_byte(link->socket, deadline, &byte, error))
            return false;
        if (skipped == MAX_PACKET_BYTES)
            return fail(error, FAILURE_TARGET, "it does not speak GDB's protocol");
        if (byte == '-' && link->acknowledging && link->resends++ < MAX_RETRIES &&
            !send_text(link, link->sent->str, error))
            return false;
        link->begun = byte == '$';
    }
    *begun = link->begun;
    return true;
}

static bool receive_raw(GdbLink *link, double deadline, bool *intact, GError **error)
{
    bool begun;
    if (!gdb_link_await(link, deadline, &begun, error))
        return false;
    if (!begun)
        return fail(error, FAILURE_TARGET, "no reply came in time");
    link->begun = false;
    char digits[2];
    if (!socket_receive_until(link->socket, '#', MAX_PACKET_BYTES, deadline, link->raw, error) ||
        !socket_receive_byte(link->socket, deadline, &digits[0], error) ||
        !socket_receive_byte(link->socket, deadline, &digits[1], error))
        return false;
    uint8_t sum;
    *intact = gdb_hex_decode(digits, &sum, 1) && sum == checksum(link->raw->str, link->raw->len);
    /* A server may hang up right after its last packet, which is no less valid for that. */
    if (link->acknowledging)
        send_text(link, *intact ? "+" : "-", NULL);
    return true;
}

static bool decode(const GString *raw, GString *packet)
{
    g_string_truncate(packet, 0);
    for (size_t i = 0; i < raw->len && packet->len <= MAX_PACKET_BYTES; i++) {
        char byte = raw->str[i];
        if (byte != ESCAPE && byte != REPEAT) {
            g_string_append_c(packet, byte);
            continue;
        }
        if (++i == raw->len || (byte == REPEAT && !packet->len))
            return false;
        if (byte == ESCAPE)
            g_string_append_c(packet, raw->str[i] ^ ESCAPE_XOR);
        else
            for (int left = (uint8_t)raw->str[i] - REPEAT_BIAS; left > 0; left--)
                g_string_append_c(packet, packet->str[packet->len - 1]);
    }
    return packet->len <= MAX_PACKET_BYTES;
}

bool gdb_link_receive(GdbLink *link, double deadline, GString *packet, GError **error)
{
    bool intact = false;
    for (int tries = link->acknowledging ? MAX_RETRIES : 1; tries && !intact; tries--)
        if (!receive_raw(link, deadline, &intact, error))
            return false;
    return (intact && decode(link->raw, packet)) ||
           fail(error, FAILURE_TARGET, "a reply is garbled");
}

bool gdb_hex_decode(const char *hex, void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++, hex += 2) {
        if (!g_ascii_isxdigit(hex[0]) || !g_ascii_isxdigit(hex[1]))
            return false;
        ((uint8_t *)bytes)[i] = g_ascii_xdigit_value(hex[0]) << 4 | g_ascii_xdigit_value(hex[1]);
    }
    return true;
}

void gdb_hex_append(GString *text, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        g_string_append_printf(text, "%02x", ((const uint8_t *)bytes)[i]);
}
