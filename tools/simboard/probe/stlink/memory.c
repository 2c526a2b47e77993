/* The commands that move many words: blocks, and the batch (RW_MISC). */
#include "probe/stlink/stlink.h"

enum { ITEM_ADDRESS = 1, ITEM_WRITE, ITEM_READ, ITEM_PORT = 5 };
enum { MAX_V2_ITEMS = 64, MAX_V3_ITEMS = 1227 };

static Block parse_block(const Stlink *probe)
{
    const uint8_t *command = probe->command;
    unsigned code = command[1];
    return (Block){ .port = command[8],
                    .csw = stlink_field(command + 9, 3) << 8,
                    .address = stlink_field(command + 2, 4),
                    .size = stlink_field(command + 6, 2),
                    .unit = code == 0x0C || code == 0x0D   ? 1
                            : code == 0x47 || code == 0x48 ? 2
                                                           : 4,
                    .read = code == 0x07 || code == 0x0C || code == 0x47 || code == 0x54,
                    .repeats = code == 0x50 || code == 0x54 };
}

size_t stlink_block_size(const Stlink *probe)
{
    Block block = parse_block(probe);
    /* A read of one byte returns two. */
    return block.read && block.size == 1 ? 2 : block.size;
}

static void access_block(Stlink *probe, uint8_t *bytes)
{
    Block block = parse_block(probe);
    size_t limit = block.unit > 1 ? MAX_DATA : stlink_is_from(probe, UINT8_MAX, 6) ? 512 : 64;
    probe->last_status = STATUS_FAULT;
    if (block.size == 0 || block.size > limit || (block.address | block.size) % block.unit)
        stlink_violation(probe, "a block of %zu bytes at 0x%08x, in units of %u", block.size,
                         block.address, block.unit);
    else if ((block.port || block.csw) && !stlink_is_from(probe, 32, 2))
        stlink_violation(probe, "a block with a port or a CSW, which this firmware may ignore");
    else
        probe->last_status = stlink_access_block(probe, block, bytes);
}

void stlink_read_block(Stlink *probe)
{
    /* A read that fails still has its full length. */
    while (probe->reply->len < stlink_block_size(probe))
        stlink_put(probe->reply, 0, 1);
    access_block(probe, probe->reply->data);
}

void stlink_write_block(Stlink *probe)
{
    access_block(probe, probe->data->data);
}

void stlink_block_status(Stlink *probe)
{
    stlink_put(probe->reply, probe->last_status, 4);
    stlink_put(probe->reply, probe->last_address, 4);
}

static size_t operands_offset(size_t items)
{
    return (items + 3) / 4 * 4;
}

size_t stlink_batch_size(const Stlink *probe)
{
    size_t items = stlink_field(probe->command + 2, 4);
    return operands_offset(items) + 4 * items;
}

size_t stlink_results_size(const Stlink *probe)
{
    return (size_t)8 * probe->batch_items;
}

typedef struct {
    bool has_port, has_address;
    unsigned port;
    uint32_t address;
} BatchState;

static Status run_item(Stlink *probe, BatchState *state, unsigned code, uint32_t *operand)
{
    if (code == ITEM_PORT) {
        *state = (BatchState){ .has_port = *operand < MAX_PORTS, .port = *operand };
        return stlink_check_port(probe, *operand);
    }
    if (code == ITEM_ADDRESS) {
        state->address = *operand;
        state->has_address = true;
        return STATUS_OK;
    }
    bool read = code == ITEM_READ;
    if (!state->has_port || !(read || (code == ITEM_WRITE && state->has_address))) {
        stlink_violation(probe, "batch item %u, where no other host sends it", code);
        return STATUS_FAULT;
    }
    state->has_address = false;
    return stlink_access_word(probe, state->port, probe->csw[state->port] & ~0xFFu,
                              read ? *operand : state->address, read, operand);
}

static void run_batch(Stlink *probe)
{
    const uint8_t *codes = probe->batch->data;
    const uint8_t *operands = codes + operands_offset(probe->batch_items);
    g_autoptr(GByteArray) statuses = g_byte_array_new();
    BatchState state = { 0 };
    bool goes_on = true;
    g_byte_array_set_size(probe->results, 0);
    for (size_t i = 0; i < probe->batch_items; i++) {
        uint32_t operand = stlink_field(operands + 4 * i, 4);
        Status status = goes_on ? run_item(probe, &state, codes[i], &operand) : STATUS_NOT_RUN;
        goes_on = status == STATUS_OK || probe->model->contrary;
        stlink_put(probe->results, codes[i] == ITEM_READ ? operand : 0, 4);
        stlink_put(statuses, status, 4);
    }
    g_byte_array_append(probe->results, statuses->data, statuses->len);
}

void stlink_take_batch(Stlink *probe)
{
    probe->batch_items = stlink_field(probe->command + 2, 4);
    if (probe->batch_items == 0 ||
        probe->batch_items > (probe->model->hardware == 2 ? MAX_V2_ITEMS : MAX_V3_ITEMS))
        stlink_violation(probe, "a batch of %u items", probe->batch_items);
    g_byte_array_set_size(probe->batch, 0);
    g_byte_array_append(probe->batch, probe->data->data, probe->data->len);
    if (!probe->model->contrary)
        run_batch(probe);
}

void stlink_give_results(Stlink *probe)
{
    if (probe->batch_items == 0)
        stlink_violation(probe, "the results of no batch");
    else if (probe->model->contrary)
        run_batch(probe);
    g_byte_array_append(probe->reply, probe->results->data, probe->results->len);
    probe->batch_items = 0;
}
