/* Changes OpenOCD's settings to suit sampling, and restores them.
 *
 * Each change adds the script that undoes it to the Tcl list ::fpprof_undo. That list lives in
 * OpenOCD, so the next run inherits it from one that was killed. */
#include <string.h>

#include "arm/debug_registers.h"
#include "probe/openocd/server.h"

enum { CSW_CACHEABLE = 1 << 27 };

typedef struct {
    Link link;
    OpenocdServer *server;
    char **names; /* of its Cortex-M targets */
    size_t next_name;
} OpenocdLink;

/* Names go back into scripts, where only these characters are sure to be inert. */
static bool is_plain(const char *name)
{
    return *name && name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-")] == '\0';
}

/* In an SMP group, seeing one core halted makes OpenOCD halt the others. */
static bool leave_group(OpenocdLink *openocd, const char *name, GError **error)
{
    return openocd_server_run(openocd->server, error,
                              "if {![catch {%s cortex_m smp} smp] && [string match on* $smp]} {"
                              "lappend ::fpprof_undo {%s cortex_m smp on}; %s cortex_m smp off}",
                              name, name, name);
}

/* 0 if the debug port is too old to have one, or if the adapter hides the port. */
static bool read_target_id(OpenocdLink *openocd, const char *name, uint32_t *id, GError **error)
{
    const char *text = openocd_server_run(
        openocd->server, error,
        "set id 0; catch {set dap [%s cget -dap];"
        "if {([string trim [$dap dpreg 0]] >> 12 & 15) >= 2} {set id [$dap dpreg 0x24]}}; set id",
        name);
    *id = text ? (uint32_t)g_ascii_strtoull(text, NULL, 0) : 0;
    return text;
}

/* `apcsw` works on the selected access port, which is the user's to choose. */
static char *on_port_of(const char *target, const char *script)
{
    return g_strdup_printf("set dap [%s cget -dap]; set port 0; catch {set port [%s cget -ap-num]};"
                           "set selected [string trim [$dap apsel]]; $dap apsel $port;"
                           "set result [%s]; $dap apsel $selected; set result;",
                           target, target, script);
}

static bool check_cache_is_off(OpenocdServer *server, const char *target, GError **error)
{
    const char *is_on = openocd_server_run(
        server, error, "expr {![catch {%s read_memory %#x 32 1} ccr] && ($ccr & %#x) != 0}", target,
        CCR, CCR_DC);
    return is_on && (!g_str_equal(is_on, "1") ||
                     fail(error, FAILURE_TARGET,
                          "the core's data cache is on, and this adapter cannot be told to read "
                          "through it, so stacks could be stale\n"
                          "hint: for an ST-Link, use interface/stlink-dap.cfg"));
}

/* Unless told otherwise, OpenOCD reads past a core's data cache, and so gets a stale stack. */
static bool read_through_cache(OpenocdServer *server, const char *target, GError **error)
{
    g_autofree char *clear_bit = g_strdup_printf("$dap apcsw 0 %#x", CSW_CACHEABLE);
    g_autofree char *undo = on_port_of(target, clear_bit);
    g_autofree char *set_bit =
        g_strdup_printf("set before [$dap apcsw]; $dap apcsw %#x %#x;"
                        "if {$before ne [$dap apcsw]} {lappend ::fpprof_undo {%s}}",
                        CSW_CACHEABLE, CSW_CACHEABLE, undo);
    g_autofree char *script = on_port_of(target, set_bit);
    bool has_dap;
    return openocd_server_try(server, script, &has_dap, error) &&
           (has_dap || check_cache_is_off(server, target, error));
}

static bool next_bus(Link *link, Bus **bus, GError **error)
{
    OpenocdLink *openocd = (OpenocdLink *)link;
    const char *name = openocd->names[openocd->next_name];
    *bus = NULL;
    if (!name)
        return true;
    if (!is_plain(name))
        return fail(error, FAILURE_TARGET,
                    "OpenOCD's target '%.100s' has a name that is not safe in a script\n"
                    "hint: name it with letters, digits, '.', '_' and '-' only",
                    name);
    uint32_t target_id;
    if (!leave_group(openocd, name, error) || !read_target_id(openocd, name, &target_id, error) ||
        !read_through_cache(openocd->server, name, error))
        return false;
    openocd->next_name++;
    *bus = openocd_bus_new(openocd->server, name);
    (*bus)->link = link;
    (*bus)->target_id = target_id;
    g_ptr_array_add(link->buses, *bus);
    return true;
}

