/* A core's life, its registers, and the passing of its time. */

#include <unicorn/unicorn.h>

#include "cpu/core.h"
#include "cpu/give_up.h"

#define PRIVATE_BUS 0xE0000000u
#define PRIVATE_BUS_SIZE 0x100000u
#define LOCKUP_ADDRESS_V7 0xFFFFFFFEu
#define LOCKUP_ADDRESS_V8 0xEFFFFFFEu

/* The Secure views of Armv8-M. Non-secure and limit registers read as zero. */
enum { MSP_S = 0x1A, PSP_S = 0x1B, SPECIAL_S = 0x22 };
enum { SINGLE_PRECISION = 0x10110021, DOUBLE_PRECISION = 0x10110221 };

CpuModel cpu_model_named(const char *name)
{
    static const CpuModel models[] = {
        { "m0", 0x410CC200, UC_CPU_ARM_CORTEX_M0, 6, .fpb_revision = 1, .lacks_cyccnt = true },
        { "m0plus", 0x410CC601, UC_CPU_ARM_CORTEX_M0, 6, .fpb_revision = 1, .lacks_cyccnt = true },
        { "m3", 0x412FC231, UC_CPU_ARM_CORTEX_M3, 7, .fpb_revision = 1 },
        { "m4", 0x410FC241, UC_CPU_ARM_CORTEX_M4, 7, .fpb_revision = 1 },
        { "m4f", 0x410FC241, UC_CPU_ARM_CORTEX_M4, 7, SINGLE_PRECISION, .fpb_revision = 1 },
        { "m7", 0x411FC271, UC_CPU_ARM_CORTEX_M7, 7, DOUBLE_PRECISION, .fpb_revision = 2 },
        { "m33", 0x411FD210, UC_CPU_ARM_CORTEX_M33, 8, SINGLE_PRECISION, .fpb_revision = 2 },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(models); i++) {
        if (g_str_equal(models[i].name, name))
            return models[i];
    }
    give_up("there is no core called %s", name);
}

static uint32_t read_for_firmware(void *cpu, uint32_t address)
{
    uint32_t value = 0;
    cpu_read_private(cpu, address, &value);
    return value;
}

static void write_for_firmware(void *context, uint32_t address, uint32_t value, uint32_t lanes)
{
    Cpu *cpu = context;
    cpu_write_private(cpu, address, value, lanes);
    /* The write may have pended an exception or started a timer. */
    cpu->deadline = cpu->cycles;
}

Cpu *cpu_new(CpuModel model, const Program *program, Banks *banks, uint32_t vector_table,
             CpuWiring wiring)
{
    Cpu *cpu = g_new0(Cpu, 1);
    cpu->model = model;
    cpu->banks = banks;
    cpu->wiring = wiring;
    cpu->boot_vector_table = vector_table;
    cpu->engine = engine_new(model.emulator_model, banks, (EngineClient){ cpu, execute_admit });
    engine_map_device(cpu->engine, (EngineDevice){ PRIVATE_BUS, PRIVATE_BUS_SIZE, cpu,
                                                   read_for_firmware, write_for_firmware });
    for (unsigned i = 0; i < MAX_DEVICE_RANGES && wiring.devices[i].size; i++) {
        DeviceRange range = wiring.devices[i];
        engine_map_device(cpu->engine, (EngineDevice){ range.start, range.size, wiring.context,
                                                       wiring.read, wiring.write });
    }
    cpu->shadow = shadow_new(program);
    cpu->true_stack = g_array_new(false, false, sizeof(ShadowFrame));
    cpu_warm_reset(cpu);
    return cpu;
}

void cpu_free(Cpu *cpu)
{
    engine_free(cpu->engine);
    shadow_free(cpu->shadow);
    g_array_unref(cpu->true_stack);
    g_free(cpu);
}

void cpu_warm_reset(Cpu *cpu)
{
    uint32_t sp = 0, entry = 0;
    banks_read_word(cpu->banks, cpu->boot_vector_table, &sp);
    banks_read_word(cpu->banks, cpu->boot_vector_table + 4, &entry);
    cpu->registers = (CoreRegisters){
        .lr = UINT32_MAX, .pc = entry & ~1u, .xpsr = entry & 1 ? XPSR_THUMB : 0, .msp = sp & ~3u
    };
    cpu->halted = cpu->sleeping = cpu->locked_up = cpu->event = false;
    system_reset(cpu);
    shadow_reset(cpu->shadow);
    cpu->debug.was_reset = true;
    debug_catch_vector(cpu, DEMCR_VC_CORERESET);
}

void cpu_clear_debug_unit(Cpu *cpu)
{
    cpu->debug = (DebugUnit){ .transfer_delay = cpu->debug.transfer_delay };
}

void cpu_follow_stack(Cpu *cpu, CpuStackFollower follower, void *context)
{
    cpu->stack_follower = follower;
    cpu->stack_follower_context = context;
}

void cpu_follow_exceptions(Cpu *cpu, CpuFollower follower, void *context)
{
    cpu->follower = follower;
    cpu->follower_context = context;
}

void cpu_lock_up(Cpu *cpu)
{
    cpu->locked_up = true;
    cpu->sleeping = false;
    cpu->registers.pc = cpu->model.architecture == 8 ? LOCKUP_ADDRESS_V8 : LOCKUP_ADDRESS_V7;
}

void cpu_drive_interrupts(Cpu *cpu, uint32_t lines)
{
    cpu->system.pending |= (uint64_t)lines << EXCEPTION_IRQ0 & ~cpu->system.active;
}

