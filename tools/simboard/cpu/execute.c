/*
 * Shares the instructions between the engine and the model.
 *
 * The engine cannot stop inside an IT block. So it gets a whole block only when nothing falls due
 * in it, and otherwise one instruction at a time, each dressed up as a block of its own.
 */

#include "cpu/core.h"

static Opcode fetch(const Cpu *cpu, uint32_t pc)
{
    return opcode_decode(banks_at(cpu->banks, pc, sizeof(uint32_t)));
}

static void spend(Cpu *cpu, uint32_t pc, unsigned instructions)
{
    cpu->cycles += instructions;
    shadow_count(cpu->shadow, pc, instructions);
}

static bool engine_can_execute(const Cpu *cpu, uint32_t pc, Opcode opcode)
{
    return opcode.kind < OPCODE_SVC && !(cpu->debug.fpb_enabled && fpb_matches(cpu, pc));
}

/* Tells the shadow stack what the instruction in flight did, now that it has led to `pc`. */
static void retire(Cpu *cpu, uint32_t pc, uint32_t sp)
{
    const InFlight *done = &cpu->in_flight;
    if (done->opcode.kind == OPCODE_CALL)
        shadow_call(cpu->shadow, done->pc + done->opcode.size, pc, sp);
    else if (done->opcode.kind == OPCODE_INDIRECT_JUMP)
        shadow_jump(cpu->shadow, done->pc, pc, sp);
    else if (done->opcode.kind == OPCODE_SET_SPECIAL && sp != done->sp)
        shadow_abandon_stack(cpu->shadow);
    else if (done->opcode.kind == OPCODE_LOAD_SP)
        shadow_load_sp(cpu->shadow, sp);
    cpu->in_flight.opcode.kind = OPCODE_PLAIN;
}

static void launch(Cpu *cpu, uint32_t pc, Opcode opcode)
{
    if (opcode.kind == OPCODE_FLOAT) {
        exception_finish_lazy_stacking(cpu);
        return;
    }
    cpu->in_flight = (InFlight){ opcode, pc, 0 };
    if (opcode.kind == OPCODE_SET_SPECIAL) {
        cpu->in_flight.sp = engine_live_sp(cpu->engine);
        if (cpu->system.pending)
            cpu->deadline = cpu->cycles;
    }
}

/* Pays for the whole block at once, since the engine is silent about what it skips. */
static bool admit_it_block(Cpu *cpu, uint32_t pc, Opcode it)
{
    uint32_t end = pc + it.size;
    unsigned instructions = 1;
    for (uint8_t state = it.immediate; state; state = itstate_advance(state)) {
        Opcode member = fetch(cpu, end);
        if (!engine_can_execute(cpu, end, member))
            return false;
        end += member.size;
        instructions++;
    }
    if (cpu->cycles + instructions > cpu->deadline)
        return false;
    cpu->it_block_start = pc + it.size;
    cpu->it_block_size = end - cpu->it_block_start;
    spend(cpu, pc, instructions);
    return true;
}

static void follow_stack(Cpu *cpu, uint32_t pc, uint32_t sp)
{
    if (sp < cpu->followed_sp)
        cpu->stack_follower(cpu->stack_follower_context, pc, sp);
    cpu->followed_sp = sp;
}

bool execute_admit(void *context, uint32_t pc)
{
    Cpu *cpu = context;
    if (cpu->in_flight.opcode.kind != OPCODE_PLAIN)
        retire(cpu, pc, engine_live_sp(cpu->engine));
    if (cpu->stack_follower)
        follow_stack(cpu, pc, engine_live_sp(cpu->engine));

    Opcode opcode = fetch(cpu, pc);
    if (pc - cpu->it_block_start >= cpu->it_block_size) {
        cpu->it_block_size = 0;
        if (cpu->cycles >= cpu->deadline || !engine_can_execute(cpu, pc, opcode))
            return false;
        if (opcode.kind == OPCODE_IT)
            return admit_it_block(cpu, pc, opcode);
        spend(cpu, pc, 1);
    }
    if (opcode.kind != OPCODE_PLAIN)
        launch(cpu, pc, opcode);
    return true;
}

