/* Recognizes ST-Links, and finds the access ports behind one. */
#include "probe/driver.h"

#include "arm/debug_registers.h"
#include "probe/adi/access_port.h"
#include "probe/stlink/stlink.h"

enum { ST_VENDOR = 0x0483, REPLY_ENDPOINT = 0x81 };

static const struct {
    uint16_t product_id;
    uint8_t command_endpoint;
    const char *protocol;
} MODELS[] = {
    { 0x3748, 2, "ST-Link V2" },   { 0x3742, 1, "ST-Link V2-1" }, { 0x374A, 1, "ST-Link V2-1" },
    { 0x374B, 1, "ST-Link V2-1" }, { 0x3752, 1, "ST-Link V2-1" }, { 0x374E, 1, "ST-Link V3" },
    { 0x374F, 1, "ST-Link V3" },   { 0x3753, 1, "ST-Link V3" },   { 0x3754, 1, "ST-Link V3" },
    { 0x3755, 1, "ST-Link V3" },   { 0x3757, 1, "ST-Link V3" },
};

enum { MAX_APS = 16, MAX_ATTEMPTS = 3, DP_TARGETID = 0x24 };

typedef struct {
    Link link;
    Stlink probe;
    uint32_t target_id;
    unsigned next_ap;
} StlinkLink;

static InterfaceRank rank_interface(UsbDevice *device G_GNUC_UNUSED, const UsbInterface *interface,
                                    UsbProbe *probe)
{
    if (probe->vendor_id != ST_VENDOR || interface->bInterfaceNumber != 0 ||
        interface->bNumEndpoints < 2)
        return RANK_UNUSABLE;
    for (size_t i = 0; i < G_N_ELEMENTS(MODELS); i++) {
        if (MODELS[i].product_id != probe->product_id)
            continue;
        probe->protocol = MODELS[i].protocol;
        probe->out_endpoint = MODELS[i].command_endpoint;
        probe->in_endpoint = REPLY_ENDPOINT;
        probe->raw_serial_size = 12; /* as an old loader sends it */
        probe->packet_size = CLAMP(interface->endpoint[0].wMaxPacketSize, 64, 512);
        return RANK_VENDOR_PROTOCOL;
    }
    return RANK_UNUSABLE;
}

/* 0 if it cannot be read. */
static bool read_register(Stlink *probe, unsigned port, unsigned offset, uint32_t *value,
                          GError **error)
{
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        StlinkStatus status;
        if (port != STLINK_DEBUG_PORT && offset != AP_IDR)
            stlink_open_ap(probe, port);
        *value = stlink_read_register(probe, port, offset);
        if (!stlink_finish(probe, &status, error))
            return false;
        if (status == STLINK_OK || status == STLINK_BAD_AP)
            break;
        if (!stlink_recover(probe, error))
            return false;
    }
    return true;
}

/* 0 if it cannot be read. */
static bool read_cpuid(Stlink *probe, unsigned ap, uint32_t csw, uint32_t *cpuid, GError **error)
{
    g_autofree Bus *bus = stlink_bus_new(probe, ap, csw, 0);
    Access read = access_read(CPUID, 1, cpuid);
    BusOutcome outcome = { .result = BUS_ERROR };
    for (int attempt = 0; attempt < MAX_ATTEMPTS && outcome.result != BUS_DONE; attempt++)
        if (!bus->run(bus, &read, 1, &outcome, error))
            return false;
    *cpuid = outcome.result == BUS_DONE ? *cpuid : 0;
    return true;
}

static Bus *open_bus(StlinkLink *chip, unsigned ap, uint32_t idr, GError **error)
{
    Stlink *probe = &chip->probe;
    uint32_t csw, base, cpuid = 0;
    if (!read_register(probe, ap, AP_CSW, &csw, error) ||
        !read_register(probe, ap, AP_BASE, &base, error))
        return NULL;
    csw = ap_choose_csw(csw, idr);
    if (!probe->has_batch && !read_cpuid(probe, ap, csw, &cpuid, error))
        return NULL;
    Bus *bus = stlink_bus_new(probe, ap, csw, cpuid);
    bus->link = &chip->link;
    bus->rom_table = ap_rom_table(base);
    bus->target_id = chip->target_id;
    g_ptr_array_add(chip->link.buses, bus);
    return bus;
}

static bool next_bus(Link *link, Bus **bus, GError **error)
{
    StlinkLink *chip = (StlinkLink *)link;
    Stlink *probe = &chip->probe;
    *bus = NULL;
    while (chip->next_ap < (probe->opens_aps ? MAX_APS : 1)) {
        unsigned ap = chip->next_ap++;
        uint32_t idr;
        if (!read_register(probe, ap, AP_IDR, &idr, error))
            return false;
        if (ap_is_ahb(idr)) {
            *bus = open_bus(chip, ap, idr, error);
            return *bus;
        }
    }
    return probe->opens_aps || link->buses->len > 0 ||
           stlink_fail_too_old(probe, " to reach this chip's core", error);
}

static void free_link(Link *link)
{
    usb_pipe_close(((StlinkLink *)link)->probe.pipe);
    g_ptr_array_unref(link->buses);
    g_free(link->description);
    g_free(link->details);
    g_free(link);
}

static void close_link(Link *link)
{
    stlink_disconnect(&((StlinkLink *)link)->probe, link->holds_halted_core);
    free_link(link);
}

static bool connect_to_chip(StlinkLink *chip, unsigned khz, GError **error)
{
    Stlink *probe = &chip->probe;
    uint32_t dpidr;
    if (!stlink_connect(probe, khz, &dpidr, error))
        return false;
    unsigned version = dpidr_version(dpidr);
    if (version >= 3)
        return fail(error, FAILURE_TARGET,
                    "an ST-Link cannot reach this chip, whose debug port is ADIv6\n"
                    "hint: use a CMSIS-DAP probe or a J-Link");
    if (version == 2 && probe->has_batch &&
        !read_register(probe, STLINK_DEBUG_PORT, DP_TARGETID, &chip->target_id, error))
        return false;
    chip->link.description =
        g_strdup_printf("ST-Link V%uJ%u at %u kHz", probe->hardware, probe->firmware, probe->khz);
    chip->link.details = g_strdup_printf(
        "%s; DPIDR 0x%08x, TARGETID 0x%08x",
        probe->has_batch ? "with batches" : "no batches: newer firmware would shorten halts", dpidr,
        chip->target_id);
    return true;
}

static Link *open_link(UsbPipe *pipe, const UsbLinkOptions *options, GError **error)
{
    static const LinkOps ops = { next_bus, close_link };
    StlinkLink *chip = g_new0(StlinkLink, 1);
    chip->link = (Link){ .ops = &ops, .buses = g_ptr_array_new_with_free_func(g_free) };
    chip->probe.pipe = pipe;
    chip->probe.status = STLINK_OK;
    if (!stlink_identify(&chip->probe, error))
        free_link(&chip->link);
    else if (!connect_to_chip(chip, options->khz, error))
        close_link(&chip->link);
    else
        return &chip->link;
    return NULL;
}

const ProbeDriver stlink_driver = { rank_interface, open_link };
