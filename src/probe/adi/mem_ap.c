#include "arm/debug_registers.h"
#include "probe/adi/access_port.h"

enum {
    CSW_SIZE_32 = 2,
    CSW_INCREMENT = 1 << 4,
    CSW_TRANSFER_FIELDS = 0xF3F, /* size, increment and mode */
    CSW_ERROR_MODES = 3 << 16,
    CSW_SECURE_ALLOWED = 1 << 23,
    CSW_PRIVILEGED_DATA = 3 << 24,
    CSW_CACHEABLE = 1 << 27, /* or an M7 answers from the memory behind its data cache */
    CSW_DEBUGGER_IS_MASTER = 1 << 29,
    CSW_NON_SECURE = 1 << 30
};

enum { TAR_WRAP = 1024, BANK_BYTES = 16, MIN_MEMORY_SIZE = 256 };

/* The largest plan fits, so that nothing is allocated while the core is halted. */
enum { RESERVED_TRANSFERS = 4096 };

typedef struct {
    Bus bus;
    DebugPort *port;
    uint32_t ap;
    uint32_t csw;
    bool csw_is_set;
    unsigned recoveries; /* the port's count when CSW was set */
    bool tar_is_known;
    uint32_t tar;
    GArray *transfers;
    GArray *ends; /* for each access, the number of transfers up to its last */
} MemAp;

static void add(MemAp *ap, Transfer transfer)
{
    g_array_append_val(ap->transfers, transfer);
}

static void add_at(MemAp *ap, uint32_t offset, Transfer transfer)
{
    DebugPort *port = ap->port;
    uint32_t select = ap->ap + (offset & ~0xFu);
    if (!port->select_is_known || port->select != select)
        add(ap, (Transfer){ .request = DP_SELECT, .value = select });
    port->select_is_known = true;
    port->select = select;
    transfer.request |= TRANSFER_AP | (offset & 0xC);
    add(ap, transfer);
}

static void set_tar(MemAp *ap, uint32_t address)
{
    if (!ap->tar_is_known || ap->tar != address)
        add_at(ap, AP_TAR, (Transfer){ .value = address });
    ap->tar_is_known = true;
    ap->tar = address;
}

/* Through BD0 to BD3, which leave TAR where it is. */
static void add_banked(MemAp *ap, uint32_t address, Transfer transfer)
{
    set_tar(ap, address & ~(BANK_BYTES - 1u));
    add_at(ap, AP_BD0 + address % BANK_BYTES, transfer);
}

static void add_incrementing(MemAp *ap, uint32_t address, Transfer transfer)
{
    set_tar(ap, address);
    add_at(ap, AP_DRW, transfer);
    ap->tar += 4;
    ap->tar_is_known = ap->tar % TAR_WRAP != 0 && !(transfer.request & TRANSFER_MATCH);
}

static bool is_at_debug_registers(const MemAp *ap)
{
    const DebugPort *port = ap->port;
    return port->select_is_known && port->select == ap->ap + AP_BD0 && ap->tar_is_known &&
           ap->tar == DHCSR;
}

/* The bank of BD0 lacks TAR, so going there and back costs two writes of SELECT. */
static bool is_worth_banking(const MemAp *ap, const Access *access, const Access *next)
{
    /* The next batch is likely to start with a halt. */
    bool stays = !next || (next->address - DHCSR < BANK_BYTES && !next->starts_section);
    return access->address - DHCSR < BANK_BYTES && (stays || is_at_debug_registers(ap));
}

static void add_word(MemAp *ap, uint32_t address, Transfer transfer, bool is_banked)
{
    /* A match reads twice, and the second word through DRW could lie past the end of memory. */
    bool might_overrun = transfer.request & TRANSFER_MATCH && (address + 4) % MIN_MEMORY_SIZE == 0;
    if (might_overrun || is_banked)
        add_banked(ap, address, transfer);
    else
        add_incrementing(ap, address, transfer);
}

static void add_transfers(MemAp *ap, const Access *access, bool is_banked)
{
    Transfer transfer = { .value = access->value, .mask = access->mask, .into = access->into };
    if (access->kind == ACCESS_WRITE) {
        transfer.request = access->into && ap->bus.traits.clock_hz ? TRANSFER_TIMESTAMP : 0;
        add_word(ap, access->address, transfer, is_banked);
    } else if (access->kind == ACCESS_MATCH) {
        transfer.request = TRANSFER_READ | TRANSFER_MATCH;
        add_word(ap, access->address, transfer, is_banked);
    } else {
        transfer.request = TRANSFER_READ;
        for (uint32_t i = 0; i < access->count; i++, transfer.into++)
            if (access->kind == ACCESS_POLL)
                add_banked(ap, access->address, transfer);
            else
                add_word(ap, access->address + 4 * i, transfer, is_banked && i == 0);
    }
}

