#include "probe/probe.h"

#include "probe/commands.h"

Probe *probe_new(const ProbeModel *model, unsigned index, Board *board)
{
    Probe *probe = g_new(Probe, 1);
    *probe = (Probe){ model,       g_strdup_printf("SIM%04u", index + 1),
                      board,       index == 0,
                      .khz = 1000, .wait_retries = 100 };
    return probe;
}

static unsigned capacity(const Probe *probe)
{
    return probe->model->true_count ? probe->model->true_count : probe->model->packet_count;
}

static void queue_reply(Probe *probe, Reply *reply)
{
    if (probe->model->link != LINK_BULK)
        reply->size = probe->model->packet_size;
    g_queue_push_tail(&probe->replies, reply);
    probe->in_flight++;
}

void probe_leave_stale_replies(Probe *probe)
{
    /* A Transfer that read one word. */
    static const Reply stale = { 7, 0, { 0x05, 1, ACK_OK, 0xEF, 0xBE, 0xAD, 0xDE } };
    while (probe->in_flight < capacity(probe))
        queue_reply(probe, g_memdup2(&stale, sizeof stale));
}

static void check_sizes(Probe *probe, const Exchange *exchange)
{
    const ProbeModel *model = probe->model;
    size_t limit = model->true_size ? model->true_size : model->packet_size;
    Record *record = probe->board->record;
    if (exchange->taken > exchange->request_size)
        record_violation(record, "the request ends inside command 0x%02x", exchange->request[0]);
    if (MAX(exchange->request_size, exchange->reply->size) > limit)
        record_violation(record, "a request of %zu bytes with a reply of %zu, in packets of %zu",
                         exchange->request_size, exchange->reply->size, limit);
    exchange->reply->size = MIN(exchange->reply->size, limit);
}

void probe_receive(Probe *probe, const uint8_t *request, size_t size)
{
    Board *board = probe->board;
    if (probe->in_flight >= capacity(probe)) {
        record_violation(board->record, "dropped, because %u are in flight", probe->in_flight);
        return;
    }
    Exchange exchange = { probe, request, size, .reply = g_new0(Reply, 1) };
    exchange.reply->waits = probe->waits + 1;

    board_begin_packet(board, probe->waits);
    commands_execute(&exchange);
    board_end_packet(board);

    check_sizes(probe, &exchange);
    if (board->cut_next_reply)
        exchange.reply->size /= 2;
    board->cut_next_reply = false;
    if (probe->hung)
        g_free(exchange.reply);
    else
        queue_reply(probe, exchange.reply);
}

Reply *probe_fetch(Probe *probe)
{
    return g_queue_pop_head(&probe->replies);
}

void probe_retire(Probe *probe, Reply *reply)
{
    probe->waits = MAX(probe->waits, reply->waits);
    probe->in_flight--;
    g_free(reply);
}
