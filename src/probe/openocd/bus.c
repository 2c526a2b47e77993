/* A bus through one of OpenOCD's targets, on which a batch is one Tcl script.
 *
 * OpenOCD's own `halt` reads every register, so the core is halted and resumed through DHCSR
 * without its knowledge. That needs its polling off, and leaves it believing the core halted. */
#include "arm/debug_registers.h"
#include "arm/registers.h"
#include "probe/openocd/server.h"

/* Each command waits for the probe, as does every 12th word; and each script reads DHCSR. */
static const BusTraits TRAITS = { .wait = 500, .access = 450, .word = 40, .reads_registers = true };

typedef struct {
    Bus bus;
    OpenocdServer *server;
    char *name;
    GString *script;
} OpenocdBus;

/* For an adapter that keeps DHCSR to itself, OpenOCD's slow commands stand in. */
static void put_control(OpenocdBus *bus, uint32_t value)
{
    const char *name = bus->name;
    g_string_append_printf(
        bus->script, "if {[catch {%s write_memory %#x 32 %#x}]} {%s arp_poll; targets %s; %s};",
        name, DHCSR, value, name, name,
        value & DHCSR_C_HALT ? "halt" : "if {[[target current] curstate] eq {halted}} resume");
}

/* It reads a register in one round trip, but only of a core that it believes to be halted. */
static void put_register(OpenocdBus *bus, unsigned number)
{
    const char *name = bus->name;
    g_string_append_printf(bus->script,
                           "if {[%s curstate] ne {halted}} {%s arp_poll};"
                           "lappend words [lindex [%s get_reg -force %s] 1];",
                           name, name, name, register_name(number));
}

/* Any but a write to memory. */
static void put_access(OpenocdBus *bus, const Access *access)
{
    GString *script = bus->script;
    if (access->kind == ACCESS_REGISTER)
        put_register(bus, access->address);
    else if (access->kind == ACCESS_WRITE)
        put_control(bus, access->value);
    else if (access->kind == ACCESS_POLL)
        g_string_append_printf(script, "loop i 0 %u {lappend words [%s read_memory %#x 32 1]};",
                               access->count, bus->name, access->address);
    else
        g_string_append_printf(script, "lappend words [%s read_memory %#x 32 %u];", bus->name,
                               access->address, access->count);
}

/* Joins writes to consecutive words, and returns how many accesses that covers. */
static size_t put_run_of_writes(OpenocdBus *bus, const Access *batch, size_t count)
{
    size_t length = 0;
    while (length < count && batch[length].kind == ACCESS_WRITE &&
           batch[length].address == batch[0].address + 4 * length && batch[length].address != DHCSR)
        length++;
    if (length == 0)
        return 0;
    g_string_append_printf(bus->script, "%s write_memory %#x 32 {", bus->name, batch[0].address);
    for (size_t i = 0; i < length; i++)
        g_string_append_printf(bus->script, " %#x", batch[i].value);
    g_string_append(bus->script, "};");
    return length;
}

/* Its result is the number of accesses that took place, and then the words that they read. */
static void put_script(OpenocdBus *bus, const Access *batch, size_t count)
{
    g_string_assign(bus->script, "set done 0; set words {}; catch {");
    for (size_t done = 0; done < count;) {
        size_t written = put_run_of_writes(bus, batch + done, count - done);
        if (written == 0)
            put_access(bus, &batch[done]);
        done += MAX(written, 1);
        g_string_append_printf(bus->script, "set done %zu;", done);
    }
    g_string_append(bus->script, "}; concat $done [join $words]");
}

static bool take_number(const char **text, uint32_t *number)
{
    char *end;
    uint64_t value = g_ascii_strtoull(*text, &end, 0);
    bool is_valid = end != *text && value <= UINT32_MAX;
    *number = (uint32_t)value;
    *text = end;
    return is_valid;
}

static bool take_result(const char *text, const Access *batch, size_t count, BusOutcome *outcome)
{
    uint32_t done;
    if (!take_number(&text, &done) || done > count)
        return false;
    for (const Access *access = batch; access < batch + done; access++)
        for (uint32_t i = 0; i < access->count; i++)
            if (!take_number(&text, &access->into[i]))
                return false;
    *outcome = (BusOutcome){ done == count ? BUS_DONE : BUS_ERROR, done };
    return true;
}

static bool run(Bus *base, const Access *batch, size_t count, BusOutcome *outcome, GError **error)
{
    OpenocdBus *bus = (OpenocdBus *)base;
    put_script(bus, batch, count);
    bool succeeded;
    const char *result = openocd_server_try(bus->server, bus->script->str, &succeeded, error);
    return result && ((succeeded && take_result(result, batch, count, outcome)) ||
                      fail(error, FAILURE_TARGET,
                           "OpenOCD's reply makes no sense: %.200s\n"
                           "hint: fpprof needs OpenOCD 0.12 or later",
                           result));
}

Bus *openocd_bus_new(OpenocdServer *server, const char *name)
{
    OpenocdBus *bus = g_new(OpenocdBus, 1);
    *bus = (OpenocdBus){
        { .run = run, .traits = TRAITS }, server, g_strdup(name), g_string_sized_new(4096)
    };
    return &bus->bus;
}

void openocd_bus_close(Bus *base)
{
    OpenocdBus *bus = (OpenocdBus *)base;
    openocd_server_run(bus->server, NULL, "%s arp_poll", bus->name);
    g_string_free(bus->script, true);
    g_free(bus->name);
    g_free(bus);
}
