#include "probe/cmsis_dap/transfer.h"

enum { ITEM_REQUEST = 0x0F, ITEM_MATCH = 1 << 4, ITEM_MASK = 1 << 5, ITEM_TIMESTAMP = 1 << 7 };
enum { RESULT_MISMATCH = 1 << 4, ORBTRACE_MISMATCH = 1 << 5 };

/* One Transfer command under way. */
typedef struct {
    Exchange *exchange;
    Dap *probe;
    bool read_posted, write_unconfirmed;
    bool has_result; /* Something has been on the wire. */
    uint32_t last_word;
} Sequence;

Ack transfer_once(Dap *probe, unsigned request, uint32_t *data)
{
    if (!probe->connected || !probe->base.wired)
        return ACK_NONE;
    return board_transfer(probe->base.board, probe->base.khz, request & ITEM_REQUEST, data);
}

static Ack transfer(Dap *probe, unsigned request, uint32_t *data)
{
    Ack ack = transfer_once(probe, request, data);
    for (unsigned retries = probe->wait_retries; ack == ACK_WAIT && retries > 0; retries--)
        ack = transfer_once(probe, request, data);
    return ack;
}

static Ack read_into_reply(Exchange *exchange, unsigned request)
{
    uint32_t data = 0;
    Ack ack = transfer(exchange->probe, request, &data);
    if (ack == ACK_OK)
        exchange_put(exchange, data, 4);
    return ack;
}

static Ack read_and_drop(Dap *probe, unsigned request)
{
    uint32_t data = 0;
    return transfer(probe, request, &data);
}

/* The probe's clock is the modelled one. */
static void stamp(Sequence *sequence, unsigned item)
{
    const Dap *probe = sequence->probe;
    Timing timing = dap_model_timing(probe->model);
    uint64_t now = (uint64_t)timing_microseconds(timing, probe->base.board->record->traffic);
    uint32_t period = probe->model->clock_period;
    if (item & ITEM_TIMESTAMP && !probe->model->omits_timestamps)
        exchange_put(sequence->exchange, period ? now % period : now, 4);
}

static Ack collect_posted_read(Sequence *sequence)
{
    bool posted = sequence->read_posted;
    sequence->read_posted = false;
    return posted ? read_into_reply(sequence->exchange, READ_RDBUFF) : ACK_OK;
}

static unsigned read_until_match(Dap *probe, unsigned item, uint32_t wanted)
{
    Ack ack = item & REQUEST_AP ? read_and_drop(probe, item) : ACK_OK;
    for (unsigned retries = probe->match_retries; ack == ACK_OK; retries--) {
        uint32_t data = 0;
        ack = transfer(probe, item, &data);
        if (ack == ACK_OK && (data & probe->match_mask) == wanted)
            break;
        /* Arm's firmware compares even after a read that failed. */
        if (ack != ACK_OK || retries == 0)
            return ack | RESULT_MISMATCH;
    }
    return ack;
}

static Ack post_read(Sequence *sequence, unsigned item)
{
    Ack ack = sequence->read_posted ? read_into_reply(sequence->exchange, item)
                                    : read_and_drop(sequence->probe, item);
    sequence->read_posted = true;
    if (ack == ACK_OK)
        stamp(sequence, item);
    return ack;
}

/* A write, or a read of the debug port. */
static Ack transfer_directly(Sequence *sequence, unsigned item, uint32_t data)
{
    Ack ack = transfer(sequence->probe, item, &data);
    if (ack == ACK_OK)
        stamp(sequence, item);
    if (ack == ACK_OK && item & REQUEST_READ)
        exchange_put(sequence->exchange, data, 4);
    return ack;
}

static unsigned perform_as_arm(Sequence *sequence, unsigned item, uint32_t operand)
{
    bool reads = item & REQUEST_READ;
    bool sets_mask = !reads && item & ITEM_MASK;
    if (!sets_mask)
        sequence->write_unconfirmed = !reads;
    if (reads && item & REQUEST_AP && !(item & ITEM_MATCH))
        return post_read(sequence, item);

    Ack ack = collect_posted_read(sequence);
    if (ack != ACK_OK)
        return ack;
    if (sets_mask) {
        sequence->probe->match_mask = operand;
        return ACK_OK;
    }
    if (reads && item & ITEM_MATCH)
        return read_until_match(sequence->probe, item, operand);
    return transfer_directly(sequence, item, operand);
}

/* dap-rs fetches each read at once, and never checks a last write. */
static unsigned perform_as_dap_rs(Sequence *sequence, unsigned item, uint32_t operand)
{
    Dap *probe = sequence->probe;
    if (!(item & REQUEST_READ)) {
        unsigned result = perform_as_arm(sequence, item, operand);
        sequence->has_result |= !(item & ITEM_MASK);
        sequence->write_unconfirmed = false;
        return result;
    }
    uint32_t data = 0;
    Ack ack = transfer(probe, item, &data);
    if (ack == ACK_OK && item & REQUEST_AP)
        ack = transfer(probe, READ_RDBUFF, &data);
    sequence->has_result = true;
    if (ack == ACK_OK && !(item & ITEM_MATCH))
        exchange_put(sequence->exchange, data, 4);
    if (ack != ACK_OK || !(item & ITEM_MATCH))
        return ack;
    for (unsigned retries = probe->match_retries;
         retries > 0 && ack == ACK_OK && (data & probe->match_mask) != operand; retries--)
        ack = transfer(probe, item, &data);
    return (data & probe->match_mask) == operand ? ack : ack | RESULT_MISMATCH;
}

/* free-dap takes the retries of a match for the number of reads. With none, it compares whatever
 * word it last had. */
