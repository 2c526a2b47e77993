/* The registers of the NVIC and of the system control block. */

#include <string.h>

#include "cpu/core.h"

enum {
    NVIC_ISER = 0x100,
    NVIC_ICER = 0x180,
    NVIC_ISPR = 0x200,
    NVIC_ICPR = 0x280,
    NVIC_IABR = 0x300,
    NVIC_IPR = 0x400,
    CPUID = 0xD00,
    ICSR = 0xD04,
    VTOR = 0xD08,
    AIRCR = 0xD0C,
    SCR = 0xD10,
    CCR = 0xD14,
    SHPR1 = 0xD18,
    SHCSR = 0xD24,
    CFSR = 0xD28,
    HFSR = 0xD2C,
    DFSR = 0xD30,
    ID_PFR1 = 0xD44,
    CPACR = 0xD88,
    DSCSR = 0xE08,
    STIR = 0xF00,
    FPCCR = 0xF34,
    FPCAR = 0xF38,
    MVFR0 = 0xF40,
    MVFR1 = 0xF44,
    DAUTHSTATUS = 0xFB8,
};

#define ICSR_NMIPENDSET BIT(31)
#define FPCCR_ASPEN BIT(31)
#define AIRCR_READ_KEY 0xFA050000u

enum {
    ICSR_PENDSTCLR = BIT(25),
    ICSR_PENDSTSET = BIT(26),
    ICSR_PENDSVCLR = BIT(27),
    ICSR_PENDSVSET = BIT(28),
    AIRCR_WRITE_KEY = 0x05FA,
    AIRCR_VECTRESET = BIT(0),
    AIRCR_SYSRESETREQ = BIT(2),
    CCR_STKALIGN = BIT(9),
    DSCSR_CDS = BIT(16),
    SHCSR_FIRST_ENABLE = 16, /* MemManage, BusFault, UsageFault */
};

void system_reset(Cpu *cpu)
{
    cpu->system = (SystemControl){
        .enabled = EXCEPTION_BIT(EXCEPTION_NMI) | EXCEPTION_BIT(EXCEPTION_HARD_FAULT) |
                   EXCEPTION_BIT(EXCEPTION_SVCALL) | EXCEPTION_BIT(EXCEPTION_DEBUG_MONITOR) |
                   EXCEPTION_BIT(EXCEPTION_PENDSV) | EXCEPTION_BIT(EXCEPTION_SYSTICK),
        .vtor = cpu->boot_vector_table,
        .ccr = CCR_STKALIGN,
        .cpacr = cpu->wiring.cpacr,
        .fpccr = cpu->model.mvfr0 ? FPCCR_ASPEN | FPCCR_LSPEN : 0,
        .systick.as_of = cpu->cycles,
    };
}

/* The first of the four exceptions whose priorities are at `offset`, if any are. */
static unsigned priorities_at(uint32_t offset)
{
    if (offset >= SHPR1 && offset < SHCSR)
        return EXCEPTION_MEM_MANAGE + (offset - SHPR1);
    if (offset - NVIC_IPR < EXCEPTION_COUNT - EXCEPTION_IRQ0)
        return EXCEPTION_IRQ0 + (offset - NVIC_IPR);
    return EXCEPTION_NONE;
}

static uint32_t if_pending(const Cpu *cpu, unsigned exception, uint32_t bit)
{
    return cpu->system.pending & EXCEPTION_BIT(exception) ? bit : 0;
}

static uint32_t read_icsr(Cpu *cpu)
{
    systick_catch_up(cpu);
    return (cpu->registers.xpsr & XPSR_EXCEPTION) | exception_most_urgent(cpu) << 12 |
           if_pending(cpu, EXCEPTION_SYSTICK, ICSR_PENDSTSET) |
           if_pending(cpu, EXCEPTION_PENDSV, ICSR_PENDSVSET) |
           if_pending(cpu, EXCEPTION_NMI, ICSR_NMIPENDSET);
}

/* The registers that Armv6-M lacks. */
static uint32_t read_mainline(const Cpu *cpu, uint32_t offset)
{
    const SystemControl *system = &cpu->system;
    bool secure = cpu->model.architecture == 8;
    switch (offset) {
    case NVIC_IABR:
        return system->active >> EXCEPTION_IRQ0;
    case SHCSR:
        return (system->enabled >> EXCEPTION_MEM_MANAGE & 7) << SHCSR_FIRST_ENABLE;
    case CFSR:
        return system->cfsr;
    case HFSR:
        return system->hfsr;
    case ID_PFR1:
        return secure ? 0x210 : 0x200;
    case CPACR:
        return system->cpacr;
    case DSCSR:
        return secure ? DSCSR_CDS : 0;
    case FPCCR:
        return system->fpccr;
    case FPCAR:
        return system->fpcar;
    case MVFR0:
        return cpu->model.mvfr0;
    case MVFR1:
        return !cpu->model.mvfr0 ? 0 : cpu->model.mvfr0 & 0xF00 ? 0x12000011 : 0x11000011;
    case DAUTHSTATUS:
        return secure ? 0xFF : 0;
    default:
        return 0;
    }
}

