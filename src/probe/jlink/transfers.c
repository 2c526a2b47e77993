/* SWD packets as bits, hundreds to a sequence.
 *
 * The probe clocks them all out whatever the chip answers, so the chip must be the one to stop.
 * With ORUNDETECT it does: after a WAIT, a FAULT or a garbled request it refuses everything until
 * ABORT is written, and it keeps the data phase, so that no data is taken for a request. */
#include <string.h>

#include "probe/jlink/jlink.h"

/* A packet is 46 clocks, and two idle ones make it whole bytes. */
enum { PACKET_BYTES = 6, WRITE_DATA_AT = 13, DATA_CLOCKS = 33, READ_END = 46 };

/* In the reply. The probe samples after the edge that the chip drives on, so it is a clock early.
 */
enum { ACK_AT = 8, READ_DATA_AT = 11 };

enum { WIRE_OK = 1, WIRE_WAIT = 2, WIRE_FAULT = 4 };

enum { DP_TARGETSEL = 0xC, READ_RDBUFF = TRANSFER_READ | DP_RDBUFF };

/* A retry is a round trip, so this is enough for flash that is busy for a few milliseconds. */
enum { MAX_WAIT_RETRIES = 48 };

enum { MAX_IDLE_BYTES = 31, LISTS_BEFORE_LESS_IDLE = 32 };
G_STATIC_ASSERT(2 * PACKET_BYTES + MAX_IDLE_BYTES < JLINK_MIN_SEQUENCE);

/* The largest plan fits, so that nothing is allocated while the core is halted. */
enum { RESERVED_PACKETS = 8192 };

typedef struct {
    uint8_t request;
    uint32_t value;
    uint32_t *into; /* for the data that it brings, which is the AP read's before it; or NULL */
    size_t done;    /* of the list's transfers, once it has succeeded */
    size_t offset;  /* in the sequence */
} Packet;

GArray *jlink_packets_new(void)
{
    return g_array_sized_new(false, false, sizeof(Packet), RESERVED_PACKETS);
}

/* With room for the 8 idle clocks that carry a final write through. */
static bool has_room(const Jlink *jlink, size_t size)
{
    return jlink->sequence.size + size < jlink->capacity;
}

static void put_bits(Sequence *sequence, uint64_t driven, uint64_t levels, size_t size)
{
    for (size_t i = 0; i < size; i++, sequence->size++) {
        sequence->driven[sequence->size] = driven >> 8 * i;
        sequence->levels[sequence->size] = levels >> 8 * i;
    }
}

static void put_idle(Sequence *sequence, size_t size)
{
    for (size_t i = 0; i < size; i++)
        put_bits(sequence, 0xFF, 0, 1);
}

static uint64_t clocks(unsigned first, unsigned end)
{
    return (1ull << end) - (1ull << first);
}

static void put_packet(Sequence *sequence, uint8_t request, uint32_t value)
{
    enum { START = 0x01, PARK = 0x80 };
    uint64_t levels = START | request << 1 | __builtin_parity(request) << 5 | PARK;
    bool reads = request & TRANSFER_READ;
    if (!reads)
        levels |= (value | (uint64_t)__builtin_parity(value) << 32) << WRITE_DATA_AT;
    put_bits(sequence, ~clocks(ACK_AT, reads ? READ_END : WRITE_DATA_AT), levels, PACKET_BYTES);
}

static bool make_room(Jlink *jlink, size_t size, GError **error)
{
    uint8_t ignored[JLINK_MAX_SEQUENCE];
    return has_room(jlink, size) || jlink_run_sequence(jlink, ignored, error);
}

/* These two go out with the transfer that follows them. */
bool jlink_send_bits(Swd *swd, const uint8_t *bytes, size_t size, GError **error)
{
    Jlink *jlink = (Jlink *)swd;
    if (!make_room(jlink, size, error))
        return false;
    for (size_t i = 0; i < size; i++)
        put_bits(&jlink->sequence, 0xFF, bytes[i], 1);
    return true;
}

bool jlink_write_targetsel(Swd *swd, uint32_t value, GError **error)
{
    Jlink *jlink = (Jlink *)swd;
    if (!make_room(jlink, PACKET_BYTES + 1, error))
        return false;
    put_packet(&jlink->sequence, DP_TARGETSEL, value);
    return true;
}

static bool is_ap_read(uint8_t request)
{
    return request & TRANSFER_AP && request & TRANSFER_READ;
}

static bool is_ap_write(uint8_t request)
{
    return request & TRANSFER_AP && !(request & TRANSFER_READ);
}

/* An AP read's data comes with the next one. An AP write is known to be done only when the port
 * accepts a packet that it could have made wait. */
static bool needs_rdbuff(const Transfer *transfer, const Transfer *next)
{
    if (is_ap_read(transfer->request))
        return !next || !is_ap_read(next->request);
    return is_ap_write(transfer->request) &&
           !(next && (next->request & TRANSFER_AP || next->request == DP_SELECT));
}

