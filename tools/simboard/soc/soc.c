#include "soc/soc.h"

#include <string.h>

#include "cpu/give_up.h"
#include "soc/coprocessors.h"
#include "soc/mmio.h"
#include "soc/rp_timer.h"
#include "soc/sio.h"

enum {
    PARKING_ROM = 0x0F000000,
    SRAM = 0x20000000,
    PERIPHERALS = 0x40000000,
    PERIPHERALS_SIZE = 0x20000000,
    BIT_BAND = 0x42000000,
    BIT_BAND_SIZE = 0x2000000,
    FACTORY_PAGE_SIZE = 0x1000,
};

/* Each of an RP chip's registers is at four addresses. */
enum { ALIAS_XOR = 0x1000, ALIAS_SET = 0x2000, ALIAS_CLEAR = 0x3000, ALIAS_MASK = 0x3000 };

/* The redundancy coprocessor, which the RP2350's ROM uses in each of its functions. */
enum { CPACR_CP7 = 3 << 14 };

/* Cores that talk to each other take turns of this many cycles. */
enum { TURN = 500 };

typedef struct {
    Soc *soc;
    unsigned index;
    Cpu *cpu;
    Dcp dcp;
} SocCore;

struct Soc {
    const Family *family;
    const RaspberryPi *rp;
    const Program *program;
    Banks *banks;
    SocCore cores[2];
    unsigned core_count;
    Mmio mmio;
    Sio sio;
    RpTimer timer;
    bool core1_was_off;
};

static void load_rom(Soc *soc, const char *path)
{
    g_autofree char *image = NULL;
    size_t size = soc->rp->rom_end - soc->rp->rom;
    g_autoptr(GError) error = NULL;
    if (path && !g_file_get_contents(path, &image, &size, &error))
        give_up("%s", error->message);
    if (size > soc->rp->rom_size)
        give_up("this chip's ROM is a raw image of at most %u bytes", soc->rp->rom_size);
    if (banks_find(soc->banks, 0))
        give_up("the firmware lies at address 0, where this chip has its ROM");
    banks_add(soc->banks, 0, soc->rp->rom_size, false);
    memcpy(banks_at(soc->banks, 0, size), image ? (const void *)image : soc->rp->rom, size);
}

Soc *soc_new(const char *chip, const char *rom, const Program *program, Banks *banks)
{
    const Family *family = family_of(chip);
    Soc *soc = g_new(Soc, 1);
    *soc = (Soc){ family, family->rp, program, banks, .mmio = mmio_new(family) };
    soc_reset_peripherals(soc);
    for (unsigned i = 0; i < MAX_FACTORY_PAGES && family->factory_pages[i]; i++)
        banks_add(banks, family->factory_pages[i], FACTORY_PAGE_SIZE, false);
    if (soc->rp) {
        load_rom(soc, rom);
        banks_add(banks, SRAM, soc->rp->ram_size, true);
    } else if (rom) {
        give_up("%s has no boot ROM to replace", chip);
    }
    return soc;
}

void soc_free(Soc *soc)
{
    for (unsigned i = 0; i < soc->core_count; i++)
        cpu_free(soc->cores[i].cpu);
    mmio_clear(&soc->mmio);
    g_free(soc);
}

void soc_reset_peripherals(Soc *soc)
{
    mmio_reset(&soc->mmio);
    soc->sio = (Sio){ .rp = soc->rp };
    soc->timer = (RpTimer){ .rp = soc->rp };
    soc->core1_was_off = false;
}

uint32_t soc_rom_size(const Soc *soc)
{
    return soc->rp ? soc->rp->rom_size : 0;
}

static bool is_timer(const Soc *soc, uint32_t address)
{
    return soc->rp && address - soc->rp->timer < RP_TIMER_SIZE;
}

static uint32_t read_register(Soc *soc, uint32_t address)
{
    return is_timer(soc, address) ? rp_timer_read(&soc->timer, address - soc->rp->timer)
                                  : mmio_read(&soc->mmio, address);
}

static bool is_core1_off(const Soc *soc)
{
    return mmio_read(&soc->mmio, soc->rp->force_off) & soc->rp->force_off_core1;
}

static void write_register(Soc *soc, uint32_t address, uint32_t value)
{
    if (is_timer(soc, address))
        rp_timer_write(&soc->timer, address - soc->rp->timer, value);
    else
        mmio_write(&soc->mmio, address, value);
    soc->core1_was_off |= soc->rp && is_core1_off(soc);
}

/* The bits of a register that an address stands for, and the alias that it is reached through. */
typedef struct {
    uint32_t address, alias;
    uint32_t bit; /* 0 outside a bit band. */
} Route;

static Route route(const Soc *soc, uint32_t address)
{
    uint32_t bit_number = (address - BIT_BAND) / 4;
    if (soc->family->has_bit_band && bit_number < BIT_BAND_SIZE / 4)
        return (Route){ PERIPHERALS + bit_number / 32 * 4, 0, 1u << bit_number % 32 };
    uint32_t alias = soc->rp ? address & ALIAS_MASK : 0;
    return (Route){ address - alias, alias, 0 };
}