uint32_t system_read(Cpu *cpu, uint32_t offset)
{
    const SystemControl *system = &cpu->system;
    if (priorities_at(offset)) {
        uint32_t priorities = 0;
        memcpy(&priorities, &system->priority[priorities_at(offset)], sizeof priorities);
        return priorities;
    }
    switch (offset) {
    case NVIC_ISER:
    case NVIC_ICER:
        return system->enabled >> EXCEPTION_IRQ0;
    case NVIC_ISPR:
    case NVIC_ICPR:
        return system->pending >> EXCEPTION_IRQ0;
    case CPUID:
        return cpu->model.cpuid;
    case ICSR:
        return read_icsr(cpu);
    case VTOR:
        return system->vtor;
    case AIRCR:
        return AIRCR_READ_KEY | system->prigroup << 8;
    case SCR:
        return system->scr;
    case CCR:
        return system->ccr;
    case DFSR:
        return cpu->debug.dfsr;
    default:
        return cpu->model.architecture > 6 ? read_mainline(cpu, offset) : 0;
    }
}

static void write_icsr(SystemControl *system, uint32_t value)
{
    if (value & ICSR_NMIPENDSET)
        system->pending |= EXCEPTION_BIT(EXCEPTION_NMI);
    if (value & ICSR_PENDSVSET)
        system->pending |= EXCEPTION_BIT(EXCEPTION_PENDSV);
    if (value & ICSR_PENDSVCLR)
        system->pending &= ~EXCEPTION_BIT(EXCEPTION_PENDSV);
    if (value & ICSR_PENDSTSET)
        system->pending |= EXCEPTION_BIT(EXCEPTION_SYSTICK);
    if (value & ICSR_PENDSTCLR)
        system->pending &= ~EXCEPTION_BIT(EXCEPTION_SYSTICK);
}

static void write_aircr(Cpu *cpu, uint32_t value)
{
    if (value >> 16 != AIRCR_WRITE_KEY)
        return;
    if (cpu->model.architecture > 6)
        cpu->system.prigroup = value >> 8 & 7;
    uint32_t resets = AIRCR_SYSRESETREQ | (cpu->model.architecture == 7 ? AIRCR_VECTRESET : 0);
    cpu->reset_requested |= (value & resets) != 0;
}

static void write_mainline(SystemControl *system, uint32_t offset, uint32_t value, uint32_t merged)
{
    switch (offset) {
    case CCR:
        system->ccr = merged | CCR_STKALIGN;
        break;
    case SHCSR:
        system->enabled &= ~(7ull << EXCEPTION_MEM_MANAGE);
        system->enabled |= (merged >> SHCSR_FIRST_ENABLE & 7) << EXCEPTION_MEM_MANAGE;
        break;
    case CFSR:
        system->cfsr &= ~value;
        break;
    case HFSR:
        system->hfsr &= ~value;
        break;
    case CPACR:
        system->cpacr = merged;
        break;
    case STIR:
        if (value < EXCEPTION_COUNT - EXCEPTION_IRQ0)
            system->pending |= EXCEPTION_BIT(EXCEPTION_IRQ0 + value);
        break;
    case FPCCR:
        system->fpccr = merged;
        break;
    default:
        break;
    }
}

void system_write(Cpu *cpu, uint32_t offset, uint32_t value, uint32_t lanes)
{
    SystemControl *system = &cpu->system;
    uint32_t merged = merge_lanes(system_read(cpu, offset), value, lanes);
    value &= lanes;
    uint64_t interrupts = (uint64_t)value << EXCEPTION_IRQ0;
    if (priorities_at(offset)) {
        merged &= cpu->model.architecture == 6 ? 0xC0C0C0C0 : 0xF0F0F0F0;
        memcpy(&system->priority[priorities_at(offset)], &merged, sizeof merged);
        return;
    }
    switch (offset) {
    case NVIC_ISER:
        system->enabled |= interrupts;
        break;
    case NVIC_ICER:
        system->enabled &= ~interrupts;
        break;
    case NVIC_ISPR:
        system->pending |= interrupts;
        break;
    case NVIC_ICPR:
        system->pending &= ~interrupts;
        break;
    case ICSR:
        write_icsr(system, value);
        break;
    case VTOR:
        system->vtor = merged & ~0x7Fu;
        break;
    case AIRCR:
        write_aircr(cpu, value);
        break;
    case SCR:
        system->scr = merged;
        break;
    case DFSR:
        cpu->debug.dfsr &= ~value;
        break;
    default:
        if (cpu->model.architecture > 6)
            write_mainline(system, offset, value, merged);
    }
}
