#include "chip/bus.h"

#include <string.h>

#include "chip/coresight.h"

#define DWT_PCSR 0xE000101Cu

enum { DCRSR_REGWNR = 1 << 16 };

static bool is_private(uint32_t address)
{
    return address >> 20 == 0xE00;
}

static bool is_peripheral(uint32_t address)
{
    return address >> 29 == 2;
}

static uint32_t merge(uint32_t old, uint32_t value, uint32_t lanes)
{
    return (old & ~lanes) | (value & lanes);
}

/* All of an Armv8-M chip's memory is Secure here, or all Non-secure. */
static bool is_permitted(const Core *core, BusAccess access)
{
    bool secure_locked = core->chip->options.secure_locked;
    if (secure_locked && access.secure)
        return false;
    if (is_private(access.address))
        return access.privileged;
    return access.secure || secure_locked || core->model.architecture < 8;
}

static bool may_be_unclocked(const Core *core, uint32_t address)
{
    return core->seen == CPU_SLEEPING && (!is_private(address) || address == DWT_PCSR);
}

static bool is_unclocked(Core *core, uint32_t address)
{
    Chip *chip = core->chip;
    return may_be_unclocked(core, address) &&
           !chip_has_bits(chip, chip->model->debug_in_sleep[core->index],
                          !chip->options.sleep_reads_zero);
}

/* The worst case of a write-back cache: nothing that the core wrote has reached the RAM. */
static bool misses_the_cache(const Core *core, BusAccess access)
{
    return core->chip->model->has_data_cache && core->index == 0 && !access.cacheable &&
           banks_find(core->chip->banks, access.address)->writable;
}

static uint32_t read_rom_table(const Core *core, uint32_t offset)
{
    const ChipModel *model = core->chip->model;
    static const uint32_t units[] = { 0xE000E000, 0xE0001000, 0xE0002000 };
    if (offset / 4 < G_N_ELEMENTS(units))
        return coresight_entry(units[offset / 4] - model->rom_table);
    unsigned part = core->chip->options.part ? core->chip->options.part : model->part;
    return coresight_id((Component){ CLASS_ROM_TABLE, model->designer, part, 0 }, offset);
}

bool bus_read(Core *core, BusAccess access, uint32_t *value)
{
    Chip *chip = core->chip;
    uint32_t address = access.address;
    *value = 0;
    if (!is_permitted(core, access))
        return false;
    chip->record->pc_reads += address == DWT_PCSR;
    if (chip->options.sleep_stalls && may_be_unclocked(core, address))
        chip->stalling = core;

    if (chip_vendor_value(chip, address)) {
        *value = *chip_vendor_value(chip, address);
    } else if (address - chip->model->rom_table < COMPONENT_SIZE) {
        *value = read_rom_table(core, address - chip->model->rom_table);
    } else if (is_unclocked(core, address)) {
        return true;
    } else if (is_peripheral(address)) {
        *value = soc_read_peripheral(chip->soc, address);
    } else if (banks_read_word(chip->banks, address, value)) {
        if (misses_the_cache(core, access))
            *value = banks_power_up_junk(address);
    } else if (!is_private(address) || !cpu_read_private(core->cpu, address, value)) {
        g_array_append_val(chip->record->stray_reads, address);
        return chip->options.holes_read_zero;
    }
    return true;
}

static void check_dhcsr_write(Core *core, uint32_t value)
{
    uint32_t changed = value ^ cpu_peek_private(core->cpu, DHCSR);
    bool stays_halted = core->seen == CPU_HALTED && value & C_HALT;
    if ((value & 0xFFFF0000) != DHCSR_KEY)
        record_violation(core->chip->record, "0x%08x written to DHCSR, without the key", value);
    else if (value & C_SNAPSTALL && core->model.architecture > 6)
        record_violation(core->chip->record, "C_SNAPSTALL set");
    else if (changed & C_MASKINTS && !stays_halted)
        record_violation(core->chip->record, "C_MASKINTS changed while the core may run");
}

static void note_write(Core *core, BusAccess access, uint32_t value)
{
    Record *record = core->chip->record;
    if (access.address == DHCSR) {
        check_dhcsr_write(core, value);
    } else if (access.address == DCRSR) {
        record->register_writes += (value & DCRSR_REGWNR) != 0;
    } else if (access.address != DCRDR) {
        DebuggerWrite write = { core->index,
                                access.address,
                                value & access.lanes,
                                access.lanes,
                                cpu_register(core->cpu, SELECT_MSP),
                                cpu_register(core->cpu, SELECT_PSP),
                                core->seen };
        g_array_append_val(record->writes, write);
        banks_note_paint(core->chip->banks, access.address);
    }
}

static void write_vendor_register(Chip *chip, BusAccess access, uint32_t value)
{
    const ChipModel *model = chip->model;
    uint32_t *stored = chip_vendor_value(chip, access.address);
    uint32_t writable = model->registers[stored - chip->vendor_values].writable;
    if (access.address == model->debug_clock.address ||
        chip_has_bits(chip, model->debug_clock, true))
        *stored = merge(*stored, value, access.lanes & writable);
}

static bool write_memory(Core *core, BusAccess access, uint32_t value)
{
    Chip *chip = core->chip;
    uint32_t old = 0;
    if (!banks_read_word(chip->banks, access.address, &old) ||
        !banks_find(chip->banks, access.address)->writable)
        return false;
    if (misses_the_cache(core, access) || is_unclocked(core, access.address))
        return true;
    value = merge(old, value, access.lanes);
    memcpy(banks_at(chip->banks, access.address, sizeof value), &value, sizeof value);
    for (unsigned i = 0; i < chip->core_count; i++)
        cpu_forget_code(chip->cores[i].cpu, access.address, sizeof value);
    return true;
}

bool bus_write(Core *core, BusAccess access, uint32_t value)
{
    note_write(core, access, value);
    if (!is_permitted(core, access))
        return false;
    if (chip_vendor_value(core->chip, access.address)) {
        write_vendor_register(core->chip, access, value);
        return true;
    }
    if (!is_private(access.address))
        return is_peripheral(access.address) || write_memory(core, access, value);
    bool answered = cpu_write_private(core->cpu, access.address, value, access.lanes);
    chip_observe_write(core->chip);
    return answered;
}
