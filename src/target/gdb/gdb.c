#include "target/gdb/gdb.h"

#include "arm/thumb.h"
#include "base/clock.h"
#include "os/signals.h"
#include "target/gdb/client.h"

static const double CONNECT_TIMEOUT = 5;
static const double PENDING_INTERRUPT_TIMEOUT = 1;
static const double MAX_WAIT = 0.05; /* between checks for signals */

typedef struct {
    Target target;
    GdbClient *client;
    TargetConsole console;
    GArray *breakpoints; /* of addresses */
    bool halted_itself;
    bool held; /* since a plan, which has reported how it found the core */
    bool lost;
    /* Our interrupt crossed a breakpoint's stop. OpenOCD then keeps it for the next resume. */
    bool interrupt_pending;
    double halted_at; /* 0 unless the present halt is one that counts */
} Gdb;

static Gdb *gdb_of(Target *target)
{
    return (Gdb *)target;
}

static bool is_running(const Gdb *gdb)
{
    return gdb_client_state(gdb->client) == GDB_RUNNING;
}

/* Passes on the result of a call to the client, and says whose failure it is. */
static bool checked(Gdb *gdb, bool succeeded, GError **error)
{
    if (!succeeded) {
        gdb->lost = true;
        g_prefix_error(error, "the %s failed: ", gdb->target.description);
        return false;
    }
    if (gdb_client_state(gdb->client) == GDB_EXITED && !gdb->target.ended)
        return target_note_exit(&gdb->target, gdb_client_exit_status(gdb->client), error);
    return true;
}

/* Serves a running core until `deadline`, and notes whether it halts. */
static bool watch(Gdb *gdb, double deadline, GError **error)
{
    if (!is_running(gdb))
        return true;
    if (!checked(gdb, gdb_client_wait(gdb->client, deadline, error), error))
        return false;
    gdb->halted_itself = !is_running(gdb) && !gdb->target.ended;
    return true;
}

/* A breakpoint may have come before our interrupt, whatever signal the server reports. */
static bool explain_stop(Gdb *gdb, GError **error)
{
    GdbState state = gdb_client_state(gdb->client);
    if (state == GDB_EXITED || (state == GDB_STOPPED && !gdb->breakpoints->len))
        return true;
    Registers registers = { 0 };
    if (!gdb_client_read_registers(gdb->client, REGISTER_BIT(CPU_PC), &registers, error))
        return false;
    uint32_t pc = registers.value[CPU_PC];
    uint8_t code[2];
    bool readable;
    if (!gdb_client_read(gdb->client, pc, code, sizeof code, &readable, error))
        return false;
    gdb->halted_itself = readable && code[1] == THUMB_BKPT_HIGH_BYTE;
    for (size_t i = 0; i < gdb->breakpoints->len; i++)
        gdb->halted_itself |= g_array_index(gdb->breakpoints, uint32_t, i) == pc;
    gdb->interrupt_pending =
        gdb->halted_itself && state == GDB_TRAPPED && !gdb_client_is_qemu(gdb->client);
    return true;
}

static bool halt(Gdb *gdb, GError **error)
{
    if (!watch(gdb, 0, error))
        return false;
    if (!is_running(gdb))
        return true;
    gdb->halted_at = clock_now();
    return checked(gdb, gdb_client_stop(gdb->client, error) && explain_stop(gdb, error), error);
}

static bool consume_interrupt(Gdb *gdb, GError **error)
{
    if (!gdb->interrupt_pending)
        return true;
    gdb->interrupt_pending = false;
    bool watched = watch(gdb, clock_now() + PENDING_INTERRUPT_TIMEOUT, error);
    gdb->halted_itself = gdb_client_state(gdb->client) == GDB_TRAPPED;
    return watched;
}

static bool gdb_resume(Target *target, GError **error)
{
    Gdb *gdb = gdb_of(target);
    if (gdb->halted_at)
        target->counts.halted_seconds += clock_now() - gdb->halted_at;
    gdb->halted_at = 0;
    gdb->held = gdb->halted_itself = false;
    if (is_running(gdb) || target->ended)
        return true;
    if (!checked(gdb, gdb_client_continue(gdb->client, error), error) ||
        !consume_interrupt(gdb, error))
        return false;
    return is_running(gdb) || gdb->halted_itself || target->ended ||
           checked(gdb, gdb_client_continue(gdb->client, error), error);
}

