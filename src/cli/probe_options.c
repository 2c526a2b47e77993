#include "cli/probe_options.h"

#include "cli/values.h"
#include "probe/usb_probes.h"
#include "target/cortex_m/chips.h"
#include "target/cortex_m/cortex_m.h"

enum { HIGHEST_KHZ = 200000 };

/* Only a callback sees two options in their order, and those of the main group get no data. */
static GPtrArray *openocd_arguments;

static gboolean add_openocd_argument(const char *option, const char *value,
                                     void *data G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    if (!openocd_arguments)
        openocd_arguments = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(openocd_arguments, g_strdup(g_str_has_suffix(option, "config") ? "-f" : "-c"));
    g_ptr_array_add(openocd_arguments, g_strdup(value));
    return true;
}

void probe_options_add(ProbeOptions *probe, Options *options)
{
    const GOptionEntry entries[] = {
        { "probe", 0, 0, G_OPTION_ARG_STRING, &probe->selector,
          "Which CMSIS-DAP probe, if there are several", "SERIAL|VID:PID[:SERIAL]" },
        { "speed", 0, 0, G_OPTION_ARG_STRING, &probe->speed,
          "The SWD clock (default: 10000, or lower if the link needs it)", "KHZ" },
        { "openocd", 0, 0, G_OPTION_ARG_STRING, &probe->openocd, "Use a running OpenOCD's Tcl port",
          "[HOST:]PORT" },
        { "openocd-config", 0, G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK, add_openocd_argument,
          "Start OpenOCD with this file; may be repeated", "FILE" },
        { "openocd-command", 0, G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK, add_openocd_argument,
          "Start OpenOCD with this command; may be repeated", "TEXT" },
        { 0 },
    };
    options_add(options, SECTION_TARGET, entries);
}

void probe_options_clear(void)
{
    g_clear_pointer(&openocd_arguments, g_ptr_array_unref);
}

bool probe_options_start_openocd(void)
{
    return openocd_arguments;
}

bool probe_options_check(ProbeOptions *probe, GError **error)
{
    uint64_t khz = 0;
    if (!value_count("--speed", probe->speed, 1, HIGHEST_KHZ, &khz, error))
        return false;
    probe->parsed.khz = (unsigned)khz;
    if (openocd_arguments) {
        g_ptr_array_add(openocd_arguments, NULL);
        probe->parsed.arguments = (const char *const *)openocd_arguments->pdata;
    }
    return !probe->openocd ||
           endpoint_parse("--openocd", probe->openocd, &probe->parsed.endpoint, error);
}

Link *probe_options_open(const ProbeOptions *probe, GError **error)
{
    if (probe->openocd || probe->parsed.arguments)
        return openocd_link_open(&probe->parsed, error);
    return usb_link_open(&(UsbLinkOptions){ probe->selector, probe->parsed.khz, CHIP_TARGETSELS },
                         error);
}

static bool fail_no_core(int wanted, int found, GError **error)
{
    if (found == 0)
        return fail(error, FAILURE_TARGET,
                    "no Cortex-M core answers behind the debug port\n"
                    "hint: the chip may be locked against debugging (APPROTECT, RDP), held in "
                    "reset, or running its RISC-V cores");
    return fail(error, FAILURE_TARGET,
                "there is no core %d: %d core%s answer%s, counted from 0\n"
                "hint: a second core may be powered off until the firmware starts it",
                wanted, found, found > 1 ? "s" : "", found > 1 ? "" : "s");
}

bool probe_open_cores(Link *link, int wanted, Cores *cores, GError **error)
{
    int last = wanted == ALL_CORES ? CORES_MAX - 1 : wanted;
    for (int number = 0; number <= last; number++) {
        Bus *bus;
        if (!cortex_m_next(link, &bus, error))
            return false;
        if (!bus)
            return cores->count > 0 || fail_no_core(wanted, number, error);
        if ((wanted == ALL_CORES || wanted == number) &&
            !cores_add(cores, number, cortex_m_open(bus, error)))
            return false;
    }
    return true;
}
