/* Priorities, and the entry to and return from exceptions. */

#include "cpu/core.h"

#define EXC_RETURN_PREFIX 0xFFFFFFE1u

enum { SCR_SLEEPONEXIT = BIT(1) };

enum { EXC_RETURN_PSP = BIT(2), EXC_RETURN_THREAD = BIT(3), EXC_RETURN_NO_FLOATS = BIT(4) };
enum { HFSR_FORCED = BIT(30) };
enum { THREAD_PRIORITY = 256 };

enum {
    FRAME_WORDS = 8,
    FRAME_LR = 0x14,
    FRAME_PC = 0x18,
    FRAME_XPSR = 0x1C,
    FRAME_FLOATS = 0x20,
    STACKED_FLOATS = 16, /* FPSCR follows them. */
    BASIC_FRAME_SIZE = 0x20,
    FLOAT_FRAME_SIZE = 0x68,
};

static int priority_of(const Cpu *cpu, unsigned exception)
{
    if (exception <= EXCEPTION_HARD_FAULT)
        return (int)exception - EXCEPTION_MEM_MANAGE;
    return cpu->system.priority[exception];
}

static int group_of(const Cpu *cpu, int priority)
{
    return priority < 0 ? priority : priority & ~((2 << cpu->system.prigroup) - 1);
}

static int priority_without_primask(const Cpu *cpu)
{
    int priority = THREAD_PRIORITY;
    for (uint64_t rest = cpu->system.active; rest; rest &= rest - 1)
        priority = MIN(priority, group_of(cpu, priority_of(cpu, __builtin_ctzll(rest))));
    if (cpu->registers.basepri)
        priority = MIN(priority, group_of(cpu, cpu->registers.basepri));
    return cpu->registers.faultmask ? MIN(priority, -1) : priority;
}

static bool would_wake(const Cpu *cpu, unsigned exception)
{
    return group_of(cpu, priority_of(cpu, exception)) < priority_without_primask(cpu);
}

bool exception_would_preempt(const Cpu *cpu, unsigned exception)
{
    return would_wake(cpu, exception) &&
           (!cpu->registers.primask || priority_of(cpu, exception) < 0);
}

unsigned exception_most_urgent(const Cpu *cpu)
{
    unsigned first = EXCEPTION_NONE;
    for (uint64_t rest = cpu->system.pending & cpu->system.enabled; rest; rest &= rest - 1) {
        unsigned exception = __builtin_ctzll(rest);
        if (!first || priority_of(cpu, exception) < priority_of(cpu, first))
            first = exception;
    }
    return first;
}

static uint32_t *stacked_register(CoreRegisters *registers, unsigned word)
{
    uint32_t *rest[] = { &registers->r[12], &registers->lr, &registers->pc, &registers->xpsr };
    return word < 4 ? &registers->r[word] : rest[word - 4];
}

static unsigned stacked_float(unsigned word)
{
    return word < STACKED_FLOATS ? word : ENGINE_FPSCR;
}

static void push_floats(Cpu *cpu, uint32_t address)
{
    for (unsigned i = 0; i <= STACKED_FLOATS; i++)
        banks_write_word(cpu->banks, address + 4 * i, engine_float(cpu->engine, stacked_float(i)));
}

static void pop_floats(Cpu *cpu, uint32_t address)
{
    for (unsigned i = 0; i <= STACKED_FLOATS; i++) {
        uint32_t value = 0;
        banks_read_word(cpu->banks, address + 4 * i, &value);
        engine_set_float(cpu->engine, stacked_float(i), value);
    }
}

void exception_finish_lazy_stacking(Cpu *cpu)
{
    if (cpu->system.fpccr & FPCCR_LSPACT)
        push_floats(cpu, cpu->system.fpcar);
    cpu->system.fpccr &= ~FPCCR_LSPACT;
}

