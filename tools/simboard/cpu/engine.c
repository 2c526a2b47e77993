#include "cpu/engine.h"

#include <unicorn/unicorn.h>

#include "cpu/give_up.h"

/* QEMU's numbers, which Unicorn passes on. */
enum { TRAP_NONE = -1, TRAP_PREFETCH_ABORT = 3, TRAP_DATA_ABORT = 4, TRAP_EXCEPTION_EXIT = 8 };

struct Engine {
    uc_engine *unicorn;
    EngineClient client;
    GPtrArray *devices;
    int trap;
};

static void check(uc_err error)
{
    if (error != UC_ERR_OK)
        give_up("Unicorn: %s", uc_strerror(error));
}

static uint32_t get(Engine *engine, int id)
{
    uint64_t value = 0;
    uc_reg_read(engine->unicorn, id, &value);
    return value;
}

static void set(Engine *engine, int id, uint64_t value)
{
    uc_reg_write(engine->unicorn, id, &value);
}

static void on_instruction(uc_engine *unicorn, uint64_t pc, G_GNUC_UNUSED uint32_t size, void *data)
{
    Engine *engine = data;
    if (!engine->client.admit(engine->client.context, pc))
        uc_emu_stop(unicorn);
}

static void on_trap(uc_engine *unicorn, uint32_t number, void *data)
{
    Engine *engine = data;
    engine->trap = number;
    uc_emu_stop(unicorn);
}

static void on_write(G_GNUC_UNUSED uc_engine *unicorn, G_GNUC_UNUSED uc_mem_type type,
                     uint64_t address, G_GNUC_UNUSED int size, G_GNUC_UNUSED int64_t value,
                     void *banks)
{
    banks_note_write(banks, address);
}

static uint32_t lanes_of(uint64_t offset, unsigned size)
{
    return ((1ull << 8 * size) - 1) << offset % 4 * 8;
}

static uint64_t on_device_read(G_GNUC_UNUSED uc_engine *unicorn, uint64_t offset, unsigned size,
                               void *data)
{
    const EngineDevice *device = data;
    uint32_t word = device->read(device->context, device->start + offset / 4 * 4);
    return (word & lanes_of(offset, size)) >> offset % 4 * 8;
}

static void on_device_write(G_GNUC_UNUSED uc_engine *unicorn, uint64_t offset, unsigned size,
                            uint64_t value, void *data)
{
    const EngineDevice *device = data;
    device->write(device->context, device->start + offset / 4 * 4, value << offset % 4 * 8,
                  lanes_of(offset, size));
}

static void map_memory(Engine *engine, Banks *banks)
{
    for (unsigned i = 0; i < banks->banks->len; i++) {
        const MemoryBank *bank = &g_array_index(banks->banks, MemoryBank, i);
        uint32_t rights = bank->writable ? UC_PROT_ALL : UC_PROT_READ | UC_PROT_EXEC;
        check(uc_mem_map_ptr(engine->unicorn, bank->start, bank->size, rights, bank->bytes));
    }
}

void engine_map_device(Engine *engine, EngineDevice device)
{
    EngineDevice *kept = g_memdup2(&device, sizeof device);
    g_ptr_array_add(engine->devices, kept);
    check(uc_mmio_map(engine->unicorn, device.start, device.size, on_device_read, kept,
                      on_device_write, kept));
}

static void hook_everywhere(Engine *engine, int type, void *callback, void *data)
{
    uc_hook hook = 0;
    check(uc_hook_add(engine->unicorn, &hook, type, callback, data, 1, 0));
}

Engine *engine_new(int model, Banks *banks, EngineClient client)
{
    Engine *engine = g_new0(Engine, 1);
    engine->client = client;
    engine->devices = g_ptr_array_new_with_free_func(g_free);
    /* UC_MODE_MCLASS would overrule the model with an M33. */
    check(uc_open(UC_ARCH_ARM, UC_MODE_THUMB, &engine->unicorn));
    check(uc_ctl_set_cpu_model(engine->unicorn, model));
    check(uc_ctl_exits_enable(engine->unicorn));
    map_memory(engine, banks);
    hook_everywhere(engine, UC_HOOK_CODE, on_instruction, engine);
    hook_everywhere(engine, UC_HOOK_INTR, on_trap, engine);
    if (banks->watched->len)
        hook_everywhere(engine, UC_HOOK_MEM_WRITE, on_write, banks);
    return engine;
}