uint32_t soc_read_peripheral(Soc *soc, uint32_t address)
{
    Route to = route(soc, address);
    uint32_t value = read_register(soc, to.address);
    return to.bit ? (value & to.bit) != 0 : value;
}

static uint32_t combine(Route to, uint32_t old, uint32_t value, uint32_t lanes)
{
    if (to.bit)
        return value & 1 ? old | to.bit : old & ~to.bit;
    value &= lanes;
    switch (to.alias) {
    case ALIAS_XOR:
        return old ^ value;
    case ALIAS_SET:
        return old | value;
    case ALIAS_CLEAR:
        return old & ~value;
    default:
        return (old & ~lanes) | value;
    }
}

static uint32_t on_read(void *context, uint32_t address)
{
    SocCore *core = context;
    return address >= SIO_BASE ? sio_read(&core->soc->sio, core->index, address - SIO_BASE)
                               : soc_read_peripheral(core->soc, address);
}

static void on_write(void *context, uint32_t address, uint32_t value, uint32_t lanes)
{
    SocCore *core = context;
    Soc *soc = core->soc;
    Route to = route(soc, address);
    if (address >= SIO_BASE)
        sio_write(&soc->sio, core->index, address - SIO_BASE, value);
    else
        write_register(soc, to.address, combine(to, read_register(soc, to.address), value, lanes));
}

static void on_event(void *context)
{
    const SocCore *core = context;
    cpu_receive_event(core->soc->cores[!core->index].cpu);
}

static bool on_coprocessor(void *context, CoprocessorAccess *access)
{
    SocCore *core = context;
    return coprocessors_execute(&core->dcp, access);
}

static CpuWiring wire(SocCore *core)
{
    const Soc *soc = core->soc;
    CpuWiring wiring = { .context = core,
                         .devices = { { PERIPHERALS, PERIPHERALS_SIZE } },
                         .read = on_read,
                         .write = on_write,
                         .rom_size = soc_rom_size(soc) };
    if (soc->rp) {
        wiring.devices[1] = (DeviceRange){ SIO_BASE, SIO_SIZE };
        wiring.send_event = on_event;
    }
    if (soc->rp && soc->rp->has_coprocessors) {
        wiring.coprocessor = on_coprocessor;
        wiring.cpacr = CPACR_CP7;
    }
    return wiring;
}

static uint32_t second_vector_table(Soc *soc)
{
    const ProgramSymbol *own = program_symbol(soc->program, "core1_vectors");
    if (own || soc->rp)
        return own ? own->address : 0;
    const uint32_t wfe_and_branch_back = 0xE7FDBF20;
    const uint32_t rom[] = { soc->program->initial_sp, PARKING_ROM + 2 * sizeof(uint32_t) + 1,
                             wfe_and_branch_back };
    banks_add(soc->banks, PARKING_ROM, sizeof rom, false);
    memcpy(banks_at(soc->banks, PARKING_ROM, sizeof rom), rom, sizeof rom);
    return PARKING_ROM;
}

void soc_add_cores(Soc *soc, const CpuModel *models, unsigned count)
{
    const uint32_t tables[] = { soc->program->vector_table,
                                count > 1 ? second_vector_table(soc) : 0 };
    soc->core_count = count;
    for (unsigned i = 0; i < count && i < G_N_ELEMENTS(tables); i++) {
        SocCore *core = &soc->cores[i];
        *core = (SocCore){ .soc = soc, .index = i };
        core->cpu = cpu_new(models[i], soc->program, soc->banks, tables[i], wire(core));
    }
}

Cpu *soc_core(const Soc *soc, unsigned index)
{
    return soc->cores[index].cpu;
}

static uint32_t interrupt_lines(const Soc *soc, unsigned core)
{
    uint32_t fifo = sio_interrupts(&soc->sio, core) ? 1u << soc->rp->fifo_irqs[core] : 0;
    return rp_timer_interrupts(&soc->timer) | fifo;
}

/* The timer pauses while a debugger holds a core, as it does unless the firmware says otherwise. */
static void take_turns(Soc *soc, uint64_t cycles)
{
    bool paused = false;
    for (unsigned i = 0; i < soc->core_count; i++) {
        Cpu *cpu = soc->cores[i].cpu;
        if (i == 1 && soc->core1_was_off) {
            cpu_warm_reset(cpu);
            soc->core1_was_off = is_core1_off(soc);
        } else {
            cpu_drive_interrupts(cpu, interrupt_lines(soc, i));
            cpu_run(cpu, cycles);
        }
        paused |= cpu_state(cpu) == CPU_HALTED;
    }
    rp_timer_advance(&soc->timer, paused ? 0 : cycles);
}

void soc_run(Soc *soc, uint64_t cycles)
{
    for (uint64_t done = 0; soc->rp && done < cycles; done += TURN)
        take_turns(soc, MIN(cycles - done, TURN));
    for (unsigned i = 0; !soc->rp && i < soc->core_count; i++)
        cpu_run(soc->cores[i].cpu, cycles);
}