static bool find_state(Gdb *gdb, const Registers *registers, CoreState *found, GError **error)
{
    bool asleep;
    if (!gdb_client_is_asleep(gdb->client, &asleep, error))
        return false;
    uint32_t pc = registers_has(registers, CPU_PC) ? registers->value[CPU_PC] : 0;
    *found = is_lockup_address(pc) ? CORE_LOCKED_UP
             : gdb->halted_itself  ? CORE_HALTED
             : asleep              ? CORE_SLEEPING
                                   : CORE_RUNNING;
    return true;
}

static bool gdb_snapshot(Target *target, const Plan *plan, Snapshot *snapshot, Outcome *outcome,
                         GError **error)
{
    Gdb *gdb = gdb_of(target);
    if (!halt(gdb, error))
        return false;
    if (target->ended) {
        *outcome = (Outcome){ .result = PLAN_FAILED };
        return true;
    }
    Registers *registers = &snapshot->registers;
    if (!checked(gdb,
                 gdb_client_read_registers(gdb->client, plan->registers, registers, error) &&
                     (gdb->held || find_state(gdb, registers, &outcome->found, error)),
                 error))
        return false;
    gdb->held = true;
    if (!target_read_plan(target, plan, snapshot, outcome, error))
        return false;
    outcome->halted |= gdb->halted_itself;
    return outcome->halted || gdb_resume(target, error);
}

static bool gdb_state(Target *target, CoreState *state, GError **error)
{
    Gdb *gdb = gdb_of(target);
    if (!watch(gdb, 0, error))
        return false;
    *state = gdb->halted_itself ? CORE_HALTED : CORE_RUNNING;
    return true;
}

/* A server does nothing while the core runs, so each access to a running core is a short halt. */
static bool begin_access(Gdb *gdb, bool *was_running, GError **error)
{
    *was_running = is_running(gdb);
    return halt(gdb, error);
}

static bool end_access(Gdb *gdb, bool was_running, bool succeeded, GError **error)
{
    return checked(gdb, succeeded, error) &&
           (!was_running || gdb->halted_itself || gdb_resume(&gdb->target, error));
}

static bool gdb_read(Target *target, Span span, uint32_t *words, bool *readable, GError **error)
{
    Gdb *gdb = gdb_of(target);
    bool was_running;
    *readable = false;
    if (!begin_access(gdb, &was_running, error))
        return false;
    bool read = target->ended ||
                gdb_client_read(gdb->client, span.address, words, 4 * span.count, readable, error);
    return end_access(gdb, was_running, read, error);
}

static bool gdb_write(Target *target, Span span, const uint32_t *words, GError **error)
{
    Gdb *gdb = gdb_of(target);
    bool was_running;
    if (!begin_access(gdb, &was_running, error))
        return false;
    bool written =
        target->ended || gdb_client_write(gdb->client, span.address, words, 4 * span.count, error);
    return end_access(gdb, was_running, written, error);
}

static bool gdb_write_register(Target *target, CpuRegister number, uint32_t value, GError **error)
{
    Gdb *gdb = gdb_of(target);
    return checked(gdb, gdb_client_write_register(gdb->client, number, value, error), error);
}

static bool gdb_reset(Target *target, GError **error)
{
    Gdb *gdb = gdb_of(target);
    return halt(gdb, error) && checked(gdb, gdb_client_reset(gdb->client, error), error) &&
           gdb_resume(target, error);
}

static bool gdb_run_until(Target *target, double seconds, GError **error)
{
    Gdb *gdb = gdb_of(target);
    if (!gdb->halted_itself && !gdb_resume(target, error))
        return false;
    while (is_running(gdb) && !stop_requested() && target_now(target) < seconds)
        if (!watch(gdb, clock_now() + MIN(seconds - target_now(target), MAX_WAIT), error))
            return false;
    return true;
}

