/* A core's memory through an ST-Link: in batches, in blocks, or word by word. */
#include "arm/debug_registers.h"
#include "probe/adi/access_port.h"
#include "probe/stlink/stlink.h"

enum { ITEM_ADDRESS = 1, ITEM_WRITE = 2, ITEM_READ = 3, ITEM_AP = 5 };
enum { MAX_V2_ITEMS = 64, MAX_ITEMS = STLINK_MAX_DATA / 8 };

/* Not every firmware is known to carry a block across the place where TAR may wrap. */
enum { TAR_WRAP = 1024, BANK_BYTES = 16 };

/* A block takes up to three more round trips than a batch, and a third of its time for a word. */
enum { MIN_BLOCK_BESIDE_BATCH = 48 };

static const uint32_t PRIVATE_BUS = 0xE0000000;

typedef struct {
    uint8_t code;
    uint32_t operand;
    uint32_t *into;
    size_t access; /* the index of the one that it is a part of */
} Item;

typedef struct {
    Bus bus;
    Stlink *probe;
    unsigned ap;
    uint32_t csw;
    /* Without the batch, the probe's memory commands use AP 0 and a CSW of their own. From this
     * address up, that is as good as ours. */
    uint64_t plain_from;
    bool csw_is_set;
    unsigned recoveries; /* the probe's count when CSW was set */
    bool tar_is_known;
    uint32_t tar;

    size_t done; /* accesses of this run */
    size_t item_count;
    Item items[MAX_ITEMS];
    uint8_t data[STLINK_MAX_DATA];
} StlinkBus;

static void set_csw(StlinkBus *bus)
{
    Stlink *probe = bus->probe;
    if (bus->csw_is_set && bus->recoveries == probe->recoveries)
        return;
    stlink_open_ap(probe, bus->ap);
    stlink_write_register(probe, bus->ap, AP_CSW, bus->csw);
    stlink_read_register(probe, STLINK_DEBUG_PORT, DP_RDBUFF);
    bus->csw_is_set = stlink_is_ok(probe);
    bus->recoveries = probe->recoveries;
    bus->tar_is_known = false;
}

/* Batches */

static void take_results(StlinkBus *bus, size_t count)
{
    Stlink *probe = bus->probe;
    for (size_t i = 0; i < count && stlink_is_ok(probe); i++) {
        bus->done = bus->items[i].access;
        uint32_t status = little_endian_32(probe->reply + 4 * (count + i));
        probe->status = status <= UINT8_MAX ? status : STLINK_INVALID_REPLY;
        if (bus->items[i].into)
            *bus->items[i].into = little_endian_32(probe->reply + 4 * i);
    }
}

/* Runs the items that have gathered, which end before access `next` or within it. */
static void flush(StlinkBus *bus, size_t next)
{
    size_t count = bus->item_count, operands = (count + 3) / 4 * 4;
    bus->item_count = 0;
    if (count > 0) {
        for (size_t i = 0; i < operands; i++)
            bus->data[i] = i < count ? bus->items[i].code : 0;
        for (size_t i = 0; i < count; i++)
            little_endian_put_32(bus->data + operands + 4 * i, bus->items[i].operand);
        stlink_send(bus->probe, STLINK_COMMAND(STLINK_SEND_BATCH, LITTLE_ENDIAN_32(count)),
                    bus->data, operands + 4 * count);
        stlink_query(bus->probe, STLINK_COMMAND(STLINK_FETCH_BATCH), 8 * count);
        take_results(bus, count);
    }
    if (stlink_is_ok(bus->probe))
        bus->done = next;
}

/* Keeps them in one batch. */
static void add_items(StlinkBus *bus, const Item *items, size_t count)
{
    if (bus->item_count + count > (bus->probe->hardware < 3 ? MAX_V2_ITEMS : MAX_ITEMS))
        flush(bus, items->access);
    if (bus->item_count == 0)
        bus->items[bus->item_count++] = (Item){ ITEM_AP, bus->ap, NULL, items->access };
    for (size_t i = 0; i < count; i++)
        bus->items[bus->item_count++] = items[i];
}

/* A batch may go on after a failure, so only halting, resuming and asking for a register may come
 * behind an access whose result is not in yet. */
static bool is_harmless(const Access *write)
{
    if (write->address == DCRSR)
        return !(write->value & DCRSR_REGWNR);
    return write->address == DHCSR && (write->value == DHCSR_HALT || write->value == DHCSR_RESUME);
}

