/* Getting accesses through to a core, and undoing the changes that they make. */
#include <math.h>

#include "base/clock.h"
#include "target/cortex_m/internal.h"

enum { MAX_BUS_ERRORS = 3, MAX_LINK_ERRORS = 32 };

bool cortex_m_try(CortexM *core, const Access *batch, size_t count, BusOutcome *outcome,
                  GError **error)
{
    double start = clock_now();
    if (!core->bus->run(core->bus, batch, count, outcome, error))
        return false;
    if (core->halted_by == HALTED_BY_NONE)
        core->target.counts.live_trips += 1 + core->bus->late_trips;
    core->target.counts.owes_trip = core->bus->traits.matches && !core->bus->is_at_dhcsr;
    core->latency = fmin(core->latency, clock_now() - start);
    core->target.counts.link_errors += outcome->result == BUS_LINK_ERROR;
    return true;
}

bool cortex_m_run_with_retry(CortexM *core, const Access *batch, size_t count, bool *accepted,
                             GError **error)
{
    BusOutcome outcome;
    unsigned bus_errors = 0, link_errors = 0;
    do {
        if (!cortex_m_try(core, batch, count, &outcome, error))
            return false;
        bus_errors += outcome.result == BUS_ERROR;
        link_errors += outcome.result == BUS_LINK_ERROR;
    } while (outcome.result != BUS_DONE && bus_errors < MAX_BUS_ERRORS &&
             link_errors < MAX_LINK_ERRORS);

    bool done = outcome.result == BUS_DONE;
    core->target.counts.link_errors += done ? bus_errors : 0;
    if (accepted)
        *accepted = done;
    if (done || (accepted && link_errors < MAX_LINK_ERRORS))
        return true;
    return fail(error, FAILURE_TARGET,
                "every access to the target at 0x%08x fails\n"
                "hint: check its power and wiring, or try a lower --speed",
                batch[MIN(outcome.done, count - 1)].address);
}

CoreState cortex_m_note_status(CortexM *core, uint32_t dhcsr)
{
    /* A reset that lasts shows in several reads. */
    if (dhcsr & DHCSR_S_RESET_ST && !core->was_reset) {
        core->was_reset = true;
        core->target.counts.resets++;
    }
    if (dhcsr & DHCSR_S_HALT)
        return CORE_HALTED;
    if (dhcsr & DHCSR_S_LOCKUP)
        return CORE_LOCKED_UP;
    /* Some chips stop the debug bus in sleep, and it then reads as zeros. */
    return dhcsr & DHCSR_S_SLEEP || dhcsr == 0 ? CORE_SLEEPING : CORE_RUNNING;
}

/* Leaves the other bits as they are now, since the firmware may have changed them. */
static bool change_bits(CortexM *core, RegisterBits field, bool set, uint32_t *changed,
                        GError **error)
{
    uint32_t value;
    bool accepted;
    if (!cortex_m_access(core, access_read(field.address, 1, &value), &accepted, error))
        return false;
    uint32_t differing = accepted ? field.bits & (set ? ~value : value) : 0;
    *changed |= differing;
    if (!differing)
        return true;
    return cortex_m_access(core, access_write(field.address, value ^ differing), &accepted, error);
}

bool cortex_m_set_bits(CortexM *core, RegisterBits field, GError **error)
{
    for (size_t i = 0; i < core->override_count; i++)
        if (core->overrides[i].field.address == field.address &&
            core->overrides[i].field.bits == field.bits)
            return true;
    g_assert(core->override_count < MAX_OVERRIDES);
    Override *applied = &core->overrides[core->override_count++];
    *applied = (Override){ field, 0 };
    return change_bits(core, field, true, &applied->changed, error);
}

bool cortex_m_reapply_bits(CortexM *core, GError **error)
{
    for (size_t i = 0; i < core->override_count && core->was_reset; i++)
        if (!change_bits(core, core->overrides[i].field, true, &core->overrides[i].changed, error))
            return false;
    core->was_reset = false;
    return true;
}

bool cortex_m_restore_bits(CortexM *core, GError **error)
{
    while (core->override_count > 0) {
        Override *applied = &core->overrides[--core->override_count];
        RegisterBits undoing = { applied->field.address, applied->changed };
        if (undoing.bits && !change_bits(core, undoing, false, &applied->changed, error))
            return false;
    }
    return true;
}