/* `next` is NULL after the last. */
static void add_access(MemAp *ap, const Access *access, const Access *next)
{
    guint first = ap->transfers->len;
    /* The section before may end anywhere. */
    if (access->starts_section)
        ap->port->select_is_known = ap->tar_is_known = false;
    add_transfers(ap, access, is_worth_banking(ap, access, next));
    if (access->starts_section)
        g_array_index(ap->transfers, Transfer, first).starts_section = true;
    g_array_append_val(ap->ends, ap->transfers->len);
}

static void begin_batch(MemAp *ap)
{
    g_array_set_size(ap->transfers, 0);
    g_array_set_size(ap->ends, 0);
    if (ap->csw_is_set && ap->recoveries == ap->port->recoveries)
        return;
    add_at(ap, AP_CSW, (Transfer){ .value = ap->csw });
    ap->csw_is_set = true;
    ap->recoveries = ap->port->recoveries;
    ap->tar_is_known = false;
}

static bool run_batch(Bus *bus, const Access *batch, size_t count, BusOutcome *outcome,
                      GError **error)
{
    static const BusResult results[] = { [ACK_OK] = BUS_DONE,
                                         [ACK_MISMATCH] = BUS_DONE,
                                         [ACK_FAULT] = BUS_ERROR,
                                         [ACK_WAIT] = BUS_LINK_ERROR,
                                         [ACK_NONE] = BUS_LINK_ERROR };
    MemAp *ap = (MemAp *)bus;
    if (!debug_port_select(ap->port, error))
        return false;
    begin_batch(ap);
    for (size_t i = 0; i < count; i++)
        add_access(ap, &batch[i], i + 1 < count ? &batch[i + 1] : NULL);
    TransferResult result;
    if (!debug_port_run(ap->port, (Transfer *)ap->transfers->data, ap->transfers->len, &result,
                        error))
        return false;
    ap->tar_is_known &= result.ack == ACK_OK;
    *outcome = (BusOutcome){ .result = results[result.ack] };
    while (outcome->done < count && g_array_index(ap->ends, guint, outcome->done) <= result.done)
        outcome->done++;
    return true;
}

/* Guesses fill their packets, so going to DHCSR within a halt would often cost it one more. */
static bool run(Bus *bus, const Access *batch, size_t count, BusOutcome *outcome, GError **error)
{
    bool halts = count > 1 && batch[1].kind == ACCESS_WRITE && batch[1].address == DHCSR;
    if (halts && bus->traits.matches && !is_at_debug_registers((MemAp *)bus)) {
        uint32_t ignored;
        if (!run_batch(bus, (Access[]){ access_read(DEMCR, 1, &ignored) }, 1, outcome, error))
            return false;
        if (outcome->result != BUS_DONE)
            return true;
    }
    bool ran = run_batch(bus, batch, count, outcome, error);
    bus->is_at_dhcsr = is_at_debug_registers((MemAp *)bus);
    bus->late_trips = ((MemAp *)bus)->port->wire->swd->late_waits;
    return ran;
}

uint32_t ap_choose_csw(uint32_t found, uint32_t idr)
{
    uint32_t csw = found & ~(CSW_TRANSFER_FIELDS | CSW_ERROR_MODES | CSW_NON_SECURE);
    bool is_ahb5 = (idr & 0xF) != 1;
    if (!(found & CSW_SECURE_ALLOWED))
        csw |= CSW_NON_SECURE;
    return csw | CSW_SIZE_32 | CSW_INCREMENT | CSW_PRIVILEGED_DATA | CSW_CACHEABLE |
           (is_ahb5 ? 0 : CSW_DEBUGGER_IS_MASTER);
}

uint32_t ap_rom_table(uint32_t base)
{
    return base & 1 && base != UINT32_MAX ? base & ~0xFFFu : 0;
}

Bus *mem_ap_open(DebugPort *port, uint32_t address, GError **error)
{
    uint32_t csw, idr, base;
    if (!ap_read(port, address + AP_CSW, &csw, error) ||
        !ap_read(port, address + AP_IDR, &idr, error) ||
        !ap_read(port, address + AP_BASE, &base, error))
        return NULL;
    MemAp *ap = g_new(MemAp, 1);
    *ap = (MemAp){
        .bus = { .run = run,
                 .traits = port->wire->swd->traits,
                 .rom_table = ap_rom_table(base),
                 .target_id = port->target_id },
        .port = port,
        .ap = address,
        .csw = ap_choose_csw(csw, idr),
        .transfers = g_array_sized_new(false, false, sizeof(Transfer), RESERVED_TRANSFERS),
        .ends = g_array_sized_new(false, false, sizeof(guint), RESERVED_TRANSFERS),
    };
    return &ap->bus;
}

void mem_ap_free(Bus *bus)
{
    MemAp *ap = (MemAp *)bus;
    g_array_unref(ap->transfers);
    g_array_unref(ap->ends);
    g_free(ap);
}
