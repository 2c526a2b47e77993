/* CMSIS-DAP firmwares differ in all but plain reads and writes, and some hang on a request that
 * others obey. So each further feature is tested on DPIDR before it is used, the safest first. */
#include <string.h>

#include "probe/cmsis_dap/dap.h"

enum { MATCH_DPIDR = TRANSFER_READ | TRANSFER_MATCH, READ_DPIDR = TRANSFER_READ, MAX_ITEMS = 5 };

enum { MISMATCH = STATUS_OK | STATUS_MISMATCH };

/* One link error must not turn off a feature that works. */
enum { MAX_ATTEMPTS = 2 };

typedef struct {
    uint8_t request;
    uint32_t value;
} Item;

/* All zero for a reply to anything but DAP_Transfer. */
typedef struct {
    uint8_t count;
    uint8_t status;
    uint32_t words[2];
} Reply;

static bool exchange(Dap *dap, const Item *items, uint8_t count, Reply *reply, GError **error)
{
    uint8_t request[TRANSFER_HEADER_BYTES + MAX_ITEMS * sizeof(Item)] = { DAP_TRANSFER, 0, count };
    size_t size = TRANSFER_HEADER_BYTES;
    for (const Item *item = items; item < items + count; item++) {
        request[size++] = item->request;
        memcpy(request + size, &item->value, sizeof item->value);
        size += item->request == READ_DPIDR ? 0 : sizeof item->value;
    }
    const uint8_t *bytes;
    if (!usb_pipe_send(dap->pipe, request, size, dap->reply_size, error) ||
        !usb_pipe_receive(dap->pipe, &bytes, &size, error))
        return false;
    *reply = (Reply){ 0 };
    if (size >= TRANSFER_HEADER_BYTES && bytes[0] == DAP_TRANSFER) {
        *reply = (Reply){ .count = bytes[1], .status = bytes[2] };
        memcpy(reply->words, bytes + TRANSFER_HEADER_BYTES,
               MIN(size - TRANSFER_HEADER_BYTES, sizeof reply->words));
    }
    return true;
}

/* A match that fails under any mask comes first. Orbtrace hangs on a match that succeeds, and
 * writes a mask to ABORT; free-dap, with no retries, compares without reading. Both fail here. */
static bool test_mismatch(Dap *dap, bool *works, GError **error)
{
    const Item mismatch = { MATCH_DPIDR, ~dap->swd.dpidr };
    Reply reply;
    if (!exchange(dap, &mismatch, 1, &reply, error))
        return false;
    *works = reply.status == MISMATCH && reply.count <= 1;
    dap->count_excludes_failed = *works && reply.count == 0;
    return true;
}

/* A failed match must end its packet at the count that we expect, with the data before it intact.
 * The mask must persist into the next packet, and pass only the right value. */
static bool test_chaining(Dap *dap, bool *works, GError **error)
{
    const uint32_t dpidr = dap->swd.dpidr;
    const uint32_t mask = 0xFFF;
    const Item first_packet[] = { { TRANSFER_SET_MASK, mask },
                                  { MATCH_DPIDR, dpidr & mask },
                                  { READ_DPIDR, 0 },
                                  { MATCH_DPIDR, (dpidr & mask) ^ 2 },
                                  { TRANSFER_SET_MASK, 0 } };
    const Item second_packet[] = { { MATCH_DPIDR, dpidr & mask }, { TRANSFER_SET_MASK, 0 } };
    Reply first, second;
    if (!exchange(dap, first_packet, G_N_ELEMENTS(first_packet), &first, error) ||
        !exchange(dap, second_packet, G_N_ELEMENTS(second_packet), &second, error))
        return false;
    *works = first.status == MISMATCH && first.count == 3 + !dap->count_excludes_failed &&
             first.words[0] == dpidr && second.status == STATUS_OK && second.count == 2;
    dap->count_excludes_failed &= *works;
    return true;
}

/* A timestamp that was promised and is missing would shift every word after it. */
static bool test_timestamp(Dap *dap, bool *works, GError **error)
{
    const Item items[] = { { DP_SELECT | TRANSFER_TIMESTAMP, 0 }, { READ_DPIDR, 0 } };
    Reply reply;
    if (!exchange(dap, items, G_N_ELEMENTS(items), &reply, error))
        return false;
    *works = reply.status == STATUS_OK && reply.words[1] == dap->swd.dpidr;
    return true;
}

bool dap_test_features(Dap *dap, GError **error)
{
    bool matches = false;
    bool timestamps = false;
    for (int i = 0; i < MAX_ATTEMPTS && !matches; i++)
        if (!test_mismatch(dap, &matches, error) ||
            (matches && !test_chaining(dap, &matches, error)))
            return false;
    for (int i = 0; i < MAX_ATTEMPTS && dap->timestamp_hz && !timestamps; i++)
        if (!test_timestamp(dap, &timestamps, error))
            return false;
    dap->swd.traits.matches = matches && dap_can_make_tokens(dap->swd.dpidr);
    dap->swd.traits.clock_hz = timestamps ? dap->timestamp_hz : 0;
    return true;
}