static void close_link(Link *link)
{
    OpenocdLink *openocd = (OpenocdLink *)link;
    g_ptr_array_unref(link->buses);
    openocd_server_run(
        openocd->server, NULL,
        "foreach step [lreverse [lappend ::fpprof_undo]] {catch $step}; unset ::fpprof_undo");
    openocd_server_close(openocd->server);
    g_strfreev(openocd->names);
    g_free(link->description);
    g_free(openocd);
}

static bool check_version(OpenocdLink *openocd, GError **error)
{
    const char *command = openocd_server_run(openocd->server, error, "info commands read_memory");
    return command && (*command || fail(error, FAILURE_TARGET,
                                        "this OpenOCD is too old, or has not run `init`\n"
                                        "hint: use OpenOCD 0.12 or later, with a target's config"));
}

static bool list_targets(OpenocdLink *openocd, GError **error)
{
    const char *names = openocd_server_run(
        openocd->server, error,
        "join [lmap t [target names] {if {[$t cget -type] ni {cortex_m hla_target}} continue; "
        "set t}] \\n");
    openocd->names = names ? g_strsplit(names, "\n", -1) : NULL;
    return names;
}

/* No command tells whether a GDB is attached. But OpenOCD warns, only if one is, when it has been
 * too busy for a second to keep it alive. A GDB whose core is halted waits for no stop. */
static const char GDB_WAITS[] =
    "set waits 0; set exposed 0;"
    "foreach t [target names] {"
    "  if {[$t curstate] eq {running} && [$t cget -gdb-port] ne {disabled}} {set exposed 1}};"
    "if {$exposed} {"
    "  set level [regexp -inline {[-0-9]+} [debug_level]]; debug_level 1;"
    "  set waits [string match {*GDB alive*} [capture {after 1020; sleep 1}]];"
    "  debug_level $level};";

/* A poll that saw one of our halts would read every register, and report it to GDB. So does the one
 * poll that we need for reading registers, which is why a GDB that waits for a stop is refused. */
static bool stop_polling(OpenocdLink *openocd, bool is_shared, GError **error)
{
    const char *found =
        openocd_server_run(openocd->server, error,
                           "%s if {$waits} {list gdb} else "
                           "{catch poll state; if {![string match {*polling: off*} $state]} "
                           "{lappend ::fpprof_undo {poll on}}; poll off}",
                           is_shared ? GDB_WAITS : "set waits 0;");
    if (found && g_str_equal(found, "gdb"))
        return fail(error, FAILURE_TARGET,
                    "a GDB is running the firmware through this OpenOCD, and would take fpprof's "
                    "halts for stops\nhint: type Ctrl-C, `monitor resume` and `disconnect` in GDB");
    return found;
}

static bool set_speed(OpenocdLink *openocd, unsigned khz, GError **error)
{
    return openocd_server_run(
        openocd->server, error,
        "if {[regexp {[1-9][0-9]*} [adapter speed] before]} "
        "{lappend ::fpprof_undo [list adapter speed $before]}; adapter speed %u",
        khz);
}

Link *openocd_link_open(const OpenocdOptions *options, GError **error)
{
    static const LinkOps ops = { next_bus, close_link };
    OpenocdServer *server = openocd_server_open(options, error);
    if (!server)
        return NULL;
    OpenocdLink *openocd = g_new(OpenocdLink, 1);
    *openocd = (OpenocdLink){
        .link = { .ops = &ops,
                  .buses = g_ptr_array_new_with_free_func((GDestroyNotify)openocd_bus_close),
                  .description = g_strdup("OpenOCD") },
        .server = server,
    };
    if (check_version(openocd, error) && list_targets(openocd, error) &&
        stop_polling(openocd, !options->arguments, error) &&
        (!options->khz || set_speed(openocd, options->khz, error)))
        return &openocd->link;
    close_link(&openocd->link);
    return NULL;
}