/* Moves the sp even if the frame does not fit in RAM. */
static bool push_frame(Cpu *cpu, bool has_floats)
{
    uint32_t *sp = core_sp(cpu);
    CoreRegisters stacked = cpu->registers;
    if (*sp & 4)
        stacked.xpsr |= XPSR_PADDED;
    *sp = (*sp - (has_floats ? FLOAT_FRAME_SIZE : BASIC_FRAME_SIZE)) & ~4u;

    bool fits = true;
    for (unsigned i = 0; i < FRAME_WORDS; i++)
        fits &= banks_write_word(cpu->banks, *sp + 4 * i, *stacked_register(&stacked, i));
    if (has_floats) {
        cpu->system.fpcar = *sp + FRAME_FLOATS;
        cpu->system.fpccr |= FPCCR_LSPACT;
        if (!(cpu->system.fpccr & FPCCR_LSPEN))
            exception_finish_lazy_stacking(cpu);
    }
    return fits;
}

static void start_handler(Cpu *cpu, unsigned exception, uint32_t exc_return)
{
    CoreRegisters *registers = &cpu->registers;
    uint32_t vector = 0;
    banks_read_word(cpu->banks, cpu->system.vtor + 4 * exception, &vector);
    registers->lr = exc_return;
    registers->pc = vector & ~1u;
    registers->xpsr = (registers->xpsr & 0xF80F0000) | (vector & 1 ? XPSR_THUMB : 0) | exception;
    registers->control &= ~(CONTROL_SPSEL | CONTROL_FPCA | CONTROL_SFPA);
    cpu->system.pending &= ~EXCEPTION_BIT(exception);
    cpu->system.active |= EXCEPTION_BIT(exception);
    cpu->sleeping = cpu->awaits_event = false;
    if (exception == EXCEPTION_HARD_FAULT)
        debug_catch_vector(cpu, DEMCR_VC_HARDERR);
}

static void enter(Cpu *cpu, unsigned exception)
{
    const CoreRegisters *registers = &cpu->registers;
    bool has_floats = registers->control & CONTROL_FPCA;
    ShadowSuspension suspended = { .pc = registers->pc,
                                   .sp = *core_sp(cpu),
                                   .lr = registers->lr,
                                   .on_process_stack = core_sp(cpu) == &registers->psp };
    uint32_t exc_return = EXC_RETURN_PREFIX | (has_floats ? 0 : EXC_RETURN_NO_FLOATS) |
                          (registers->xpsr & XPSR_EXCEPTION ? 0 : EXC_RETURN_THREAD) |
                          (suspended.on_process_stack ? EXC_RETURN_PSP : 0);

    if (!push_frame(cpu, has_floats)) {
        cpu->system.cfsr |= CFSR_STKERR;
        exception = MIN(exception, EXCEPTION_HARD_FAULT);
    }
    suspended.address = *core_sp(cpu);
    shadow_enter_exception(cpu->shadow, exception, suspended);
    start_handler(cpu, exception, exc_return);
    if (cpu->follower)
        cpu->follower(cpu->follower_context, exception);
}

void exception_take_pending(Cpu *cpu)
{
    unsigned exception = exception_most_urgent(cpu);
    if (!exception || cpu->locked_up ||
        (exception >= EXCEPTION_PENDSV && debug_masks_interrupts(cpu)))
        return;
    if (would_wake(cpu, exception))
        cpu->sleeping = false;
    if (exception_would_preempt(cpu, exception))
        enter(cpu, exception);
}

void exception_raise(Cpu *cpu, unsigned exception, uint32_t cfsr)
{
    cpu->system.cfsr |= cfsr;
    if (cpu->system.enabled & EXCEPTION_BIT(exception) && exception_would_preempt(cpu, exception)) {
        enter(cpu, exception);
    } else if (exception_would_preempt(cpu, EXCEPTION_HARD_FAULT)) {
        cpu->system.hfsr |= HFSR_FORCED;
        enter(cpu, EXCEPTION_HARD_FAULT);
    } else {
        cpu_lock_up(cpu);
    }
}