static unsigned perform_as_free_dap(Sequence *sequence, unsigned item, uint32_t operand)
{
    Dap *probe = sequence->probe;
    bool had_result = sequence->has_result;
    sequence->has_result = true;
    if (!(item & REQUEST_READ) || !(item & ITEM_MATCH)) {
        sequence->last_word = operand;
        return perform_as_arm(sequence, item, operand);
    }
    if (sequence->read_posted && item & REQUEST_AP)
        record_violation(
            probe->base.board->record,
            "a match behind a posted read, whose value this firmware runs as requests");
    unsigned result = collect_posted_read(sequence);
    if (result != ACK_OK)
        return result;
    sequence->write_unconfirmed = false;
    if (item & REQUEST_AP)
        read_and_drop(probe, item);
    result = had_result ? ACK_OK : 0;
    for (unsigned i = 0; i < probe->match_retries; i++) {
        result = transfer(probe, item, &sequence->last_word);
        if (result != ACK_OK || (sequence->last_word & probe->match_mask) == operand)
            break;
    }
    return (sequence->last_word & probe->match_mask) == operand ? result : result | RESULT_MISMATCH;
}

/* Orbtrace sends a mask down the wire as a write, so its own stays 0. It repeats a match that holds
 * for ever, reports one that fails in the wrong bit, and never checks a last write. */
static unsigned perform_as_orbtrace(Sequence *sequence, unsigned item, uint32_t operand)
{
    Dap *probe = sequence->probe;
    unsigned result = perform_as_arm(sequence, item & ~ITEM_MASK, operand);
    sequence->write_unconfirmed = false;
    if (item & ITEM_MATCH && result == ACK_OK) {
        record_violation(probe->base.board->record, "a match that holds, which hangs this probe");
        probe->hung = true;
    }
    return result == (ACK_OK | RESULT_MISMATCH) ? ACK_OK | ORBTRACE_MISMATCH
                                                : result & ~RESULT_MISMATCH;
}

static unsigned perform(Sequence *sequence, unsigned item, uint32_t operand)
{
    switch (sequence->probe->model->dialect) {
    case DIALECT_DAP_RS:
        return perform_as_dap_rs(sequence, item, operand);
    case DIALECT_FREE_DAP:
        return perform_as_free_dap(sequence, item, operand);
    case DIALECT_ORBTRACE:
        return perform_as_orbtrace(sequence, item, operand);
    default:
        return perform_as_arm(sequence, item, operand);
    }
}

static bool counts_failure(Dialect dialect, unsigned item)
{
    return dialect == DIALECT_DAP_RS || dialect == DIALECT_ORBTRACE ||
           (dialect == DIALECT_MISCOUNTING && item & REQUEST_AP);
}

void transfer_items(Exchange *exchange)
{
    Sequence sequence = { .exchange = exchange, .probe = exchange->probe };
    Dialect dialect = exchange->probe->model->dialect;
    exchange_take(exchange, 1);
    unsigned count = exchange_take(exchange, 1), done = 0, result = ACK_OK;
    size_t header = exchange->reply_size;
    exchange_put(exchange, 0, 2);

    for (unsigned i = 0; i < count; i++) {
        unsigned item = exchange_take(exchange, 1);
        bool has_operand = !(item & REQUEST_READ) || item & ITEM_MATCH;
        uint32_t operand = exchange_take(exchange, has_operand ? 4 : 0);
        if (result == ACK_OK && exchange->taken <= exchange->request_size) {
            result = perform(&sequence, item, operand);
            done += result == ACK_OK || counts_failure(dialect, item);
        }
    }
    exchange->transfer_failed |= result != ACK_OK;
    if (result == ACK_OK)
        result = sequence.write_unconfirmed ? read_and_drop(sequence.probe, READ_RDBUFF)
                                            : collect_posted_read(&sequence);
    exchange_put_at(exchange, header, done, 1);
    /* dap-rs leaves the result at 0 if it only set the mask. */
    bool has_result = dialect == DIALECT_DAP_RS ? sequence.has_result : count > 0;
    exchange_put_at(exchange, header + 1, has_result ? result : 0, 1);
}

static Ack read_block(Exchange *exchange, unsigned request, unsigned count, unsigned *done)
{
    bool posted = request & REQUEST_AP;
    Ack ack = posted ? read_and_drop(exchange->probe, request) : ACK_OK;
    while (ack == ACK_OK && *done < count) {
        ack = read_into_reply(exchange, posted && *done == count - 1 ? READ_RDBUFF : request);
        *done += ack == ACK_OK;
    }
    return ack;
}

static Ack write_block(Exchange *exchange, unsigned request, unsigned count, unsigned *done)
{
    Ack ack = ACK_OK;
    for (unsigned i = 0; i < count; i++) {
        uint32_t data = exchange_take(exchange, 4);
        if (ack == ACK_OK && exchange->taken <= exchange->request_size) {
            ack = transfer(exchange->probe, request, &data);
            *done += ack == ACK_OK;
        }
    }
    return ack == ACK_OK ? read_and_drop(exchange->probe, READ_RDBUFF) : ack;
}

void transfer_block(Exchange *exchange)
{
    exchange_take(exchange, 1);
    unsigned count = exchange_take(exchange, 2), done = 0;
    unsigned request = exchange_take(exchange, 1);
    size_t header = exchange->reply_size;
    exchange_put(exchange, 0, 3);
    if (count == 0)
        return;
    Ack ack = (request & REQUEST_READ ? read_block : write_block)(exchange, request, count, &done);
    exchange_put_at(exchange, header, done, 2);
    exchange_put_at(exchange, header + 2, ack, 1);
}