void engine_free(Engine *engine)
{
    uc_close(engine->unicorn);
    g_ptr_array_unref(engine->devices);
    g_free(engine);
}

/* Unicorn accesses special registers as MSR and MRS do, so it must be in a mode that may. */
static void gain_privilege(Engine *engine)
{
    set(engine, UC_ARM_REG_IPSR, 1);
}

static void load_registers(Engine *engine, const CoreRegisters *registers)
{
    for (int i = 0; i < (int)G_N_ELEMENTS(registers->r); i++)
        set(engine, UC_ARM_REG_R0 + i, registers->r[i]);
    set(engine, UC_ARM_REG_LR, registers->lr);

    /* Only privileged Thread mode can choose the stack. */
    gain_privilege(engine);
    set(engine, UC_ARM_REG_CONTROL, 0);
    set(engine, UC_ARM_REG_IPSR, 0);
    set(engine, UC_ARM_REG_MSP, registers->msp);
    set(engine, UC_ARM_REG_PSP, registers->psp);
    set(engine, UC_ARM_REG_PRIMASK, registers->primask);
    set(engine, UC_ARM_REG_BASEPRI, registers->basepri);
    set(engine, UC_ARM_REG_FAULTMASK, registers->faultmask);
    set(engine, UC_ARM_REG_CONTROL, registers->control);
    set(engine, UC_ARM_REG_XPSR_NZCVQG, registers->xpsr);
    /* Only this write makes Unicorn notice the new mode. */
    set(engine, UC_ARM_REG_APSR_NZCV, registers->xpsr);
}

static void store_registers(Engine *engine, CoreRegisters *registers)
{
    for (int i = 0; i < (int)G_N_ELEMENTS(registers->r); i++)
        registers->r[i] = get(engine, UC_ARM_REG_R0 + i);
    registers->lr = get(engine, UC_ARM_REG_LR);
    registers->pc = get(engine, UC_ARM_REG_PC);
    registers->xpsr = get(engine, UC_ARM_REG_XPSR);

    gain_privilege(engine);
    registers->msp = get(engine, UC_ARM_REG_MSP);
    registers->psp = get(engine, UC_ARM_REG_PSP);
    registers->primask = get(engine, UC_ARM_REG_PRIMASK);
    registers->basepri = get(engine, UC_ARM_REG_BASEPRI);
    registers->faultmask = get(engine, UC_ARM_REG_FAULTMASK);
    registers->control = get(engine, UC_ARM_REG_CONTROL);
}

EngineOutcome engine_run(Engine *engine, CoreRegisters *registers)
{
    load_registers(engine, registers);
    engine->trap = TRAP_NONE;
    uc_err error = uc_emu_start(engine->unicorn, registers->pc | 1, 0, 0, 0);
    store_registers(engine, registers);

    if (engine->trap == TRAP_EXCEPTION_EXIT)
        return ENGINE_EXCEPTION_RETURN;
    if (error == UC_ERR_FETCH_UNMAPPED || error == UC_ERR_FETCH_PROT ||
        engine->trap == TRAP_PREFETCH_ABORT || !(registers->xpsr & XPSR_THUMB))
        return ENGINE_FETCH_FAILED;
    if (error == UC_ERR_OK && engine->trap == TRAP_NONE)
        return ENGINE_STOPPED;
    if (error == UC_ERR_INSN_INVALID || (error == UC_ERR_OK && engine->trap != TRAP_DATA_ABORT))
        return ENGINE_UNDEFINED;
    return ENGINE_DATA_FAULT;
}

uint32_t engine_live_sp(Engine *engine)
{
    return get(engine, UC_ARM_REG_SP);
}

static int float_id(unsigned index)
{
    return index == ENGINE_FPSCR ? UC_ARM_REG_FPSCR : UC_ARM_REG_S0 + (int)index;
}

uint32_t engine_float(Engine *engine, unsigned index)
{
    return get(engine, float_id(index));
}

void engine_set_float(Engine *engine, unsigned index, uint32_t value)
{
    set(engine, float_id(index), value);
}

void engine_forget_code(Engine *engine, uint32_t address, uint32_t size)
{
    uc_ctl_remove_cache(engine->unicorn, (uint64_t)address, (uint64_t)address + size);
}
