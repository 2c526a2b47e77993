/* Runs any number of SWD transfers as if they were one DAP_Transfer: pipelined over several
 * packets, and yet with nothing done after one that fails.
 *
 * A probe skips only the rest of the packet that failed. So each packet ends by leaving a token in
 * the probe's match mask, and the next begins with a match on DPIDR that only that token passes.
 * A section starts a packet of its own, with no such match, and so runs whatever came before. */
#include <string.h>

#include "probe/cmsis_dap/dap.h"

enum { HEADER_BYTES = TRANSFER_HEADER_BYTES, ITEM_BYTES = 5, MAX_ITEMS = 255 };

enum { READ_RDBUFF = TRANSFER_READ | DP_RDBUFF };

/* More tokens than packets can be in flight. */
enum { TOKEN_BITS = 5, TOKEN_COUNT = (1 << TOKEN_BITS) - 1 };
G_STATIC_ASSERT((int)TOKEN_COUNT > (int)USB_PIPE_MAX_DEPTH);

typedef struct {
    size_t first; /* of the list's transfers */
    size_t count;
    size_t reply_size;
    size_t size;
    unsigned waits; /* one more than the latest packet whose reply was in when it was sent */
    uint8_t items;
    bool mask_is_known;
    uint32_t mask;
    uint8_t done_before[MAX_ITEMS + 1]; /* how many transfers come before each item */
    uint8_t bytes[DAP_MAX_PACKET];
} Packet;

static bool has_value(uint8_t request)
{
    return !(request & TRANSFER_READ) || request & TRANSFER_MATCH;
}

static bool has_reply(uint8_t request)
{
    return !has_value(request) || request & TRANSFER_TIMESTAMP;
}

/* Some of DPIDR's lowest ones. They never include its version field, so that no guard's mask, and
 * no mask of 0, gives the same match. */
static uint32_t token(const Dap *dap)
{
    uint32_t ones = dap->swd.dpidr;
    uint32_t mask = 0;
    for (unsigned number = 1 + dap->tokens % TOKEN_COUNT; number; number >>= 1) {
        mask |= number & 1 ? ones & -ones : 0;
        ones &= ones - 1;
    }
    return mask;
}

static void put_item(Packet *packet, uint8_t request, uint32_t value)
{
    packet->done_before[packet->items++] = packet->count;
    packet->bytes[packet->size++] = request;
    if (has_value(request)) {
        memcpy(packet->bytes + packet->size, &value, sizeof value);
        packet->size += sizeof value;
    }
    packet->reply_size += has_reply(request) ? sizeof value : 0;
}

/* A write's error shows only at the next transfer. Arm's firmware adds one to a packet that ends in
 * a write; dap-rs and Orbtrace do not. */
static bool needs_closing_read(const Dap *dap, const Transfer *last)
{
    return !dap->count_excludes_failed &&
           (last->request & (TRANSFER_AP | TRANSFER_READ)) == TRANSFER_AP;
}

/* Leaves room for `spare` more items. */
static bool put_transfer(const Dap *dap, Packet *packet, const Transfer *transfer, size_t spare)
{
    uint8_t request = transfer->request;
    size_t limit = dap->packet_size;
    bool closes = needs_closing_read(dap, transfer);
    spare += closes;
    bool sets_mask =
        request & TRANSFER_MATCH && !(packet->mask_is_known && packet->mask == transfer->mask);
    size_t size = (has_value(request) ? ITEM_BYTES : 1) + (sets_mask + spare) * ITEM_BYTES;
    if (packet->size + size > limit || packet->items + 1 + sets_mask + spare > MAX_ITEMS ||
        packet->reply_size + (has_reply(request) + closes) * sizeof(uint32_t) > limit)
        return false;
    if (sets_mask) {
        put_item(packet, TRANSFER_SET_MASK, transfer->mask);
        packet->mask_is_known = true;
        packet->mask = transfer->mask;
    }
    put_item(packet, request, transfer->value);
    packet->count++;
    return true;
}

typedef struct {
    Dap *dap;
    const Transfer *list;
    size_t count;
    size_t depth;
    size_t sent; /* packets */
    size_t received;
    size_t skipped_to; /* the end of the latest section in which a match failed */
    unsigned waits_received, waits_at_write; /* see `late_waits` */
    bool write_ended_section;
} Run;

static bool is_section_edge(const Run *run, size_t index)
{
    return index == 0 || index == run->count || run->list[index].starts_section;
}

static void fill(const Run *run, Packet *packet, size_t first, size_t spare)
{
    packet->first = first;
    packet->count = packet->items = 0;
    packet->size = packet->reply_size = HEADER_BYTES;
    packet->mask_is_known = false;
    if (run->depth > 1 && !is_section_edge(run, first))
        put_item(packet, TRANSFER_READ | TRANSFER_MATCH, token(run->dap));
    /* An error may have left a token in the mask, which would admit a later packet. */
    if (first == 0 && run->list[0].request == DP_ABORT && run->dap->swd.traits.matches)
        put_item(packet, TRANSFER_SET_MASK, 0);
    for (size_t i = first; i == first || !is_section_edge(run, i); i++)
        if (!put_transfer(run->dap, packet, &run->list[i], spare))
            break;
    if (needs_closing_read(run->dap, &run->list[first + packet->count - 1]))
        put_item(packet, READ_RDBUFF, 0);
}

static void pack(const Run *run, Packet *packet, size_t first)
{
    fill(run, packet, first, 0);
    if (run->depth > 1 && !is_section_edge(run, first + packet->count)) {
        fill(run, packet, first, 1);
        run->dap->tokens++;
        put_item(packet, TRANSFER_SET_MASK, token(run->dap));
    }
    packet->done_before[packet->items] = packet->count;
    memcpy(packet->bytes, (uint8_t[]){ DAP_TRANSFER, 0, packet->items }, HEADER_BYTES);
}