ShadowSuspension exception_describe_frame(const Cpu *cpu, uint32_t address, bool has_floats)
{
    uint32_t lr = 0, pc = 0, xpsr = 0;
    banks_read_word(cpu->banks, address + FRAME_LR, &lr);
    const uint8_t *code = banks_at(cpu->banks, lr & ~1u, sizeof(uint32_t));
    banks_read_word(cpu->banks, address + FRAME_PC, &pc);
    banks_read_word(cpu->banks, address + FRAME_XPSR, &xpsr);
    uint32_t size = has_floats ? FLOAT_FRAME_SIZE : BASIC_FRAME_SIZE;
    return (ShadowSuspension){ .address = address,
                               .pc = pc & ~1u,
                               .sp = address + size + (xpsr & XPSR_PADDED ? 4 : 0),
                               .lr = lr,
                               .returns_to_svc = code && opcode_decode(code).kind == OPCODE_SVC };
}

static void pop_frame(Cpu *cpu, uint32_t *sp, bool has_floats)
{
    CoreRegisters *registers = &cpu->registers;
    ShadowSuspension resumed = exception_describe_frame(cpu, *sp, has_floats);
    for (unsigned i = 0; i < FRAME_WORDS; i++)
        banks_read_word(cpu->banks, *sp + 4 * i, stacked_register(registers, i));
    registers->pc = resumed.pc;
    registers->xpsr &= ~XPSR_PADDED;

    registers->control &= ~(CONTROL_FPCA | CONTROL_SFPA);
    if (has_floats) {
        if (!(cpu->system.fpccr & FPCCR_LSPACT))
            pop_floats(cpu, *sp + FRAME_FLOATS);
        cpu->system.fpccr &= ~FPCCR_LSPACT;
        registers->control |= CONTROL_FPCA | (cpu->model.architecture == 8 ? CONTROL_SFPA : 0);
    }
    *sp = resumed.sp;
    shadow_leave_exception(cpu->shadow, resumed);
}

/* 0 if the return is sound, and otherwise the reason, as a CFSR bit. */
static uint32_t check_return(const Cpu *cpu, uint32_t exc_return, uint32_t frame)
{
    uint32_t xpsr = 0;
    if (!banks_read_word(cpu->banks, frame + FRAME_XPSR, &xpsr))
        return CFSR_UNSTKERR;
    bool to_thread = exc_return & EXC_RETURN_THREAD;
    bool well_formed = (exc_return & (EXC_RETURN_PREFIX | BIT(1))) == EXC_RETURN_PREFIX &&
                       (to_thread || !(exc_return & EXC_RETURN_PSP));
    return well_formed && to_thread == !(xpsr & XPSR_EXCEPTION) ? 0 : CFSR_INVPC;
}

void exception_return(Cpu *cpu, uint32_t exc_return)
{
    CoreRegisters *registers = &cpu->registers;
    unsigned exception = registers->xpsr & XPSR_EXCEPTION;
    uint32_t *sp = exc_return & EXC_RETURN_PSP ? &registers->psp : &registers->msp;
    uint32_t fault = exception ? check_return(cpu, exc_return, *sp) : CFSR_IBUSERR;
    if (fault) {
        exception_raise(cpu, fault == CFSR_INVPC ? EXCEPTION_USAGE_FAULT : EXCEPTION_BUS_FAULT,
                        fault);
        return;
    }

    cpu->system.active &= ~EXCEPTION_BIT(exception % EXCEPTION_COUNT);
    if (exception != EXCEPTION_NMI)
        registers->faultmask = 0;
    if (exc_return & EXC_RETURN_PSP)
        registers->control |= CONTROL_SPSEL;
    pop_frame(cpu, sp, !(exc_return & EXC_RETURN_NO_FLOATS));
    cpu->event = true;
    cpu->sleeping = exc_return & EXC_RETURN_THREAD && cpu->system.scr & SCR_SLEEPONEXIT;
}
