#include "probe/cmsis_dap/dap.h"

#include "probe/cmsis_dap/commands.h"

enum { ENDPOINT_OUT = 0x04, ENDPOINT_IN = 0x85 };

static const char *name_at(size_t index)
{
    return dap_model_at(index) ? dap_model_at(index)->name : NULL;
}

static Probe *create(size_t index)
{
    const DapModel *model = dap_model_at(index);
    Dap *probe = g_new(Dap, 1);
    *probe = (Dap){ .model = model, .request = g_byte_array_new(), .wait_retries = 100 };
    probe->base.khz = 1000;
    probe->base.usb = (UsbIdentity){
        .product = model->product,
        .interface = model->interface,
        .vendor_id = model->vendor_id,
        .product_id = model->product_id,
        .release = model->release,
        .high_speed = model->high_speed,
        .endpoint_out = ENDPOINT_OUT,
        .endpoint_in = ENDPOINT_IN,
        .link = model->link,
        .report_size = model->packet_size,
        .has_serial_port_first = model->has_serial_port_first,
        .has_class_zero = model->has_class_zero,
    };
    return &probe->base;
}

static unsigned capacity(const Dap *probe)
{
    return probe->model->true_count ? probe->model->true_count : probe->model->packet_count;
}

static size_t buffer_size(const Dap *probe)
{
    return probe->model->true_size ? probe->model->true_size : probe->model->packet_size;
}

static void queue_reply(Dap *probe, const uint8_t bytes[MAX_PACKET_SIZE], size_t size)
{
    const DapModel *model = probe->model;
    Reply *reply =
        probe_reply(&probe->base, bytes, model->link == LINK_BULK ? size : model->packet_size);
    if (reply->size < model->packet_size)
        reply->end = END_SHORT_PACKET;
    else
        reply->end = model->sends_zlp ? END_EMPTY_PACKET : END_UNMARKED;
}

static void leave_stale_replies(Probe *base)
{
    /* A Transfer that read one word. */
    static const uint8_t stale[MAX_PACKET_SIZE] = { 0x05, 1, ACK_OK, 0xEF, 0xBE, 0xAD, 0xDE };
    while (base->in_flight < capacity((Dap *)base))
        queue_reply((Dap *)base, stale, 7);
}

static void check_sizes(Dap *probe, Exchange *exchange)
{
    size_t limit = buffer_size(probe);
    Record *record = probe->base.board->record;
    if (exchange->taken > exchange->request_size)
        record_violation(record, "the request ends inside command 0x%02x", exchange->request[0]);
    if (MAX(exchange->request_size, exchange->reply_size) > limit)
        record_violation(record, "a request of %zu bytes with a reply of %zu, in packets of %zu",
                         exchange->request_size, exchange->reply_size, limit);
    exchange->reply_size = MIN(exchange->reply_size, limit);
}

static void execute(Dap *probe, const uint8_t *request, size_t size)
{
    Board *board = probe->base.board;
    if (probe->base.in_flight >= capacity(probe)) {
        record_violation(board->record, "dropped, because %u are in flight", probe->base.in_flight);
        return;
    }
    Exchange exchange = { .probe = probe, .request = request, .request_size = size };
    board_begin_packet(board, probe->base.waits);
    commands_execute(&exchange);
    board_end_packet(board);

    check_sizes(probe, &exchange);
    if (board->cut_next_reply)
        exchange.reply_size /= 2;
    board->cut_next_reply = false;
    if (!probe->hung)
        queue_reply(probe, exchange.reply, exchange.reply_size);
}

/* A request ends when the probe's buffer is full or, on a bulk endpoint, with a short packet. */
static void receive(Probe *base, const uint8_t *bytes, size_t size, bool ends_short)
{
    Dap *probe = (Dap *)base;
    GByteArray *request = g_byte_array_append(probe->request, bytes, size);
    if (request->len >= buffer_size(probe) ||
        (request->len && ends_short && base->usb.link == LINK_BULK)) {
        execute(probe, request->data, request->len);
        g_byte_array_set_size(request, 0);
    }
}

static Timing timing(const Probe *probe)
{
    return dap_model_timing(((const Dap *)probe)->model);
}

const ProbeKind cmsis_dap_kind = { name_at, create, receive, leave_stale_replies, timing };
