/* Halting debug: DHCSR, DCRSR, DCRDR and DEMCR. */

#include "cpu/core.h"

enum { DHCSR = 0x0, DCRSR = 0x4, DCRDR = 0x8, DEMCR = 0xC };

enum {
    DBGKEY = 0xA05F,
    C_DEBUGEN = BIT(0),
    C_HALT = BIT(1),
    C_STEP = BIT(2),
    C_MASKINTS = BIT(3),
    S_REGRDY = BIT(16),
    S_HALT = BIT(17),
    S_SLEEP = BIT(18),
    S_LOCKUP = BIT(19),
    S_SDE = BIT(20),
    S_RETIRE_ST = BIT(24),
    S_RESET_ST = BIT(25),
    S_RESTART_ST = BIT(26),
};

enum { DCRSR_REGSEL = 0x7F, DCRSR_REGWNR = BIT(16) };

enum {
    DEMCR_MON_EN = BIT(16),
    DEMCR_MON_PEND = BIT(17),
    DEMCR_WRITABLE_V6 = DEMCR_VC_CORERESET | DEMCR_VC_HARDERR | DEMCR_TRCENA,
    DEMCR_WRITABLE = 0x010D07F1,
};

static void halt(Cpu *cpu, uint32_t reason)
{
    cpu->halted = true;
    cpu->sleeping = false;
    cpu->debug.control |= C_HALT;
    cpu->debug.dfsr |= reason;
    cpu->debug.register_ready = true;
}

bool debug_masks_interrupts(const Cpu *cpu)
{
    return cpu->debug.control & C_MASKINTS;
}

static void coincide_with_systick(Cpu *cpu)
{
    if (debug_masks_interrupts(cpu) || cpu->debug.breakpoints_hit++ % 2)
        return;
    cpu->system.pending |= EXCEPTION_BIT(EXCEPTION_SYSTICK);
    exception_take_pending(cpu);
}

void debug_breakpoint(Cpu *cpu)
{
    if (cpu->debug.control & C_DEBUGEN) {
        if (cpu->model.breaks_in_handlers)
            coincide_with_systick(cpu);
        halt(cpu, DFSR_BKPT);
        return;
    }
    cpu->debug.dfsr |= DFSR_BKPT;
    bool monitored = cpu->debug.demcr & DEMCR_MON_EN;
    exception_raise(cpu, monitored ? EXCEPTION_DEBUG_MONITOR : EXCEPTION_HARD_FAULT, 0);
}

void debug_catch_vector(Cpu *cpu, uint32_t demcr_bit)
{
    /* A reset ends a halt. */
    cpu->debug.control &= ~C_HALT;
    if (cpu->debug.control & C_DEBUGEN && cpu->debug.demcr & demcr_bit)
        halt(cpu, DFSR_VCATCH);
}

static uint64_t instructions(const Cpu *cpu)
{
    return cpu->cycles - cpu->cycles_asleep;
}

static uint32_t read_dhcsr(const Cpu *cpu)
{
    static const uint32_t state_bits[] = {
        [CPU_SLEEPING] = S_SLEEP, [CPU_HALTED] = S_HALT, [CPU_LOCKED_UP] = S_LOCKUP
    };
    const DebugUnit *debug = &cpu->debug;
    bool retired = instructions(cpu) != debug->cycles_at_last_read && !cpu->locked_up;
    uint32_t value = debug->control | state_bits[cpu_state(cpu)] | (retired ? S_RETIRE_ST : 0) |
                     (debug->register_ready ? S_REGRDY : 0) | (debug->was_reset ? S_RESET_ST : 0);
    if (cpu->model.architecture == 8)
        value |= S_SDE | (debug->restarted ? S_RESTART_ST : 0);
    return value;
}

uint32_t debug_read(Cpu *cpu, uint32_t offset)
{
    bool monitor_pending = cpu->system.pending & EXCEPTION_BIT(EXCEPTION_DEBUG_MONITOR);
    switch (offset) {
    case DHCSR:
        return read_dhcsr(cpu);
    case DCRDR:
        return cpu->debug.dcrdr;
    case DEMCR:
        return cpu->debug.demcr | (monitor_pending ? DEMCR_MON_PEND : 0);
    default:
        return 0;
    }
}

void debug_note_read(Cpu *cpu, uint32_t offset)
{
    if (offset == DHCSR) {
        cpu->debug.was_reset = cpu->debug.restarted = false;
        cpu->debug.cycles_at_last_read = instructions(cpu);
    }
}

static void resume(Cpu *cpu)
{
    cpu->halted = false;
    cpu->debug.restarted = true;
    cpu->debug.transfer_countdown = 0;
    if (cpu->debug.control & C_STEP) {
        cpu_run(cpu, 1);
        halt(cpu, DFSR_HALTED);
    }
}

static void write_dhcsr(Cpu *cpu, uint32_t value)
{
    if (value >> 16 != DBGKEY)
        return;
    cpu->debug.control = value & C_DEBUGEN ? value & (C_DEBUGEN | C_HALT | C_STEP | C_MASKINTS) : 0;
    bool wanted = cpu->debug.control & C_HALT;
    if (wanted && !cpu->halted)
        halt(cpu, DFSR_HALTED);
    else if (!wanted && cpu->halted)
        resume(cpu);
}

static void finish_transfer(Cpu *cpu)
{
    DebugUnit *debug = &cpu->debug;
    if (!cpu->halted)
        return;
    if (debug->dcrsr & DCRSR_REGWNR)
        core_set_register(cpu, debug->dcrsr & DCRSR_REGSEL, debug->dcrdr);
    else
        debug->dcrdr = cpu_register(cpu, debug->dcrsr & DCRSR_REGSEL);
    debug->register_ready = true;
}

static void start_transfer(Cpu *cpu, uint32_t dcrsr)
{
    DebugUnit *debug = &cpu->debug;
    debug->dcrsr = dcrsr;
    debug->register_ready = false;
    /* The write of DCRSR is itself the first access. */
    debug->transfer_countdown = debug->transfer_delay + 1;
}

void debug_note_access(Cpu *cpu)
{
    if (cpu->debug.transfer_countdown && --cpu->debug.transfer_countdown == 0)
        finish_transfer(cpu);
}

static void write_demcr(Cpu *cpu, uint32_t value)
{
    dwt_catch_up(cpu);
    if (cpu->model.architecture == 6) {
        cpu->debug.demcr = value & DEMCR_WRITABLE_V6;
        return;
    }
    cpu->debug.demcr = value & DEMCR_WRITABLE;
    cpu->system.pending &= ~EXCEPTION_BIT(EXCEPTION_DEBUG_MONITOR);
    if (value & DEMCR_MON_PEND)
        cpu->system.pending |= EXCEPTION_BIT(EXCEPTION_DEBUG_MONITOR);
}

void debug_write(Cpu *cpu, uint32_t offset, uint32_t value)
{
    if (offset == DHCSR)
        write_dhcsr(cpu, value);
    else if (offset == DCRSR)
        start_transfer(cpu, value);
    else if (offset == DCRDR)
        cpu->debug.dcrdr = value;
    else
        write_demcr(cpu, value);
}