void cpu_receive_event(Cpu *cpu)
{
    if (cpu->sleeping && cpu->awaits_event)
        cpu->sleeping = false;
    else
        cpu->event = true;
}

void cpu_run(Cpu *cpu, uint64_t cycles)
{
    uint64_t end = cpu->cycles + cycles;
    while (!cpu->halted && !cpu->reset_requested) {
        systick_catch_up(cpu);
        exception_take_pending(cpu);
        if (cpu->cycles >= end || cpu->halted)
            return;
        cpu->deadline = MIN(end, systick_next_interrupt(cpu));
        if (cpu->sleeping)
            cpu->cycles_asleep += cpu->deadline - cpu->cycles;
        if (cpu->sleeping || cpu->locked_up)
            cpu->cycles = cpu->deadline;
        else
            execute_some(cpu);
    }
}

CpuState cpu_state(const Cpu *cpu)
{
    if (cpu->halted)
        return CPU_HALTED;
    if (cpu->locked_up)
        return CPU_LOCKED_UP;
    return cpu->sleeping ? CPU_SLEEPING : CPU_RUNNING;
}

uint64_t cpu_cycles(const Cpu *cpu)
{
    return cpu->cycles;
}

uint64_t cpu_cycles_asleep(const Cpu *cpu)
{
    return cpu->cycles_asleep;
}

uint32_t *core_sp(Cpu *cpu)
{
    CoreRegisters *registers = &cpu->registers;
    bool process = !(registers->xpsr & XPSR_EXCEPTION) && registers->control & CONTROL_SPSEL;
    return process ? &registers->psp : &registers->msp;
}

static unsigned without_security(const Cpu *cpu, unsigned selector)
{
    if (cpu->model.architecture == 8 && (selector == MSP_S || selector == PSP_S))
        return selector == MSP_S ? SELECT_MSP : SELECT_PSP;
    return cpu->model.architecture == 8 && selector == SPECIAL_S ? SELECT_SPECIAL : selector;
}

static uint32_t *whole_register(Cpu *cpu, unsigned selector)
{
    CoreRegisters *registers = &cpu->registers;
    uint32_t *named[] = { core_sp(cpu),     &registers->lr,  &registers->pc,
                          &registers->xpsr, &registers->msp, &registers->psp };
    if (selector < SELECT_SP)
        return &registers->r[selector];
    return selector <= SELECT_PSP ? named[selector - SELECT_SP] : NULL;
}

/* Negative for any other register. */
static int float_index(const Cpu *cpu, unsigned selector)
{
    if (!cpu->model.mvfr0)
        return -1;
    if (selector == SELECT_FPSCR)
        return ENGINE_FPSCR;
    return selector - SELECT_S0 < ENGINE_FPSCR ? (int)(selector - SELECT_S0) : -1;
}

uint32_t cpu_register(Cpu *cpu, unsigned selector)
{
    const CoreRegisters *registers = &cpu->registers;
    selector = without_security(cpu, selector);
    if (selector == SELECT_SPECIAL)
        return registers->control << 24 | registers->faultmask << 16 | registers->basepri << 8 |
               registers->primask;
    if (float_index(cpu, selector) >= 0)
        return engine_float(cpu->engine, float_index(cpu, selector));
    const uint32_t *whole = whole_register(cpu, selector);
    return whole ? *whole : 0;
}

void core_set_register(Cpu *cpu, unsigned selector, uint32_t value)
{
    CoreRegisters *registers = &cpu->registers;
    selector = without_security(cpu, selector);
    if (selector == SELECT_SPECIAL) {
        registers->control = value >> 24;
        registers->faultmask = value >> 16 & 1;
        registers->basepri = value >> 8 & 0xFF;
        registers->primask = value & 1;
    } else if (selector == SELECT_PC) {
        cpu->locked_up &= registers->pc == (value & ~1u);
        registers->pc = value & ~1u;
    } else if (float_index(cpu, selector) >= 0) {
        engine_set_float(cpu->engine, float_index(cpu, selector), value);
    } else if (whole_register(cpu, selector)) {
        *whole_register(cpu, selector) = value;
    }
}

static void drop_launch(GArray *frames, uint32_t rom_size)
{
    const ShadowFrame *outermost = &g_array_index(frames, ShadowFrame, frames->len - 1);
    for (; !outermost->is_pc && outermost->address < rom_size; outermost--)
        g_array_set_size(frames, frames->len - 1);
}

const GArray *cpu_true_stack(Cpu *cpu)
{
    ShadowSuspension process = exception_describe_frame(cpu, cpu->registers.psp, false);
    shadow_frames(cpu->shadow, cpu->registers.pc, *core_sp(cpu), process, cpu->true_stack);
    drop_launch(cpu->true_stack, cpu->wiring.rom_size);
    return cpu->true_stack;
}

const ShadowCounts *cpu_true_counts(const Cpu *cpu)
{
    return shadow_counts(cpu->shadow);
}

void cpu_forget_code(Cpu *cpu, uint32_t address, uint32_t size)
{
    engine_forget_code(cpu->engine, address, size);
}

void cpu_delay_register_transfers(Cpu *cpu, unsigned accesses)
{
    cpu->debug.transfer_delay = accesses;
}

bool cpu_take_reset_request(Cpu *cpu)
{
    bool requested = cpu->reset_requested;
    cpu->reset_requested = false;
    return requested;
}
