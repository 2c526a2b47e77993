/* Connects to a chip over SWD: the search for a clock, for debug ports, and for access ports. */
#include "probe/adi/access_port.h"
#include "probe/adi/clock_search.h"
#include "probe/adi/vendor_ports.h"

enum { MAX_PORTS = 8, TRIES_PER_PORT = 2 };

typedef struct {
    Link link;
    Wire wire;
    const uint32_t *all_targetsels;
    const uint32_t *targetsels; /* those that have not been tried yet */
    size_t port_count;
    DebugPort ports[MAX_PORTS];
    ApScan scan; /* of the last port */
} SwdLink;

static bool add_port(SwdLink *chip, uint32_t targetsel, bool *answers, GError **error)
{
    DebugPort *port = &chip->ports[chip->port_count];
    *port = (DebugPort){ .wire = &chip->wire, .targetsel = targetsel };
    if (!debug_port_connect(port, answers, error))
        return false;
    if (*answers) {
        chip->port_count++;
        chip->scan = (ApScan){ .port = port };
    }
    return true;
}

/* Multidrop ports first: asked with no TARGETSEL, they would all answer at once. */
static bool find_first_port(SwdLink *chip, bool *found, GError **error)
{
    *found = false;
    for (chip->targetsels = chip->all_targetsels; *chip->targetsels && !*found;
         chip->targetsels++) {
        bool is_first_instance = *chip->targetsels >> 28 == 0;
        if (is_first_instance && !add_port(chip, *chip->targetsels, found, error))
            return false;
    }
    return *found || add_port(chip, 0, found, error);
}

static bool find_next_port(SwdLink *chip, bool *found, GError **error)
{
    *found = false;
    for (; *chip->targetsels && !*found && chip->port_count < MAX_PORTS; chip->targetsels++)
        for (int i = 0; i < TRIES_PER_PORT && !*found; i++)
            if (!add_port(chip, *chip->targetsels, found, error))
                return false;
    return true;
}

static bool try_clock(void *context, unsigned *khz, bool *answers, GError **error)
{
    SwdLink *chip = context;
    Swd *swd = chip->wire.swd;
    *khz = swd->max_khz ? MIN(*khz, swd->max_khz) : *khz;
    return swd->ops->set_clock(swd, *khz, error) && find_first_port(chip, answers, error);
}

static bool next_bus(Link *link, Bus **bus, GError **error)
{
    SwdLink *chip = (SwdLink *)link;
    uint32_t ap;
    bool found = false;
    *bus = NULL;
    for (bool has_port = true; has_port && !found;)
        if (!ap_scan_next(&chip->scan, &ap, &found, error) ||
            (!found && !find_next_port(chip, &has_port, error)))
            return false;
    if (!found)
        return true;
    *bus = mem_ap_open(chip->scan.port, ap, error);
    if (!*bus)
        return false;
    (*bus)->link = link;
    g_ptr_array_add(link->buses, *bus);
    return true;
}

static void close_link(Link *link)
{
    SwdLink *chip = (SwdLink *)link;
    vendor_ports_close(&chip->ports[0]);
    for (size_t i = 0; i < chip->port_count; i++)
        if (!debug_port_disconnect(&chip->ports[i], link->holds_halted_core, NULL))
            break;
    g_ptr_array_unref(link->buses);
    chip->wire.swd->ops->close(chip->wire.swd);
    g_free(link->description);
    g_free(link->details);
    g_free(chip);
}

Link *swd_link_open(Swd *swd, const UsbLinkOptions *options, GError **error)
{
    static const LinkOps ops = { next_bus, close_link };
    SwdLink *chip = g_new0(SwdLink, 1);
    chip->link.ops = &ops;
    chip->link.buses = g_ptr_array_new_with_free_func((GDestroyNotify)mem_ap_free);
    chip->wire.swd = swd;
    chip->all_targetsels = options->targetsels;
    const ClockSearch search = { try_clock, chip, options->khz, swd->target_lacks_power, NULL };
    unsigned khz;
    if (!clock_search_run(&search, &khz, error) || !swd->ops->measure(swd, khz, error) ||
        !vendor_ports_open(&chip->ports[0], options->may_reset, error)) {
        close_link(&chip->link);
        return NULL;
    }
    chip->link.description = g_strdup_printf("%s at %u kHz", swd->name, khz);
    chip->link.details = g_strdup_printf("%s; DPIDR 0x%08x, TARGETID 0x%08x", swd->details,
                                         chip->ports[0].dpidr, chip->ports[0].target_id);
    return &chip->link;
}