static uint32_t address_of_word(const Access *read, uint32_t index)
{
    return read->address + (read->kind == ACCESS_POLL ? 0 : 4 * index);
}

static void add_to_batch(StlinkBus *bus, const Access *access, size_t index)
{
    if (access->kind == ACCESS_WRITE) {
        const Item items[] = { { ITEM_ADDRESS, access->address, NULL, index },
                               { ITEM_WRITE, access->value, NULL, index } };
        if (!is_harmless(access))
            flush(bus, index);
        add_items(bus, items, G_N_ELEMENTS(items));
        return;
    }
    for (uint32_t i = 0; i < access->count; i++)
        add_items(bus, &(Item){ ITEM_READ, address_of_word(access, i), access->into + i, index },
                  1);
}

/* Blocks */

static StlinkCommand block_command(StlinkBus *bus, uint8_t code, uint32_t address, size_t words)
{
    uint32_t ap_and_csw = bus->probe->has_batch ? (bus->csw & ~0xFFu) | bus->ap : 0;
    bus->csw_is_set &= bus->probe->has_batch;
    return STLINK_COMMAND(code, LITTLE_ENDIAN_32(address), LITTLE_ENDIAN_16(4 * words),
                          LITTLE_ENDIAN_32(ap_and_csw));
}

/* A block that fails looks like any other. */
static void check_block(StlinkBus *bus)
{
    stlink_call(bus->probe, STLINK_COMMAND(STLINK_BLOCK_STATUS), 12);
}

static size_t words_before_wrap(uint32_t address)
{
    return (TAR_WRAP - address % TAR_WRAP) / 4;
}

static void read_blocks(StlinkBus *bus, const Access *read)
{
    bool polls = read->kind == ACCESS_POLL;
    for (uint32_t done = 0; done < read->count && stlink_is_ok(bus->probe);) {
        uint32_t address = address_of_word(read, done);
        size_t words =
            MIN(read->count - done, polls ? STLINK_MAX_DATA / 4 : words_before_wrap(address));
        uint8_t code = polls ? STLINK_POLL_BLOCK : STLINK_READ_BLOCK;
        stlink_query(bus->probe, block_command(bus, code, address, words), 4 * words);
        for (size_t i = 0; i < words; i++)
            read->into[done++] = little_endian_32(bus->probe->reply + 4 * i);
        check_block(bus);
    }
}

static void write_block(StlinkBus *bus, const Access *writes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        little_endian_put_32(bus->data + 4 * i, writes[i].value);
    stlink_send(bus->probe, block_command(bus, STLINK_WRITE_BLOCK, writes->address, count),
                bus->data, 4 * count);
    check_block(bus);
}

/* How many accesses, from the first, are best done as blocks. */
static size_t block_length(const StlinkBus *bus, const Access *batch, size_t count)
{
    bool has_batch = bus->probe->has_batch;
    if (!has_batch && (batch->address < bus->plain_from || batch->kind == ACCESS_POLL))
        return 0;
    if (batch->kind != ACCESS_WRITE)
        return batch->count >= (has_batch ? MIN_BLOCK_BESIDE_BATCH : 2);
    size_t length = 0;
    while (length < MIN(count, words_before_wrap(batch->address)) &&
           batch[length].kind == ACCESS_WRITE && batch[length].address < PRIVATE_BUS &&
           batch[length].address == batch->address + 4 * length)
        length++;
    return length > 1 ? length : 0;
}

/* Word by word */

static void set_tar(StlinkBus *bus, uint32_t address)
{
    set_csw(bus);
    if (!bus->tar_is_known || bus->tar != address)
        stlink_write_register(bus->probe, bus->ap, AP_TAR, address);
    bus->tar_is_known = true;
    bus->tar = address;
}

/* The AP register through which to reach `address`. The banked ones leave TAR where it is. */
static unsigned aim_at(StlinkBus *bus, uint32_t address, bool is_one_of_many)
{
    set_tar(bus, is_one_of_many ? address : address - address % BANK_BYTES);
    if (!is_one_of_many)
        return AP_BD0 + address % BANK_BYTES;
    bus->tar += 4;
    bus->tar_is_known = bus->tar % TAR_WRAP != 0;
    return AP_DRW;
}

static void access_through_registers(StlinkBus *bus, const Access *access)
{
    Stlink *probe = bus->probe;
    if (access->kind == ACCESS_WRITE) {
        stlink_write_register(probe, bus->ap, aim_at(bus, access->address, false), access->value);
        stlink_read_register(probe, STLINK_DEBUG_PORT, DP_RDBUFF);
        return;
    }
    bool increments = access->kind == ACCESS_READ && access->count > 1;
    for (uint32_t i = 0; i < access->count; i++)
        access->into[i] = stlink_read_register(probe, bus->ap,
                                               aim_at(bus, address_of_word(access, i), increments));
}