static bool gdb_breakpoint(Target *target, uint32_t address, bool set, GError **error)
{
    Gdb *gdb = gdb_of(target);
    bool was_running;
    if (!begin_access(gdb, &was_running, error))
        return false;
    if (target->ended)
        return true;
    if (set)
        g_array_append_val(gdb->breakpoints, address);
    for (guint i = 0; !set && i < gdb->breakpoints->len; i++)
        if (g_array_index(gdb->breakpoints, uint32_t, i) == address)
            g_array_remove_index_fast(gdb->breakpoints, i);
    return end_access(gdb, was_running, gdb_client_breakpoint(gdb->client, address, set, error),
                      error);
}

static bool gdb_step(Target *target, GError **error)
{
    Gdb *gdb = gdb_of(target);
    bool stepped = checked(gdb, gdb_client_step(gdb->client, error), error);
    gdb->interrupt_pending &= gdb_client_state(gdb->client) == GDB_TRAPPED;
    return stepped;
}

static bool release(Gdb *gdb, GError **error)
{
    if (gdb->interrupt_pending && !gdb->lost && !gdb_resume(&gdb->target, error))
        return false;
    /* Only QEMU must be told that its client is gone. */
    if (is_running(gdb) && (gdb->lost || !gdb_client_is_qemu(gdb->client)))
        return true;
    return halt(gdb, error) &&
           (gdb->target.ended || checked(gdb, gdb_client_release(gdb->client, error), error));
}

static bool gdb_close(Target *target, GError **error)
{
    Gdb *gdb = gdb_of(target);
    /* Even after a failure, a server that still listens should not keep the core halted. */
    GError **report = gdb->lost ? NULL : error;
    bool released = release(gdb, report);
    gdb_client_free(gdb->client);
    g_array_unref(gdb->breakpoints);
    g_free(target->description);
    g_free(gdb);
    return released || !report;
}

static const TargetOps GDB_OPS = {
    .snapshot = gdb_snapshot,
    .resume = gdb_resume,
    .state = gdb_state,
    .read = gdb_read,
    .write = gdb_write,
    .write_register = gdb_write_register,
    .reset = gdb_reset,
    .close = gdb_close,
    .run_until = gdb_run_until,
    .breakpoint = gdb_breakpoint,
    .step = gdb_step,
};

static void print(void *gdb, const char *text, size_t size)
{
    ((Gdb *)gdb)->console(text, size);
}

static bool attach(Gdb *gdb, const GdbOptions *options, GError **error)
{
    g_autoptr(GError) cause = NULL;
    Socket *socket = socket_connect(&options->endpoint, CONNECT_TIMEOUT, &cause);
    GdbClientOptions client_options = { .core = options->core, .print = print, .data = gdb };
    gdb->client = socket ? gdb_client_new(socket, client_options, &cause) : NULL;
    if (gdb->client)
        return true;
    const char *hint = cause->code == FAILURE_INPUT ? ""
                       : socket ? "\nhint: check that this is the server's GDB port, and that no "
                                  "other debugger is using it"
                                : "\nhint: start the server first; OpenOCD and pyOCD listen on "
                                  "3333, J-Link on 2331, and `qemu-system-arm -s` on 1234";
    return fail(error, cause->code, "cannot use the %s: %s%s", gdb->target.description,
                cause->message, hint);
}

Target *gdb_target_open(const GdbOptions *options, GError **error)
{
    g_autofree Gdb *gdb = g_new(Gdb, 1);
    g_autofree char *description =
        g_strdup_printf("GDB server at %s:%u", options->endpoint.host, options->endpoint.port);
    *gdb = (Gdb){
        .target = { .ops = &GDB_OPS,
                    .description = description,
                    .caps.halts_on_connect = true,
                    .costs = GDB_COSTS },
        .console = options->console,
    };
    if (!attach(gdb, options, error))
        return NULL;
    description = NULL;
    /* QEMU's WFE never sleeps, and its sleep has no true length. */
    gdb->target.caps.sees_sleep = !gdb_client_is_qemu(gdb->client);
    gdb->breakpoints = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    return (Target *)g_steal_pointer(&gdb);
}
