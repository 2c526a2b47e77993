/* Decodes the instructions for coprocessors 0 to 7, and carries their operands to and fro. */

#include "cpu/core.h"

enum { LOADS = BIT(20), ALTERNATIVE = BIT(28) };
#define XPSR_NZCV 0xF0000000u

static unsigned field(uint32_t code, unsigned lowest, unsigned bits)
{
    return code >> lowest & (BIT(bits) - 1);
}

/* False for LDC and STC, which no modelled coprocessor has. */
static bool decode(uint32_t code, CoprocessorAccess *access)
{
    *access = (CoprocessorAccess){ .number = field(code, 8, 4),
                                   .crm = field(code, 0, 4),
                                   .is_alternative = code & ALTERNATIVE };
    if ((code & 0x0FE00000) == 0x0C400000) {
        access->kind = code & LOADS ? COPROCESSOR_MRRC : COPROCESSOR_MCRR;
        access->opc1 = field(code, 4, 4);
        return true;
    }
    bool moves = code & BIT(4);
    access->kind = !moves ? COPROCESSOR_CDP : code & LOADS ? COPROCESSOR_MRC : COPROCESSOR_MCR;
    access->opc1 = moves ? field(code, 21, 3) : field(code, 20, 4);
    access->opc2 = field(code, 5, 3);
    return (code & 0x0F000000) == 0x0E000000;
}

static bool is_enabled(const Cpu *cpu, unsigned number)
{
    return cpu->wiring.coprocessor && field(cpu->system.cpacr, 2 * number, 2);
}

bool coprocessor_execute(Cpu *cpu)
{
    uint32_t halves = 0;
    banks_read_word(cpu->banks, cpu->registers.pc, &halves);
    uint32_t code = halves << 16 | halves >> 16;
    unsigned low = field(code, 12, 4), high = field(code, 16, 4);

    CoprocessorAccess access;
    if (!decode(code, &access) || !is_enabled(cpu, access.number))
        return false;
    access.data = (uint64_t)cpu_register(cpu, high) << 32 | cpu_register(cpu, low);
    if (!cpu->wiring.coprocessor(cpu->wiring.context, &access))
        return false;

    if (access.kind == COPROCESSOR_MRC && low == SELECT_PC)
        cpu->registers.xpsr = merge_lanes(cpu->registers.xpsr, access.data, XPSR_NZCV);
    else if (access.kind == COPROCESSOR_MRC || access.kind == COPROCESSOR_MRRC)
        core_set_register(cpu, low, access.data);
    if (access.kind == COPROCESSOR_MRRC)
        core_set_register(cpu, high, access.data >> 32);
    return true;
}
