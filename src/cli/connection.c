#include "cli/connection.h"

#include "cli/console.h"
#include "cli/probe_options.h"
#include "cli/values.h"
#include "target/gdb/gdb.h"
#include "target/qemu/qemu.h"

typedef struct {
    char *core;
    char *gdb;
    char *qemu;
    char **qemu_arguments;
    char *seed;
} Arguments;

struct Connection {
    Arguments arguments;
    const char *option;
    int core;
    Endpoint endpoint;
    QemuOptions qemu;
    ProbeOptions probe;
    Link *link;
};

Connection *connection_new(Options *options)
{
    Connection *connection = g_new0(Connection, 1);
    Arguments *arguments = &connection->arguments;
    const GOptionEntry entries[] = {
        { "gdb", 0, 0, G_OPTION_ARG_STRING, &arguments->gdb, "Use a GDB server", "[HOST:]PORT" },
        { "qemu", 0, 0, G_OPTION_ARG_STRING, &arguments->qemu,
          "Run the firmware on qemu-system-arm", "MACHINE" },
        { "qemu-arg", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &arguments->qemu_arguments,
          "One more argument for QEMU; may be repeated", "ARG" },
        { "seed", 0, 0, G_OPTION_ARG_STRING, &arguments->seed,
          "Repeat a run on QEMU exactly: the same N gives the same samples", "N" },
        { "core", 0, 0, G_OPTION_ARG_STRING, &arguments->core, "Which core, or all (default: 0)",
          "N" },
        { 0 },
    };
    probe_options_add(&connection->probe, options);
    options_add(options, SECTION_TARGET, entries);
    return connection;
}

void connection_free(Connection *connection)
{
    probe_options_clear();
    g_free(connection);
}

static bool check_one_target(Connection *connection, GError **error)
{
    const Arguments *arguments = &connection->arguments;
    const struct {
        const char *option;
        bool given;
    } ways[] = {
        { "--probe", connection->probe.selector },
        { "--openocd", connection->probe.openocd },
        { "--openocd-config", probe_options_start_openocd() },
        { "--gdb", arguments->gdb },
        { "--qemu", arguments->qemu },
    };
    const char *chosen = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++) {
        if (ways[i].given && chosen)
            return fail(error, FAILURE_INPUT, "%s and %s each choose a target\nhint: keep one",
                        chosen, ways[i].option);
        chosen = ways[i].given ? ways[i].option : chosen;
    }
    connection->option = chosen;
    if (connection->probe.speed && (arguments->gdb || arguments->qemu))
        return fail(error, FAILURE_INPUT,
                    "--speed is for a probe or OpenOCD, not for %s\nhint: leave it out", chosen);
    return arguments->qemu || !arguments->qemu_arguments ||
           fail(error, FAILURE_INPUT, "--qemu-arg is for --qemu\nhint: add --qemu MACHINE");
}

static bool parse_core(Connection *connection, GError **error)
{
    const Arguments *arguments = &connection->arguments;
    if (g_strcmp0(arguments->core, "all") == 0) {
        connection->core = ALL_CORES;
        return (!arguments->gdb && !arguments->qemu) ||
               fail(error, FAILURE_INPUT,
                    "--core all needs a probe or OpenOCD\nhint: name one core, as in --core 1");
    }
    uint64_t core = 0;
    bool parsed = value_count("--core", arguments->core, 0, CORES_MAX - 1, &core, error);
    connection->core = (int)core;
    return parsed;
}

static bool apply_seed(const Arguments *arguments, GError **error)
{
    uint64_t seed;
    if (!arguments->seed)
        return true;
    if (!arguments->qemu)
        return fail(error, FAILURE_INPUT,
                    "--seed is for --qemu: no other target runs the same way twice\n"
                    "hint: leave it out");
    if (!value_count("--seed", arguments->seed, 0, UINT32_MAX, &seed, error))
        return false;
    g_random_set_seed((uint32_t)seed);
    return true;
}

bool connection_check(Connection *connection, GError **error)
{
    const Arguments *arguments = &connection->arguments;
    return check_one_target(connection, error) && parse_core(connection, error) &&
           apply_seed(arguments, error) && probe_options_check(&connection->probe, error) &&
           (!arguments->gdb ||
            endpoint_parse("--gdb", arguments->gdb, &connection->endpoint, error));
}

const char *connection_option(const Connection *connection)
{
    return connection->option;
}

bool connection_is_simulated(const Connection *connection)
{
    return connection->arguments.qemu;
}

bool connection_implies_resume(const Connection *connection)
{
    return connection->arguments.gdb;
}

static Target *open_qemu(Connection *connection, Intent intent, GError **error)
{
    connection->qemu = (QemuOptions){
        .machine = connection->arguments.qemu,
        .arguments = (const char *const *)connection->arguments.qemu_arguments,
        .elves = intent.elves,
        .core = connection->core,
        .duration = intent.duration,
        .samples = intent.samples,
        .console = console_write,
    };
    return qemu_target_open(&connection->qemu, error);
}

bool connection_open(Connection *connection, Intent intent, Cores *cores, GError **error)
{
    const Arguments *arguments = &connection->arguments;
    if (arguments->qemu)
        return cores_add(cores, connection->core, open_qemu(connection, intent, error));
    if (arguments->gdb) {
        GdbOptions options = { connection->endpoint, connection->core, console_write };
        return cores_add(cores, connection->core, gdb_target_open(&options, error));
    }
    connection->link = probe_options_open(&connection->probe, error);
    return connection->link && probe_open_cores(connection->link, connection->core, cores, error);
}

const char *connection_details(const Connection *connection)
{
    return connection->link ? connection->link->details : NULL;
}

bool connection_close(Connection *connection, Cores *cores, GError **error)
{
    bool closed = true;
    while (cores->count > 0) {
        g_autoptr(GError) failure = NULL;
        Target *target = cores->core[--cores->count].target;
        closed &= target->ops->close(target, &failure);
        error_add(error, failure);
    }
    Link *link = g_steal_pointer(&connection->link);
    if (link)
        link->ops->close(link);
    return closed;
}
