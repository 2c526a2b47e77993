#include "session/session.h"

#include "probe/usb_probes.h"
#include "session/sleep_use.h"
#include "session/verify.h"
#include "target/cortex_m/chips.h"
#include "target/cortex_m/cortex_m.h"
#include "target/gdb/gdb.h"
#include "target/qemu/counting.h"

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

static bool open_cores(Link *link, const SessionConfig *config, Cores *cores, GError **error)
{
    SleepDepth sleep = deepest_sleep(config->image);
    int wanted = config->core;
    int last = wanted == ALL_CORES ? CORES_MAX - 1 : wanted;
    for (int number = 0; number <= last; number++) {
        Bus *bus;
        if (!cortex_m_next(link, &bus, error))
            return false;
        if (!bus)
            return cores->count > 0 || fail_no_core(wanted, number, error);
        if ((wanted == ALL_CORES || wanted == number) &&
            !cores_add(cores, number, cortex_m_open(bus, sleep, error)))
            return false;
    }
    return true;
}

static bool open_backend(Session *session, GError **error)
{
    SessionConfig *config = &session->config;
    if (config->backend == BACKEND_QEMU) {
        config->qemu.core = config->core;
        config->qemu.console = config->halts.console;
        return cores_add(&session->cores, config->core,
                         config->qemu.counts ? qemu_counting_open(&config->qemu, error)
                                             : qemu_target_open(&config->qemu, error));
    }
    if (config->backend == BACKEND_GDB) {
        GdbOptions gdb = { config->gdb, config->core, config->halts.console };
        return cores_add(&session->cores, config->core, gdb_target_open(&gdb, error));
    }
    UsbLinkOptions usb = { config->probe, config->openocd.khz, CHIP_TARGETSELS, config->reset };
    session->link = config->backend == BACKEND_OPENOCD ? openocd_link_open(&config->openocd, error)
                                                       : usb_link_open(&usb, error);
    return session->link && open_cores(session->link, config, &session->cores, error);
}

static bool check_may_run(const SessionConfig *config, const Core *core, GError **error)
{
    CoreState state;
    if (config->accepts_stopped || config->halts.resume || config->reset ||
        core->target->caps.halts_on_connect)
        return true;
    return core->target->ops->state(core->target, &state, error) &&
           (state != CORE_HALTED ||
            fail(error, FAILURE_TARGET,
                 "core %u is halted, by a debugger, a breakpoint or a run that was killed, and "
                 "is left so\nhint: add --resume to start it, or --reset",
                 core->number));
}

bool session_attach(Session *session, GError **error)
{
    const SessionConfig *config = &session->config;
    Cores *cores = &session->cores;
    if (!open_backend(session, error))
        return false;
    for (Core *core = cores->core; core < cores->core + cores->count; core++) {
        HaltHandlerOptions halts = config->halts;
        halts.resume |= core->target->caps.halts_on_connect;
        core->halt_handler = halt_handler_new(core->target, config->image, halts);
        core->activity = g_new0(Activity, 1);
    }

    /* Verifying comes before the reset, so that the samples after it begin at once. */
    Target *first = cores->core[0].target;
    if (config->verify && config->image && !first->caps.is_simulator &&
        !verify_code(first, config->image, error))
        return false;
    for (size_t i = 0; i < cores->count; i++)
        if (!check_may_run(config, &cores->core[i], error))
            return false;
    return true;
}

static bool start_core(const SessionConfig *config, const Core *core, GError **error)
{
    CoreState state;
    if (!core->target->ops->state(core->target, &state, error))
        return false;
    if (config->accepts_stopped && (!config->halts.resume || state != CORE_HALTED))
        return true;
    /* Our own reset does not count. */
    core->target->counts.resets = 0;
    if (state == CORE_RUNNING && core->target->caps.halts_on_connect)
        return core->target->ops->resume(core->target, error);
    return halt_handler_serve(core->halt_handler, state, error);
}

bool session_start(Session *session, GError **error)
{
    Target *first = session->cores.core[0].target;
    if (first->caps.is_simulator)
        return true;
    if (session->config.reset && !first->ops->reset(first, error))
        return false;
    for (size_t i = 0; i < session->cores.count; i++)
        if (!start_core(&session->config, &session->cores.core[i], error))
            return false;
    if (session->config.rtt.take)
        session->cores.rtt = rtt_reader_new(first, session->config.image, session->config.rtt);
    return true;
}

bool session_close(Session *session, GError **error)
{
    bool closed = true;
    rtt_reader_close(g_steal_pointer(&session->cores.rtt));
    while (session->cores.count > 0) {
        g_autoptr(GError) failure = NULL;
        const Core *core = &session->cores.core[--session->cores.count];
        halt_handler_free(core->halt_handler);
        g_free(core->activity);
        closed &= core->target->ops->close(core->target, &failure);
        error_add(error, failure);
    }
    session->cores.poller_count = 0;
    Link *link = g_steal_pointer(&session->link);
    if (link)
        link->ops->close(link);
    return closed;
}
