#include "session/entry_breakpoint.h"

#include "target/memory.h"

/* How far below the frame's aligned end an exception stacks the pc: without and with the FPU. */
static const uint32_t STACKED_PC_DEPTHS[] = { 0x08, 0x50 };

bool entries_contain(const Entries *entries, uint32_t address)
{
    for (size_t i = 0; entries && i < entries->count; i++)
        if (entries->address[i] == address)
            return true;
    return false;
}

bool tripwire_lay(Tripwire *tripwire, const Entries *entries, GError **error)
{
    Target *target = tripwire->target;
    Entries *laid = &tripwire->laid;
    for (; laid->count > 0; laid->count--)
        if (!target->ops->breakpoint(target, laid->address[laid->count - 1], false, error))
            return false;
    for (; entries && laid->count < entries->count; laid->count++) {
        laid->address[laid->count] = entries->address[laid->count];
        if (!target->ops->breakpoint(target, laid->address[laid->count], true, error)) {
            g_prefix_error(error, "cannot stop at %s: ", entries->name);
            return false;
        }
    }
    return true;
}

bool tripwire_is_repeat(Tripwire *tripwire, const Registers *registers)
{
    bool is_repeat = tripwire->expects_repeat && registers->value[CPU_SP] == tripwire->repeat_sp;
    tripwire->expects_repeat &= !is_repeat;
    return is_repeat;
}

static const Registers *read_registers(Tripwire *tripwire, GError **error)
{
    Target *target = tripwire->target;
    Plan plan = { .registers = REGISTER_BIT(CPU_PC) | REGISTER_BIT(CPU_XPSR) };
    Outcome outcome = { 0 };
    snapshot_clear(&tripwire->snapshot);
    bool read = target->ops->snapshot(target, &plan, &tripwire->snapshot, &outcome, error);
    return read ? &tripwire->snapshot.registers : NULL;
}

static bool step_off(Tripwire *tripwire, const Registers *before, GError **error)
{
    Target *target = tripwire->target;
    if (!target->ops->step(target, error))
        return false;
    if (target->ended)
        return true;
    /* Nothing holds back an NMI; and a replay or an early Cortex-M7 holds back no interrupt. */
    const Registers *after = read_registers(tripwire, error);
    if (!after)
        return false;
    if (!((before->value[CPU_XPSR] ^ after->value[CPU_XPSR]) & XPSR_EXCEPTION_MASK))
        return true;
    for (size_t i = 0; i < G_N_ELEMENTS(STACKED_PC_DEPTHS); i++) {
        uint32_t pc;
        bool readable;
        if (!target_read_word(target, (before->value[CPU_SP] & ~7u) - STACKED_PC_DEPTHS[i], &pc,
                              &readable, error))
            return false;
        tripwire->expects_repeat |= readable && pc == before->value[CPU_PC];
    }
    tripwire->repeat_sp = before->value[CPU_SP];
    return true;
}

bool tripwire_release(Tripwire *tripwire, const Registers *registers, const Entries *next,
                      GError **error)
{
    if (entries_contain(next, registers->value[CPU_PC]) &&
        !(tripwire_lay(tripwire, NULL, error) && step_off(tripwire, registers, error)))
        return false;
    return tripwire_lay(tripwire, next, error) &&
           tripwire->target->ops->resume(tripwire->target, error);
}

bool tripwire_finish(Tripwire *tripwire, GError **error)
{
    Target *target = tripwire->target;
    Entries laid = tripwire->laid;
    CoreState state;
    if (!tripwire_lay(tripwire, NULL, error) || !target->ops->state(target, &state, error))
        return false;
    if (state != CORE_HALTED)
        return true;
    const Registers *registers = read_registers(tripwire, error);
    return registers && (!entries_contain(&laid, registers->value[CPU_PC]) ||
                         target->ops->resume(target, error));
}
