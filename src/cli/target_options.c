#include "cli/target_options.h"

#include "cli/values.h"

enum { MAX_KHZ = 200000 };

/* Only a callback sees two options in their order. */
static gboolean add_openocd_argument(const char *option, const char *value, void *data,
                                     GError **error G_GNUC_UNUSED)
{
    GPtrArray *arguments = data;
    g_ptr_array_add(arguments, g_strdup(g_str_has_suffix(option, "config") ? "-f" : "-c"));
    g_ptr_array_add(arguments, g_strdup(value));
    return true;
}

void target_options_add(TargetOptions *target, Options *options)
{
    const GOptionEntry entries[] = {
        { "probe", 0, 0, G_OPTION_ARG_STRING, &target->probe,
          "Which debug probe, if there are several", "SERIAL|VID:PID[:SERIAL]" },
        { "speed", 0, 0, G_OPTION_ARG_STRING, &target->speed,
          "The SWD clock (default: 10000, or lower if the link needs it)", "KHZ" },
        { "openocd", 0, 0, G_OPTION_ARG_STRING, &target->openocd,
          "Use a running OpenOCD's Tcl port", "[HOST:]PORT" },
        { "openocd-config", 0, G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK, add_openocd_argument,
          "Start OpenOCD with this file; may be repeated", "FILE" },
        { "openocd-command", 0, G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK, add_openocd_argument,
          "Start OpenOCD with this command; may be repeated", "TEXT" },
        { "gdb", 0, 0, G_OPTION_ARG_STRING, &target->gdb, "Use a GDB server", "[HOST:]PORT" },
        { "qemu", 0, 0, G_OPTION_ARG_STRING, &target->qemu, "Run the firmware on qemu-system-arm",
          "MACHINE" },
        { "qemu-arg", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &target->qemu_arguments,
          "One more argument for QEMU; may be repeated", "ARG" },
        { "seed", 0, 0, G_OPTION_ARG_STRING, &target->seed,
          "Repeat a run on QEMU exactly: the same N gives the same samples", "N" },
        { "core", 0, 0, G_OPTION_ARG_STRING, &target->core, "Which core, or all (default: 0)",
          "N" },
        { 0 },
    };
    target->openocd_arguments = g_ptr_array_new_with_free_func(g_free);
    options_add_with_data(options, SECTION_TARGET, entries, target->openocd_arguments);
}

static bool choose_backend(TargetOptions *target, Backend *backend, GError **error)
{
    const struct {
        const char *option;
        bool given;
        Backend backend;
    } ways[] = {
        { "--probe", target->probe, BACKEND_USB },
        { "--openocd", target->openocd, BACKEND_OPENOCD },
        { "--openocd-config", target->openocd_arguments->len > 0, BACKEND_OPENOCD },
        { "--gdb", target->gdb, BACKEND_GDB },
        { "--qemu", target->qemu, BACKEND_QEMU },
    };
    *backend = BACKEND_USB;
    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++) {
        if (!ways[i].given)
            continue;
        if (target->chosen)
            return fail(error, FAILURE_INPUT, "%s and %s each choose a target\nhint: keep one",
                        target->chosen, ways[i].option);
        target->chosen = ways[i].option;
        *backend = ways[i].backend;
    }
    if (target->speed && (target->gdb || target->qemu))
        return fail(error, FAILURE_INPUT,
                    "--speed is for a probe or OpenOCD, not for %s\nhint: leave it out",
                    target->chosen);
    return target->qemu || !target->qemu_arguments ||
           fail(error, FAILURE_INPUT, "--qemu-arg is for --qemu\nhint: add --qemu MACHINE");
}

static bool parse_core(const TargetOptions *target, int *core, GError **error)
{
    if (g_strcmp0(target->core, "all") == 0) {
        *core = ALL_CORES;
        return (!target->gdb && !target->qemu) ||
               fail(error, FAILURE_INPUT,
                    "--core all needs a probe or OpenOCD\nhint: name one core, as in --core 1");
    }
    uint64_t number = 0;
    bool parsed = value_count("--core", target->core, 0, CORES_MAX - 1, &number, error);
    *core = (int)number;
    return parsed;
}

static bool apply_seed(const TargetOptions *target, GError **error)
{
    uint64_t seed;
    if (!target->seed)
        return true;
    if (!target->qemu)
        return fail(error, FAILURE_INPUT,
                    "--seed is for --qemu: no other target runs the same way twice\n"
                    "hint: leave it out");
    if (!value_count("--seed", target->seed, 0, UINT32_MAX, &seed, error))
        return false;
    g_random_set_seed((uint32_t)seed);
    return true;
}

bool target_options_resolve(TargetOptions *target, SessionConfig *config, GError **error)
{
    uint64_t khz = 0;
    if (!choose_backend(target, &config->backend, error) ||
        !parse_core(target, &config->core, error) || !apply_seed(target, error) ||
        !value_count("--speed", target->speed, 1, MAX_KHZ, &khz, error))
        return false;
    config->probe = target->probe;
    config->openocd.khz = (unsigned)khz;
    config->qemu.machine = target->qemu;
    config->qemu.arguments = (const char *const *)target->qemu_arguments;
    if (target->openocd_arguments->len > 0) {
        g_ptr_array_add(target->openocd_arguments, NULL);
        config->openocd.arguments = (const char *const *)target->openocd_arguments->pdata;
    }
    if (target->openocd)
        return endpoint_parse("--openocd", target->openocd, &config->openocd.endpoint, error);
    return !target->gdb || endpoint_parse("--gdb", target->gdb, &config->gdb, error);
}
