#include "chip/chip.h"

#include "chip/bus.h"

static void on_exception(void *context, unsigned exception)
{
    Core *core = context;
    if (exception == core->chip->options.follow_exception)
        record_entry(core->chip->record, core->index, core->cpu);
}

static CpuModel choose_core(const ChipOptions *options, unsigned index)
{
    CpuModel model = cpu_model_named(options->core ? options->core : options->model->cores[index]);
    model.lacks_pcsr |= options->lacks_pcsr;
    model.lacks_cyccnt |= options->lacks_cyccnt;
    model.cyccnt_stops_in_sleep |= options->cyccnt_stops_in_sleep;
    model.breaks_in_handlers = options->breaks_in_handlers;
    return model;
}

static void add_cores(Chip *chip)
{
    CpuModel models[MAX_CORES];
    unsigned count = chip->model->cores[1] ? 2 : 1;
    for (unsigned i = 0; i < count; i++)
        models[i] = choose_core(&chip->options, i);
    soc_add_cores(chip->soc, models, count);
    for (unsigned i = 0; i < count; i++) {
        Cpu *cpu = soc_core(chip->soc, i);
        chip->cores[i] = (Core){ chip, i, models[i], cpu, CPU_RUNNING };
        cpu_delay_register_transfers(cpu, chip->options.register_delay);
        cpu_follow_exceptions(cpu, on_exception, &chip->cores[i]);
    }
    chip->core_count = count;
}

static void power_up_vendor_registers(Chip *chip)
{
    for (unsigned i = 0; i < MAX_VENDOR_REGISTERS; i++)
        chip->vendor_values[i] = chip->model->registers[i].at_power_on;
}

Chip *chip_new(ChipOptions options, const Program *program, Banks *banks, Record *record)
{
    Chip *chip = g_new(Chip, 1);
    *chip = (Chip){ options, options.model, record, .banks = banks };
    power_up_vendor_registers(chip);
    chip->soc = soc_new(chip->model->name, options.rom, program, banks);
    add_cores(chip);
    return chip;
}

static void observe_core(Core *core, bool by_request)
{
    CpuState state = cpu_state(core->cpu);
    if (state == CPU_HALTED && core->seen != CPU_HALTED)
        record_halt(core->chip->record, core->index, core->cpu, by_request, core->seen);
    else if (state != CPU_HALTED && core->seen == CPU_HALTED)
        record_resume(core->chip->record, core->index);
    core->seen = state;
    if (state != CPU_SLEEPING && core->chip->stalling == core)
        core->chip->stalling = NULL;
}

static void reset_cores(Chip *chip, Core *first, unsigned count)
{
    chip->record->resets++;
    for (Core *core = first; core < first + count; core++) {
        if (core->seen == CPU_HALTED)
            record_resume(chip->record, core->index);
        core->seen = CPU_RUNNING;
        cpu_warm_reset(core->cpu);
        observe_core(core, false);
    }
}

static void observe(Chip *chip, bool by_request)
{
    bool reset = false;
    for (Core *core = chip->cores; core < chip->cores + chip->core_count; core++) {
        observe_core(core, by_request);
        bool requested = cpu_take_reset_request(core->cpu);
        if (requested && chip->model->resets_cores_apart)
            reset_cores(chip, core, 1);
        else
            reset |= requested;
    }
    if (reset)
        chip_reset(chip);
}

void chip_observe_write(Chip *chip)
{
    observe(chip, true);
}

void chip_run(Chip *chip, uint64_t cycles)
{
    soc_run(chip->soc, cycles);
    observe(chip, false);
}

void chip_tick_watchdog(Chip *chip)
{
    bool counts = false;
    for (unsigned i = 0; i < chip->core_count && chip->options.watchdog; i++)
        counts |= chip->cores[i].seen == CPU_HALTED &&
                  !chip_has_bits(chip, chip->model->watchdog_freeze[i], false);
    if (counts && ++chip->watchdog_count >= chip->options.watchdog)
        chip_reset(chip);
}

void chip_reset(Chip *chip)
{
    chip->watchdog_count = 0;
    soc_reset_peripherals(chip->soc);
    reset_cores(chip, chip->cores, chip->core_count);
}

void chip_power_cycle(Chip *chip)
{
    for (unsigned i = 0; i < chip->core_count; i++)
        cpu_clear_debug_unit(chip->cores[i].cpu);
    power_up_vendor_registers(chip);
    chip_reset(chip);
}

void chip_halt(Chip *chip)
{
    cpu_write_private(chip->cores[0].cpu, DHCSR, DHCSR_KEY | C_DEBUGEN | C_HALT, UINT32_MAX);
    observe(chip, false);
}

uint32_t *chip_vendor_value(Chip *chip, uint32_t address)
{
    for (unsigned i = 0; i < MAX_VENDOR_REGISTERS && chip->model->registers[i].address; i++) {
        if (chip->model->registers[i].address == address)
            return &chip->vendor_values[i];
    }
    return NULL;
}

bool chip_has_bits(Chip *chip, RegisterBits bits, bool otherwise)
{
    const uint32_t *value = chip_vendor_value(chip, bits.address);
    return value ? (*value & bits.mask) == bits.mask : otherwise;
}