/* These commands name no AP, and by one account go to the one that was opened last. */
static bool has_plain_words(const StlinkBus *bus, uint32_t address)
{
    return address >= bus->plain_from && bus->probe->open_aps <= 1;
}

static void access_plainly(StlinkBus *bus, const Access *access)
{
    Stlink *probe = bus->probe;
    uint32_t address = access->address;
    bus->csw_is_set = false;
    if (access->kind == ACCESS_WRITE) {
        stlink_call(probe,
                    STLINK_COMMAND(STLINK_WRITE_WORD, LITTLE_ENDIAN_32(address),
                                   LITTLE_ENDIAN_32(access->value)),
                    2);
        return;
    }
    for (uint32_t i = 0; i < access->count; i++)
        access->into[i] =
            stlink_call(probe, STLINK_COMMAND(STLINK_READ_WORD, LITTLE_ENDIAN_32(address)), 8);
}

/* Returns how many accesses it took care of. */
static size_t perform(StlinkBus *bus, const Access *batch, size_t index, size_t count)
{
    const Access *access = &batch[index];
    size_t length = block_length(bus, access, count - index);
    if (length == 0 && bus->probe->has_batch) {
        add_to_batch(bus, access, index);
        return 1;
    }
    flush(bus, index);
    if (length > 0 && access->kind == ACCESS_WRITE)
        write_block(bus, access, length);
    else if (length > 0)
        read_blocks(bus, access);
    else if (has_plain_words(bus, access->address))
        access_plainly(bus, access);
    else
        access_through_registers(bus, access);
    flush(bus, index + MAX(length, 1));
    return MAX(length, 1);
}

static bool run(Bus *base, const Access *batch, size_t count, BusOutcome *outcome, GError **error)
{
    StlinkBus *bus = (StlinkBus *)base;
    Stlink *probe = bus->probe;
    bus->done = 0;
    stlink_open_ap(probe, bus->ap);
    /* A batch has no CSW of its own. */
    if (probe->has_batch)
        set_csw(bus);
    for (size_t i = 0; i < count && stlink_is_ok(probe);)
        i += perform(bus, batch, i, count);
    flush(bus, count);

    StlinkStatus status;
    if (!stlink_finish(probe, &status, error))
        return false;
    *outcome = (BusOutcome){ BUS_DONE, bus->done };
    if (status == STLINK_OK)
        return true;
    outcome->result = stlink_is_bus_error(status) ? BUS_ERROR : BUS_LINK_ERROR;
    return stlink_recover(probe, error);
}

/* The probe's own CSW misses a data cache, and may be of the wrong security state. */
static uint64_t lowest_plain_address(unsigned ap, uint32_t cpuid)
{
    enum { PARTS_BEFORE_V8 = 0xC, PART_M7 = 0xC27 };
    unsigned part = cpuid >> 4 & 0xFFF;
    if (ap != 0 || part >> 8 != PARTS_BEFORE_V8)
        return UINT64_MAX;
    return part == PART_M7 ? PRIVATE_BUS : 0;
}

static BusTraits estimate_costs(const StlinkBus *bus)
{
    const Stlink *probe = bus->probe;
    bool is_high_speed = probe->hardware >= 3;
    double wait = is_high_speed ? 140 : 490, byte = is_high_speed ? 0.01 : 0.6;
    double transfer = 46e3 / probe->khz;
    /* An item of a batch takes TAR, DRW and RDBUFF, and 13 bytes of USB. */
    double item = 3 * transfer + 13 * byte;
    if (probe->has_batch)
        return (BusTraits){ .wait = wait, .access = item, .word = item };
    double word = bus->plain_from == 0 ? transfer + 4 * byte : wait;
    return (BusTraits){ .wait = wait, .access = 2 * wait, .word = word };
}

Bus *stlink_bus_new(Stlink *probe, unsigned ap, uint32_t csw, uint32_t cpuid)
{
    StlinkBus *bus = g_new0(StlinkBus, 1);
    bus->probe = probe;
    bus->ap = ap;
    bus->csw = csw;
    bus->plain_from = lowest_plain_address(ap, cpuid);
    bus->bus = (Bus){ .run = run, .traits = estimate_costs(bus) };
    return &bus->bus;
}
