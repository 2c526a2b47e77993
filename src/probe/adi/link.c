#include "probe/cmsis_dap/link.h"

#include "probe/adi/ap_scan.h"
#include "probe/adi/mem_ap.h"
#include "probe/cmsis_dap/feature_test.h"

enum { MAX_PORTS = 8, DEFAULT_KHZ = 10000, LOWEST_KHZ = 100, TRIES_PER_CLOCK = 2 };

typedef struct {
    Link link;
    UsbProbes *probes;
    Wire wire;
    unsigned khz;
    const uint32_t *targetsels; /* those that have not been tried yet */
    size_t port_count;
    DebugPort ports[MAX_PORTS];
    ApScan scan; /* of the last port */
} UsbLink;

static bool add_port(UsbLink *usb, uint32_t targetsel, bool *answers, GError **error)
{
    DebugPort *port = &usb->ports[usb->port_count];
    *port = (DebugPort){ .wire = &usb->wire, .targetsel = targetsel };
    if (!debug_port_connect(port, answers, error))
        return false;
    if (*answers) {
        usb->port_count++;
        usb->scan = (ApScan){ .port = port };
    }
    return true;
}

/* Multidrop ports first: asked with no TARGETSEL, they would all answer at once. */
static bool find_first_port(UsbLink *usb, const uint32_t *targetsels, bool *found, GError **error)
{
    *found = false;
    for (usb->targetsels = targetsels; *usb->targetsels && !*found; usb->targetsels++) {
        bool is_first_instance = *usb->targetsels >> 28 == 0;
        if (is_first_instance && !add_port(usb, *usb->targetsels, found, error))
            return false;
    }
    return *found || add_port(usb, 0, found, error);
}

static bool find_next_port(UsbLink *usb, bool *found, GError **error)
{
    *found = false;
    for (; *usb->targetsels && !*found && usb->port_count < MAX_PORTS; usb->targetsels++)
        for (int i = 0; i < TRIES_PER_CLOCK && !*found; i++)
            if (!add_port(usb, *usb->targetsels, found, error))
                return false;
    return true;
}

static bool connect_to_chip(UsbLink *usb, const UsbLinkOptions *options, GError **error)
{
    unsigned lowest = options->khz ? options->khz : LOWEST_KHZ;
    for (usb->khz = options->khz ? options->khz : DEFAULT_KHZ; usb->khz >= lowest; usb->khz /= 2) {
        if (!dap_set_clock(usb->wire.transfers.dap, usb->khz, error))
            return false;
        for (int i = 0; i < TRIES_PER_CLOCK; i++) {
            bool found;
            if (!find_first_port(usb, options->targetsels, &found, error))
                return false;
            if (found)
                return dap_trial_run(&usb->wire.transfers, error);
        }
    }
    return fail(error, FAILURE_TARGET,
                "no target answers the probe on SWD\n"
                "hint: check that the board has power and that SWDIO, SWCLK and GND are wired%s",
                options->khz ? "; or try a lower --speed" : "");
}

/* The figures are those of a full-speed probe and of a high-speed one. */
static BusTraits estimate_traits(const UsbLink *usb)
{
    const Dap *dap = usb->wire.transfers.dap;
    bool is_full_speed = dap->packet_size <= 64;
    double wait = dap->probe->is_hid && is_full_speed ? 1000 : is_full_speed ? 370 : 125;
    double packet = dap->probe->is_hid && is_full_speed ? 1000 : is_full_speed ? 80 : 10;
    double transfer = 46e3 / usb->khz;
    if (dap->depth == 1 || !usb->wire.transfers.matches)
        packet += wait;
    double byte = packet / (double)(dap->packet_size - 8);
    return (BusTraits){ .wait = wait + packet / 2,
                        .access = 2 * transfer + 6 * byte,
                        .word = transfer + 4 * byte,
                        .matches = usb->wire.transfers.matches,
                        .clock_hz = dap->timestamp_hz };
}

static bool next_bus(Link *link, Bus **bus, GError **error)
{
    UsbLink *usb = (UsbLink *)link;
    uint32_t ap;
    bool found = false;
    *bus = NULL;
    for (bool has_port = true; has_port && !found;)
        if (!ap_scan_next(&usb->scan, &ap, &found, error) ||
            (!found && !find_next_port(usb, &has_port, error)))
            return false;
    if (!found)
        return true;
    *bus = mem_ap_open(usb->scan.port, ap, error);
    if (!*bus)
        return false;
    (*bus)->link = link;
    (*bus)->traits = estimate_traits(usb);
    g_ptr_array_add(link->buses, *bus);
    return true;
}

static void close_link(Link *link)
{
    UsbLink *usb = (UsbLink *)link;
    for (size_t i = 0; i < usb->port_count && !link->holds_halted_core; i++)
        if (!debug_port_disconnect(&usb->ports[i], NULL))
            break;
    g_ptr_array_unref(link->buses);
    g_clear_pointer(&usb->wire.transfers.dap, dap_close);
    usb_probes_free(usb->probes);
    g_free(link->description);
    g_free(link->details);
    g_free(usb);
}

static bool open_probe(UsbLink *usb, const char *selector, GError **error)
{
    usb->probes = usb_probes_find(error);
    const UsbProbe *probe = usb->probes ? usb_probes_choose(usb->probes, selector, error) : NULL;
    usb->wire.transfers.dap = probe ? dap_open(usb->probes->context, probe, error) : NULL;
    return usb->wire.transfers.dap;
}

static char *describe_in_detail(const UsbLink *usb)
{
    const Dap *dap = usb->wire.transfers.dap;
    const UsbProbe *probe = dap->probe;
    return g_strdup_printf("%04x:%04x, bcdDevice %04x, %s, %zu packets of %zu bytes, %s value "
                           "matches; DPIDR 0x%08x, TARGETID 0x%08x",
                           probe->vendor_id, probe->product_id, probe->firmware,
                           probe->is_hid ? "HID" : "bulk", dap->depth, dap->packet_size,
                           usb->wire.transfers.matches ? "with" : "no", usb->ports[0].dpidr,
                           usb->ports[0].target_id);
}

Link *usb_link_open(const UsbLinkOptions *options, GError **error)
{
    static const LinkOps ops = { next_bus, close_link };
    UsbLink *usb = g_new0(UsbLink, 1);
    usb->link.ops = &ops;
    usb->link.buses = g_ptr_array_new_with_free_func((GDestroyNotify)mem_ap_free);
    if (!open_probe(usb, options->selector, error) || !connect_to_chip(usb, options, error)) {
        close_link(&usb->link);
        return NULL;
    }
    usb->link.description =
        g_strdup_printf("%s at %u kHz", usb->wire.transfers.dap->probe->product, usb->khz);
    usb->link.details = describe_in_detail(usb);
    return &usb->link;
}
