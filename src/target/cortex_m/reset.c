/* Resetting the chip through its cores. */
#include "base/clock.h"
#include "target/cortex_m/internal.h"

static const double RESET_TIMEOUT = 2;

static bool await_reset(CortexM *core, GError **error)
{
    bool has_begun = false;
    for (double deadline = clock_now() + RESET_TIMEOUT; clock_now() < deadline;) {
        uint32_t status;
        bool readable;
        if (!cortex_m_access(core, access_read(DHCSR, 1, &status), &readable, error))
            return false;
        bool is_in_reset = !readable || status & DHCSR_S_RESET_ST;
        if (has_begun && !is_in_reset)
            return true;
        has_begun |= is_in_reset;
    }
    return fail(error, FAILURE_TARGET,
                "the target does not %s\nhint: press its reset button, and leave out --reset",
                has_begun ? "come out of reset" : "reset when asked to");
}

static bool reset_core(CortexM *core, GError **error)
{
    uint32_t stale_status;
    const Access batch[] = { access_read(DHCSR, 1, &stale_status),
                             access_write(AIRCR, AIRCR_KEY | AIRCR_SYSRESETREQ) };
    BusOutcome outcome = { 0 };
    /* The reset may well cut off the answer to the write. */
    for (int i = 0; i < 3 && outcome.done == 0; i++)
        if (!cortex_m_try(core, batch, G_N_ELEMENTS(batch), &outcome, error))
            return false;
    Target *target = &core->target;
    CoreState state;
    core->halted_by = HALTED_BY_NONE;
    core->was_reset = true;
    return await_reset(core, error) && target->ops->state(target, &state, error) &&
           (state != CORE_HALTED || cortex_m_resume(target, error));
}

/* The first core comes last: it starts the others, and would wait for ever for one that runs. */
static bool reset_each_core(CortexM *core, GError **error)
{
    Link *link = core->bus->link;
    for (Bus *bus = core->bus; bus;)
        if (!link->ops->next_bus(link, &bus, error))
            return false;
    for (size_t i = link->buses->len; i--;) {
        CortexM other = cortex_m_on(link->buses->pdata[i]);
        const char *name;
        if (!cortex_m_name(&other, &name, error) ||
            (name && !reset_core(other.bus == core->bus ? core : &other, error)))
            return false;
    }
    return true;
}

bool cortex_m_reset(Target *target, GError **error)
{
    CortexM *core = (CortexM *)target;
    /* This sets C_DEBUGEN, without which a semihosting call early in the start-up would fault. */
    if (core->halted_by == HALTED_BY_NONE && !cortex_m_resume(target, error))
        return false;
    if (core->halted_by == HALTED_BY_OTHER && !cortex_m_take_over(core, error))
        return false;
    return core->resets_alone ? reset_each_core(core, error) : reset_core(core, error);
}