static void make_packets(GArray *packets, const Transfer *list, size_t count)
{
    uint32_t *posted = NULL;
    g_array_set_size(packets, 0);
    for (size_t i = 0; i < count; i++) {
        const Transfer *transfer = &list[i];
        bool is_ap = transfer->request & TRANSFER_AP;
        uint32_t *into = transfer->request & TRANSFER_READ ? transfer->into : NULL;
        Packet packet = { transfer->request, transfer->value, is_ap ? posted : into,
                          .done = is_ap ? i : i + 1 };
        g_array_append_val(packets, packet);
        posted = is_ap ? into : NULL;
        if (needs_rdbuff(transfer, i + 1 < count ? transfer + 1 : NULL)) {
            packet = (Packet){ READ_RDBUFF, .into = g_steal_pointer(&posted), .done = i + 1 };
            g_array_append_val(packets, packet);
        }
    }
}

static Ack decode(const Packet *packet, const uint8_t *sampled)
{
    uint64_t bits = 0;
    memcpy(&bits, sampled + packet->offset, PACKET_BYTES);
    unsigned ack = bits >> ACK_AT & 7;
    if (ack != WIRE_OK)
        return ack == WIRE_WAIT ? ACK_WAIT : ack == WIRE_FAULT ? ACK_FAULT : ACK_NONE;
    if (!packet->into)
        return ACK_OK;
    if (__builtin_parityll(bits & clocks(READ_DATA_AT, READ_DATA_AT + DATA_CLOCKS)))
        return ACK_NONE;
    *packet->into = bits >> READ_DATA_AT;
    return ACK_OK;
}

/* Sends as many as fit of the packets from `*next` to `end`, and moves `*next` past those that
 * succeeded. */
static bool run_packets(Jlink *jlink, Packet **next, const Packet *end, Ack *ack, GError **error)
{
    Sequence *sequence = &jlink->sequence;
    size_t size = PACKET_BYTES + jlink->idle_bytes;
    if (!make_room(jlink, size, error))
        return false;
    Packet *unsent = *next;
    for (; unsent < end && has_room(jlink, size); unsent++) {
        unsent->offset = sequence->size;
        put_packet(sequence, unsent->request, unsent->value);
        put_idle(sequence, unsent->request & TRANSFER_AP ? jlink->idle_bytes : 0);
    }
    put_idle(sequence, 1);
    uint8_t sampled[JLINK_MAX_SEQUENCE];
    if (!jlink_run_sequence(jlink, sampled, error))
        return false;
    while (*next < unsent && (*ack = decode(*next, sampled)) == ACK_OK)
        ++*next;
    return true;
}

static void adapt_idle(Jlink *jlink, bool waited)
{
    jlink->clean_lists = waited ? 0 : jlink->clean_lists + 1;
    if (waited)
        jlink->idle_bytes = MIN(2 * jlink->idle_bytes + 1, MAX_IDLE_BYTES);
    else if (jlink->clean_lists % LISTS_BEFORE_LESS_IDLE == 0)
        jlink->idle_bytes /= 2;
}

/* After `*next` got a WAIT. If it gets another, it goes alone until the port takes it. */
static bool retry(Jlink *jlink, Packet **next, const Packet *end, Ack *ack, GError **error)
{
    const Packet *refused = *next;
    adapt_idle(jlink, true);
    for (int i = 0; i < MAX_WAIT_RETRIES && *ack == ACK_WAIT && *next == refused; i++) {
        put_packet(&jlink->sequence, DP_ABORT, ABORT_ORUNERRCLR);
        if (!run_packets(jlink, next, i == 0 ? end : refused + 1, ack, error))
            return false;
    }
    /* ABORT drops a write that is still buffered, and the FAULT for that is no bus error. */
    bool follows_write =
        refused > (Packet *)jlink->packets->data && is_ap_write(refused[-1].request);
    if (*ack == ACK_FAULT && *next == refused && follows_write)
        *ack = ACK_WAIT;
    return true;
}

bool jlink_transfer(Swd *swd, const Transfer *list, size_t count, TransferResult *result,
                    GError **error)
{
    Jlink *jlink = (Jlink *)swd;
    make_packets(jlink->packets, list, count);
    Packet *first = (Packet *)jlink->packets->data, *end = first + jlink->packets->len;
    Packet *next = first;
    const Packet *retried = NULL;
    Ack ack = ACK_OK;
    while (next < end && (ack == ACK_OK || (ack == ACK_WAIT && next != retried))) {
        retried = ack == ACK_WAIT ? next : retried;
        if (!(ack == ACK_WAIT ? retry : run_packets)(jlink, &next, end, &ack, error))
            return false;
    }
    if (!retried)
        adapt_idle(jlink, false);
    *result = (TransferResult){ ack, next > first ? next[-1].done : 0 };
    return true;
}