/* A match whose read fails is called a mismatch as well. */
static Ack ack_of(uint8_t status)
{
    switch (status & ~STATUS_MISMATCH) {
    case STATUS_OK:
        return status & STATUS_MISMATCH ? ACK_MISMATCH : ACK_OK;
    case STATUS_FAULT:
        return ACK_FAULT;
    case STATUS_WAIT:
        return ACK_WAIT;
    default:
        return ACK_NONE;
    }
}

/* False if the reply cannot be to `packet`. */
static bool unpack(Run *run, const Packet *packet, const uint8_t *reply, size_t size,
                   TransferResult *result)
{
    *result = (TransferResult){ ACK_NONE, packet->first };
    if (size < HEADER_BYTES || reply[0] != DAP_TRANSFER || reply[1] > packet->items)
        return false;
    Ack ack = ack_of(reply[2]);
    size_t items = reply[1] - (ack != ACK_OK && reply[1] > 0 && !run->dap->count_excludes_failed);
    size_t done = packet->done_before[items];
    if (ack == ACK_OK && items != packet->items)
        return false;
    /* An access is counted when it is posted, and what became of it shows only at the next. */
    if (ack != ACK_OK && ack != ACK_MISMATCH && done > 0)
        done--;
    size_t offset = HEADER_BYTES;
    for (const Transfer *transfer = run->list + packet->first;
         transfer < run->list + packet->first + done; transfer++) {
        if (transfer->request & TRANSFER_MATCH)
            *transfer->into = 1;
        if (!(transfer->request & TRANSFER_READ) && transfer->into && !run->write_ended_section) {
            run->waits_at_write = packet->waits;
            run->write_ended_section = is_section_edge(run, (size_t)(transfer - run->list) + 1);
        }
        if (!has_reply(transfer->request))
            continue;
        if (offset + sizeof(uint32_t) > size)
            return false;
        memcpy(transfer->into, reply + offset, sizeof(uint32_t));
        offset += sizeof(uint32_t);
    }
    /* The token did not match, although the packet before succeeded. */
    bool lost_token = ack == ACK_MISMATCH && items == 0;
    *result = (TransferResult){ lost_token ? ACK_NONE : ack, packet->first + done };
    return true;
}

static void skip_section(Run *run, TransferResult *result)
{
    run->skipped_to = MIN(result->done + 1, run->count);
    while (!is_section_edge(run, run->skipped_to))
        run->skipped_to++;
    /* However the probe counts, the section's last match did not hold. */
    size_t last = run->skipped_to - 1;
    while (!(run->list[last].request & TRANSFER_MATCH) && !is_section_edge(run, last))
        last--;
    bool has_match = run->list[last].request & TRANSFER_MATCH;
    if (has_match)
        *run->list[last].into = 0;
    *result = has_match ? (TransferResult){ ACK_OK, run->skipped_to }
                        : (TransferResult){ ACK_NONE, result->done };
}

/* Only the first error is of interest, but the replies behind it must be taken too. */
static bool receive(Run *run, const Packet *packet, TransferResult *result, GError **error)
{
    Dap *dap = run->dap;
    const uint8_t *reply;
    size_t size;
    if (!usb_pipe_receive(dap->pipe, &reply, &size, error))
        return false;
    run->received++;
    run->waits_received = packet->waits;
    if (result->ack != ACK_OK)
        return true;
    if (packet->first < run->skipped_to) {
        bool was_skipped = size >= HEADER_BYTES && ack_of(reply[2]) == ACK_MISMATCH;
        result->ack = was_skipped ? ACK_OK : ACK_NONE;
        return true;
    }
    if (unpack(run, packet, reply, size, result)) {
        if (result->ack == ACK_MISMATCH)
            skip_section(run, result);
        return true;
    }
    /* Some probes mix up the lengths of replies that they have queued. */
    if (run->sent > run->received && reply[0] == DAP_TRANSFER)
        dap->depth = 1;
    usb_pipe_drain(dap->pipe);
    run->received = run->sent;
    return true;
}

bool dap_transfer(Swd *swd, const Transfer *list, size_t count, TransferResult *result,
                  GError **error)
{
    Dap *dap = (Dap *)swd;
    Run run = { dap, list, count, .depth = swd->traits.matches ? dap->depth : 1,
                .waits_at_write = 1 };
    Packet packets[USB_PIPE_MAX_DEPTH];
    *result = (TransferResult){ ACK_OK, 0 };
    for (size_t packed = 0;; packed = MAX(packed, run.skipped_to)) {
        while (packed < count && result->ack == ACK_OK && run.sent - run.received < run.depth) {
            Packet *packet = &packets[run.sent++ % USB_PIPE_MAX_DEPTH];
            pack(&run, packet, packed);
            packet->waits = run.waits_received + 1;
            packed += packet->count;
            if (!usb_pipe_send(dap->pipe, packet->bytes, packet->size, dap->reply_size, error))
                return false;
        }
        if (run.received == run.sent)
            break;
        if (!receive(&run, &packets[run.received % USB_PIPE_MAX_DEPTH], result, error))
            return false;
    }
    if (result->ack == ACK_OK && count > 0 && run.skipped_to == count)
        result->ack = ACK_MISMATCH;
    swd->late_waits = MAX(run.waits_received, 1) - run.waits_at_write;
    return true;
}

bool dap_can_make_tokens(uint32_t dpidr)
{
    return __builtin_popcount(dpidr & 0xFFF) >= TOKEN_BITS;
}