static void run_engine(Cpu *cpu)
{
    CoreRegisters *registers = &cpu->registers;
    uint8_t itstate = itstate_of(registers->xpsr);
    if (itstate) {
        registers->xpsr = itstate_insert(registers->xpsr, itstate_cut_short(itstate));
        cpu->deadline = cpu->cycles + 1;
    }
    cpu->it_block_size = 0;
    EngineOutcome outcome = engine_run(cpu->engine, registers);

    bool completed = outcome == ENGINE_STOPPED || outcome == ENGINE_FETCH_FAILED;
    registers->xpsr =
        itstate_insert(registers->xpsr, completed ? itstate_advance(itstate) : itstate);
    if (completed)
        retire(cpu, registers->pc, *core_sp(cpu));
    cpu->in_flight.opcode.kind = OPCODE_PLAIN;

    if (outcome == ENGINE_EXCEPTION_RETURN)
        exception_return(cpu, registers->pc | !!(registers->xpsr & XPSR_THUMB));
    else if (outcome == ENGINE_DATA_FAULT)
        exception_raise(cpu, EXCEPTION_BUS_FAULT, CFSR_PRECISERR);
    else if (outcome == ENGINE_UNDEFINED)
        exception_raise(cpu, EXCEPTION_USAGE_FAULT, CFSR_UNDEFINSTR);
    else if (outcome == ENGINE_FETCH_FAILED && registers->xpsr & XPSR_THUMB)
        exception_raise(cpu, EXCEPTION_BUS_FAULT, CFSR_IBUSERR);
}

static void step_over(Cpu *cpu, Opcode opcode)
{
    CoreRegisters *registers = &cpu->registers;
    spend(cpu, registers->pc, 1);
    registers->pc += opcode.size;
    registers->xpsr = itstate_insert(registers->xpsr, itstate_advance(itstate_of(registers->xpsr)));
}

static void execute_by_hand(Cpu *cpu, Opcode opcode)
{
    step_over(cpu, opcode);
    switch (opcode.kind) {
    case OPCODE_IT:
        cpu->registers.xpsr = itstate_insert(cpu->registers.xpsr, opcode.immediate);
        break;
    case OPCODE_SVC:
        exception_raise(cpu, EXCEPTION_SVCALL, 0);
        break;
    case OPCODE_WFI:
        cpu->sleeping = true;
        cpu->awaits_event = false;
        break;
    case OPCODE_WFE:
        cpu->sleeping = cpu->awaits_event = !cpu->event;
        cpu->event = false;
        break;
    case OPCODE_SEV:
        cpu->event = true;
        if (cpu->wiring.send_event)
            cpu->wiring.send_event(cpu->wiring.context);
        break;
    default:
        break;
    }
}

void execute_some(Cpu *cpu)
{
    uint32_t pc = cpu->registers.pc;
    Opcode opcode = fetch(cpu, pc);
    if (cpu->stack_follower)
        follow_stack(cpu, pc, *core_sp(cpu));
    if (opcode.kind == OPCODE_UNFETCHABLE)
        exception_raise(cpu, EXCEPTION_BUS_FAULT, CFSR_IBUSERR);
    else if (!(cpu->registers.xpsr & XPSR_THUMB))
        exception_raise(cpu, EXCEPTION_USAGE_FAULT, CFSR_INVSTATE);
    else if (opcode.kind == OPCODE_BKPT || (cpu->debug.fpb_enabled && fpb_matches(cpu, pc)))
        debug_breakpoint(cpu);
    else if (!itstate_passes(cpu->registers.xpsr))
        step_over(cpu, opcode);
    else if (opcode.kind == OPCODE_IT && cpu->model.architecture == 6)
        exception_raise(cpu, EXCEPTION_USAGE_FAULT, CFSR_UNDEFINSTR);
    else if (opcode.kind == OPCODE_COPROCESSOR && !coprocessor_execute(cpu))
        exception_raise(cpu, EXCEPTION_USAGE_FAULT, CFSR_NOCP);
    else if (opcode.kind >= OPCODE_IT)
        execute_by_hand(cpu, opcode);
    else
        run_engine(cpu);
}
