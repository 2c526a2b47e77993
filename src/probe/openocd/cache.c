#include "probe/openocd/cache.h"

#include "arm/debug_registers.h"

enum { CSW_CACHEABLE = 1 << 27 };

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

bool openocd_read_through_cache(OpenocdServer *server, const char *target, GString *undo,
                                GError **error)
{
    g_autofree char *set_bit = g_strdup_printf(
        "set before [$dap apcsw]; $dap apcsw %#x %#x; string equal $before [$dap apcsw]",
        CSW_CACHEABLE, CSW_CACHEABLE);
    g_autofree char *script = on_port_of(target, set_bit);
    bool has_dap;
    const char *was_set = openocd_server_try(server, script, &has_dap, error);
    if (!was_set || !has_dap)
        return was_set && check_cache_is_off(server, target, error);
    if (!g_str_equal(was_set, "1")) {
        g_autofree char *clear_bit = g_strdup_printf("$dap apcsw 0 %#x", CSW_CACHEABLE);
        g_autofree char *way_back = on_port_of(target, clear_bit);
        g_string_append(undo, way_back);
    }
    return true;
}
