#include "options.h"

#include <stdlib.h>

#include "cpu/give_up.h"

#define LIST(name, field, argument, help)                                 \
    {                                                                     \
        name, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &(field), help, argument \
    }
#define TEXT(name, field, argument, help)                           \
    {                                                               \
        name, 0, 0, G_OPTION_ARG_FILENAME, &(field), help, argument \
    }
#define NUMBER(name, field, argument, help)                    \
    {                                                          \
        name, 0, 0, G_OPTION_ARG_INT, &(field), help, argument \
    }
#define FLAG(name, field, help)                             \
    {                                                       \
        name, 0, 0, G_OPTION_ARG_NONE, &(field), help, NULL \
    }

static Options options = { .seed = 1, .boot = 200000, .gap = 10000 };
static char *chip_name;

static const GOptionEntry entries[] = {
    LIST("elf", options.elfs, "FILE", "Flash this firmware; the first one boots"),
    TEXT("report", options.report, "FILE", "Write what the board saw, as JSON"),
    TEXT("chip", chip_name, "NAME", "The chip (generic)"),
    TEXT("cpu", options.chip.core, "NAME", "Another core for it: m0 m0plus m3 m4 m4f m7 m33"),
    NUMBER("part", options.chip.part, "ID", "Another part number for its ROM table"),
    TEXT("rom", options.chip.rom, "FILE", "A raw image to replace an RP chip's boot ROM"),
    LIST("probe", options.probes, "NAME", "A probe, or none (debugprobe); the first is wired"),
    LIST("ram", options.rams, "ADDRESS:BYTES", "More RAM than the firmware shows"),
    LIST("poke", options.pokes, "ADDRESS:WORD", "Write this after booting"),
    LIST("watch", options.watches, "ADDRESS:BYTES", "Report the lowest write to this stack"),
    NUMBER("follow-exception", options.chip.follow_exception, "NUMBER",
           "Report the true stack at each entry to this exception"),
    NUMBER("seed", options.seed, "N", "Seed the passing of time (1)"),
    NUMBER("boot", options.boot, "CYCLES", "Run this long before COMMAND starts (200000)"),
    NUMBER("gap", options.gap, "CYCLES", "Run this long, on average, in each wait (10000)"),
    LIST("fault", options.faults, "KIND[=N]@RESUMES+TRANSFERS", "Inject a fault at that place"),
    TEXT("pid-file", options.pid_file, "FILE", "Signal the process named here, and not COMMAND"),
    NUMBER("tar-wrap", options.chip.tar_wrap, "BYTES", "Where TAR wraps (as on the core)"),
    NUMBER("register-delay", options.chip.register_delay, "ACCESSES", "Make S_REGRDY this slow"),
    NUMBER("watchdog", options.chip.watchdog, "TRANSFERS", "Reset after so many spent halted"),
    NUMBER("max-khz", options.max_khz, "KHZ", "Garble transfers above this clock"),
    NUMBER("bus-clocks", options.bus_clocks, "N", "SWD clocks that an access takes, on a J-Link"),
    FLAG("no-pcsr", options.chip.lacks_pcsr, "The core has no DWT_PCSR"),
    FLAG("no-cyccnt", options.chip.lacks_cyccnt, "The core has no DWT_CYCCNT"),
    FLAG("cyccnt-stops-in-sleep", options.chip.cyccnt_stops_in_sleep, "As on many parts"),
    FLAG("holes-read-zero", options.chip.holes_read_zero, "Reads outside memory do not fault"),
    FLAG("sleep-reads-zero", options.chip.sleep_reads_zero, "Memory and PCSR read 0 in sleep"),
    FLAG("sleep-stalls", options.chip.sleep_stalls, "Reads of them wait for the core to wake"),
    FLAG("locked", options.chip.locked, "Read-out protection is on"),
    FLAG("secure-locked", options.chip.secure_locked, "Only Non-secure accesses are allowed"),
    FLAG("breaks-in-handlers", options.chip.breaks_in_handlers, "Have the M7's erratum 3092511"),
    FLAG("halted", options.halted, "An earlier debugger left the core halted"),
    FLAG("stale-replies", options.stale_replies, "An earlier debugger left replies unread"),
    FLAG("disconnected", options.disconnected, "No cable joins the probe to the chip"),
    FLAG("denied", options.denied, "The probes' nodes give nobody permission"),
    LIST(G_OPTION_REMAINING, options.command, "-- COMMAND...", NULL),
    { NULL },
};

Options options_parse(char **arguments)
{
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_summary(context, "Runs COMMAND with a virtual probe and chip.");
    g_option_context_add_main_entries(context, entries, NULL);
    g_auto(GStrv) words = g_strdupv(arguments);
    g_autoptr(GError) error = NULL;
    if (!g_option_context_parse_strv(context, &words, &error))
        give_up("%s", error->message);
    if (!options.elfs || !options.command || options.gap < 1)
        give_up("it takes --elf, a command and a gap above 0; see --help");

    options.chip.model = chip_model_named(chip_name ? chip_name : "generic");
    if (!options.probes)
        options.probes = g_strsplit("debugprobe", ",", 0);
    char ***lists[] = { &options.faults, &options.rams, &options.watches, &options.pokes };
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        if (!*lists[i])
            *lists[i] = g_new0(char *, 1);
    }
    return options;
}

void options_parse_pair(const char *text, uint32_t *first, uint32_t *second)
{
    char *end = NULL;
    *first = strtoul(text, &end, 0);
    if (*end != ':')
        give_up("%s is not two numbers with a colon between them", text);
    *second = strtoul(end + 1, NULL, 0);
}
