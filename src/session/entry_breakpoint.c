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

void entries_add(Entries *entries, uint32_t address)
{
    if (entries->count < ENTRIES_MAX && !entries_contain(entries, address))
        entries->address[entries->count++] = address;
}

bool entry_breakpoint_set(EntryBreakpoint *breakpoint, const Entries *entries, GError **error)
{
    Target *target = breakpoint->target;
    Entries *armed = &breakpoint->armed;
    for (; armed->count > 0; armed->count--)
        if (!target->ops->breakpoint(target, armed->address[armed->count - 1], false, error))
            return false;
    for (; entries && armed->count < entries->count; armed->count++) {
        armed->address[armed->count] = entries->address[armed->count];
        if (!target->ops->breakpoint(target, armed->address[armed->count], true, error)) {
            g_prefix_error(error, "cannot stop at %s: ", entries->name);
            return false;
        }
    }
    return true;
}

bool entry_breakpoint_is_repeat(EntryBreakpoint *breakpoint, const Registers *registers)
{
    bool is_repeat = breakpoint->expects_repeat &&
                     registers->value[CPU_SP] == breakpoint->repeat_sp &&
                     registers->value[CPU_PC] == breakpoint->repeat_pc;
    breakpoint->expects_repeat &= !is_repeat;
    return is_repeat;
}

static const Registers *read_registers(EntryBreakpoint *breakpoint, GError **error)
{
    Target *target = breakpoint->target;
    Plan plan = { .registers = REGISTER_BIT(CPU_PC) | REGISTER_BIT(CPU_XPSR) |
                               REGISTER_BIT(CPU_SP) | REGISTER_BIT(CPU_LR) };
    Outcome outcome = { 0 };
    snapshot_clear(&breakpoint->snapshot);
    bool read = target->ops->snapshot(target, &plan, &breakpoint->snapshot, &outcome, error);
    return read ? &breakpoint->snapshot.registers : NULL;
}

bool entry_breakpoint_step(EntryBreakpoint *breakpoint, Registers *registers, GError **error)
{
    Target *target = breakpoint->target;
    if (!entry_breakpoint_set(breakpoint, NULL, error) || !target->ops->step(target, error))
        return false;
    const Registers *after = target->ended ? registers : read_registers(breakpoint, error);
    if (after)
        *registers = *after;
    return after;
}

static bool step_off(EntryBreakpoint *breakpoint, const Registers *before, GError **error)
{
    Target *target = breakpoint->target;
    Registers after = *before;
    if (!entry_breakpoint_step(breakpoint, &after, error))
        return false;
    /* Nothing holds back an NMI; and a replay or an early Cortex-M7 holds back no interrupt. */
    if (!((before->value[CPU_XPSR] ^ after.value[CPU_XPSR]) & XPSR_EXCEPTION_MASK))
        return true;
    for (size_t i = 0; i < G_N_ELEMENTS(STACKED_PC_DEPTHS); i++) {
        uint32_t pc;
        bool readable;
        if (!target_read_word(target, (before->value[CPU_SP] & ~7u) - STACKED_PC_DEPTHS[i], &pc,
                              &readable, error))
            return false;
        breakpoint->expects_repeat |= readable && pc == before->value[CPU_PC];
    }
    breakpoint->repeat_pc = before->value[CPU_PC];
    breakpoint->repeat_sp = before->value[CPU_SP];
    return true;
}

bool entry_breakpoint_release(EntryBreakpoint *breakpoint, const Registers *registers,
                              const Entries *next, GError **error)
{
    if (entries_contain(next, registers->value[CPU_PC]) && !step_off(breakpoint, registers, error))
        return false;
    return entry_breakpoint_set(breakpoint, next, error) &&
           breakpoint->target->ops->resume(breakpoint->target, error);
}

bool entry_breakpoint_finish(EntryBreakpoint *breakpoint, GError **error)
{
    Target *target = breakpoint->target;
    Entries armed = breakpoint->armed;
    CoreState state;
    if (!entry_breakpoint_set(breakpoint, NULL, error) ||
        !target->ops->state(target, &state, error))
        return false;
    if (state != CORE_HALTED)
        return true;
    const Registers *registers = read_registers(breakpoint, error);
    return registers && (!entries_contain(&armed, registers->value[CPU_PC]) ||
                         target->ops->resume(target, error));
}
