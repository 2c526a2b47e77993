/* The 32-bit encodings, but for those of coprocessors. */
#include "arm/thumb_forms.h"

/* The operations of the data-processing groups that matter here. */
enum { ORR = 2, ORN = 3, ADD = 8, ADC = 10, SUB = 13, RSB = 14 };
enum { DEFINED_OPERATIONS = 0x6D1F, PKH = 6 };

static unsigned rn_of(uint32_t code)
{
    return bits(code, 19, 16);
}

static unsigned rt_of(uint32_t code)
{
    return bits(code, 15, 12);
}

static unsigned rd_of(uint32_t code)
{
    return bits(code, 11, 8);
}

static unsigned rm_of(uint32_t code)
{
    return bits(code, 3, 0);
}

static ThumbInstruction unknown(void)
{
    return form_plain(THUMB_UNKNOWN, 0);
}

static ThumbInstruction with_flags(ThumbInstruction instruction, bool sets_flags)
{
    instruction.sets_flags = sets_flags;
    return instruction;
}

/* Adds what all of the data-processing groups encode alike. */
static ThumbInstruction as_data_processing(ThumbInstruction instruction, uint32_t code)
{
    instruction.adds_carry = bits(code, 24, 21) == ADC;
    return with_flags(form_reading(instruction, 1u << rn_of(code)), bit(code, 20));
}

static unsigned two_operands(uint32_t code)
{
    return 1u << rn_of(code) | 1u << rm_of(code);
}

static ThumbInstruction multiple(uint32_t code)
{
    if (bits(code, 31, 16) == 0xE89F) /* CLRM */
        return with_flags(form_other(bits(code, 14, 0)), bit(code, 15));
    if (bit(code, 24) == bit(code, 23))
        return unknown();
    return form_multiple(bit(code, 20), rn_of(code), bits(code, 15, 0), bit(code, 24),
                         bit(code, 21));
}

static ThumbInstruction exclusive_or_table(uint32_t code)
{
    enum { EXCLUSIVE = 0x7030, ORDERED = 0x0700 };
    bool is_load = bit(code, 20);
    unsigned operation = bits(code, 7, 4);
    if (!bit(code, 23)) /* LDREX, STREX, TT */
        return form_other(1u << (is_load ? rt_of(code) : rd_of(code)));
    if (is_load && operation <= 1)
        return (ThumbInstruction){ .operation = THUMB_TABLE_BRANCH,
                                   .rn = rn_of(code),
                                   .size = 1 + operation };
    if (!bit(EXCLUSIVE | ORDERED, operation))
        return unknown();
    if (is_load)
        return form_other(1u << rt_of(code));
    return form_other(bit(EXCLUSIVE, operation) ? 1u << rm_of(code) : 0);
}

static ThumbInstruction dual(uint32_t code)
{
    /* SG clears bit 0 of lr, which then still is the return address. */
    if (code == 0xE97FE97F)
        return (ThumbInstruction){ .operation = THUMB_OTHER, .crosses_security = true };
    if (!bit(code, 24) && !bit(code, 21))
        return exclusive_or_table(code);
    if (rt_of(code) == CPU_PC || rd_of(code) == CPU_PC)
        return unknown();
    ThumbInstruction transfer = form_indexed(bit(code, 20), rn_of(code), 4 * bits(code, 7, 0),
                                             bit(code, 24), bit(code, 23), bit(code, 21), 8);
    return form_with_register(form_with_register(transfer, rt_of(code)), rd_of(code));
}

/* Armv8.1-M's shifts of one register or a pair. */
static ThumbInstruction long_shift(uint32_t code)
{
    unsigned high = rd_of(code) | 1;
    return form_other(high == CPU_PC ? 1u << rn_of(code) : 1u << (rn_of(code) & ~1u) | 1u << high);
}

static ThumbInstruction shifted_operation(uint32_t code)
{
    unsigned operation = bits(code, 24, 21), rd = rd_of(code), rn = rn_of(code), rm = rm_of(code);
    unsigned amount = bits(code, 14, 12) << 2 | bits(code, 7, 6);
    bool shifts_left = bits(code, 5, 4) == 0;
    if (!bit(DEFINED_OPERATIONS | 1 << PKH, operation) || bit(code, 15))
        return unknown();
    if (rd == CPU_PC)
        return bit(code, 20) ? form_compare() : unknown();
    if (operation == ORR && rn == CPU_PC && shifts_left)
        return form_unary(amount ? THUMB_SHIFT_LEFT : THUMB_ADD_IMMEDIATE, rd, rm, amount);
    if ((operation == ADD || operation == SUB) && shifts_left && amount == 0)
        return form_binary(operation == ADD ? THUMB_ADD : THUMB_SUBTRACT, rd, rn, rm);
    return form_other(1u << rd);
}

static ThumbInstruction shifted_register(uint32_t code)
{
    if (bits(code, 24, 20) == (ORR << 1 | 1)) {
        if (rm_of(code) == CPU_SP || (rm_of(code) == CPU_PC && !bit(code, 15)))
            return long_shift(code);
        if (bit(code, 15)) /* CSEL and its kin */
            return form_other(1u << rd_of(code));
    }
    return as_data_processing(form_reading(shifted_operation(code), two_operands(code)), code);
}

static uint32_t imm12_of(uint32_t code)
{
    return bit(code, 26) << 11 | bits(code, 14, 12) << 8 | bits(code, 7, 0);
}

/* The manuals' T32ExpandImm. */
static uint32_t expand_immediate(uint32_t imm12)
{
    static const uint32_t repeats[] = { 1, 0x00010001, 0x01000100, 0x01010101 };
    if (imm12 < 0x400)
        return bits(imm12, 7, 0) * repeats[imm12 >> 8];
    return (0x80 | bits(imm12, 6, 0)) << (32 - (imm12 >> 7));
}

static ThumbInstruction modified_immediate(uint32_t code)
{
    unsigned operation = bits(code, 24, 21), rd = rd_of(code), rn = rn_of(code);
    uint32_t value = expand_immediate(imm12_of(code));
    if (!bit(DEFINED_OPERATIONS, operation))
        return unknown();
    if (rd == CPU_PC)
        return bit(code, 20) ? form_compare() : unknown();
    if ((operation == ORR || operation == ORN) && rn == CPU_PC)
        return form_constant(rd, operation == ORR ? value : ~value);
    if (operation == ADD || operation == SUB)
        return form_unary(THUMB_ADD_IMMEDIATE, rd, rn, operation == ADD ? value : -value);
    if (operation == RSB && value == 0)
        return form_unary(THUMB_NEGATE, rd, rn, 0);
    return form_other(1u << rd);
}

static ThumbInstruction plain_immediate(uint32_t address, uint32_t code)
{
    enum { ADDW = 0x00, MOVW = 0x04, SUBW = 0x0A, MOVT = 0x0C, FIRST_BIT_FIELD = 0x10 };
    unsigned operation = bits(code, 24, 20), rd = rd_of(code), rn = rn_of(code);
    uint32_t imm12 = imm12_of(code), addend = operation == SUBW ? -imm12 : imm12;
    if (rd == CPU_PC || operation % 2)
        return unknown();
    switch (operation) {
    case ADDW:
    case SUBW:
        return rn == CPU_PC ? form_constant(rd, literal_base(address) + addend)
                            : form_unary(THUMB_ADD_IMMEDIATE, rd, rn, addend);
    case MOVW:
        return form_constant(rd, rn << 12 | imm12);
    case MOVT:
        return form_unary(THUMB_MOVE_TOP, rd, rd, rn << 12 | imm12);
    default:
        return operation >= FIRST_BIT_FIELD ? form_reading(form_other(1u << rd), 1u << rn)
                                            : unknown();
    }
}

static ThumbInstruction move_to_special(uint32_t code)
{
    enum { LAST_XPSR = 7, MSP = 8, PSP = 9, CONTROL = 20 };
    unsigned sysm = bits(code, 7, 0);
    if (sysm == PSP)
        return form_plain(THUMB_SET_PSP, 0);
    if (sysm == MSP || sysm == CONTROL)
        return form_plain(THUMB_SELECT_STACK, 0);
    return with_flags(form_other(0), sysm <= LAST_XPSR);
}

static ThumbInstruction hint(uint32_t code)
{
    enum { NOP = 0x00, PACBTI = 0x0D, PAC = 0x1D };
    unsigned number = bits(code, 10, 0);
    if (number == NOP)
        return form_plain(THUMB_NOP, 0);
    return form_other(number == PAC || number == PACBTI ? 1u << CPU_R12 : 0);
}

static ThumbInstruction control(uint32_t code)
{
    switch (bits(code, 26, 20)) {
    case 0x38:
        return form_reading(move_to_special(code), 1u << rn_of(code));
    case 0x3A:
        return hint(code);
    case 0x3B: /* barriers, CLREX */
        return form_other(0);
    case 0x3E: /* MRS */
        return form_other(1u << rd_of(code));
    case 0x7F:
        return bit(code, 13) ? form_plain(THUMB_TRAP, 0) : unknown();
    default:
        return unknown();
    }
}

/* Armv8.1-M's loops, which count in lr. */
static ThumbInstruction low_overhead_loop(uint32_t address, uint32_t code)
{
    if (!bit(code, 0))
        return unknown();
    if (bits(code, 26, 23)) /* BF and its kin only announce a branch that also stands in the code */
        return form_other(0);
    bool has_count = rn_of(code) != CPU_PC;
    if (bit(code, 13) && bits(code, 10, 1))
        return unknown();
    if (bit(code, 13)) /* DLS, DLSTP; LCTP, VCTP */
        return form_other(has_count && !bit(code, 11) ? 1u << CPU_LR : 0);
    if (bit(code, 22) && bits(code, 21, 20))
        return unknown();
    uint32_t distance = bits(code, 10, 1) << 2 | bit(code, 11) << 1;
    ThumbInstruction branch =
        form_plain(THUMB_BRANCH_IF, address + 4 + (has_count ? distance : -distance));
    branch.writes = has_count || !bit(code, 21) ? 1u << CPU_LR : 0;
    return branch;
}

static ThumbInstruction branch_or_control(uint32_t address, uint32_t code)
{
    uint32_t s = bit(code, 26), j1 = bit(code, 13), j2 = bit(code, 11),
             low = bits(code, 10, 0) << 1;
    if (bit(code, 12)) {
        uint32_t offset = s << 24 | (j1 == s) << 23 | (j2 == s) << 22 | bits(code, 25, 16) << 12;
        uint32_t target = address + 4 + sign_extend(offset | low, 25);
        return bit(code, 14) ? form_unary(THUMB_CALL, CPU_LR, CPU_PC, target)
                             : form_plain(THUMB_BRANCH, target);
    }
    if (bit(code, 14))
        return low_overhead_loop(address, code);
    if (bits(code, 25, 23) == 7)
        return control(code);
    uint32_t offset = s << 20 | j2 << 19 | j1 << 18 | bits(code, 21, 16) << 12 | low;
    return form_plain(THUMB_BRANCH_IF, address + 4 + sign_extend(offset, 21));
}

static ThumbInstruction single(uint32_t code)
{
    unsigned size = 1u << bits(code, 22, 21), rn = rn_of(code), rt = rt_of(code);
    bool is_load = bit(code, 20), is_signed = bit(code, 24);
    if (size == 8 || (is_signed && (!is_load || size == 4)) || (rn == CPU_PC && !is_load))
        return unknown();

    ThumbInstruction transfer;
    if (rn == CPU_PC || bit(code, 23))
        transfer = form_indexed(is_load, rn, bits(code, 11, 0), true, bit(code, 23), false, size);
    else if (bit(code, 11) && (bit(code, 10) || bit(code, 8)))
        transfer = form_indexed(is_load, rn, bits(code, 7, 0), bit(code, 10), bit(code, 9),
                                bit(code, 8), size);
    else if (bits(code, 11, 6))
        return unknown();
    else if (is_load && size == 4)
        return form_binary(THUMB_LOAD_INDEXED, rt, rn, rm_of(code));
    else
        return form_reading(form_other(is_load ? 1u << rt : 0), two_operands(code));
    bool is_preload = rt == CPU_PC && size < 4;
    return is_preload ? transfer : form_with_register(transfer, rt);
}

static ThumbInstruction multiply(uint32_t code)
{
    if ((code & 0xFFF00FF0) == 0xFB500F10) /* BXAUT */
        return form_unary(THUMB_ADD_IMMEDIATE, CPU_PC, rn_of(code), 0);
    bool is_long = bit(code, 23);
    return form_reading(form_other(1u << rd_of(code) | (is_long ? 1u << rt_of(code) : 0)),
                        two_operands(code));
}

ThumbInstruction thumb_decode_wide(uint32_t address, uint32_t code)
{
    switch (bits(code, 28, 24)) {
    case 0x08:
    case 0x09:
        return bit(code, 22) ? dual(code) : multiple(code);
    case 0x0A:
    case 0x0B:
        return shifted_register(code);
    case 0x18:
    case 0x19:
        return single(code);
    case 0x1A: /* shifts by a register, extends, parallel arithmetic, CLZ */
        if (rt_of(code) != CPU_PC)
            return unknown();
        return with_flags(form_reading(form_other(1u << rd_of(code)), two_operands(code)),
                          bit(code, 20) && !bits(code, 7, 4));
    case 0x1B:
        return multiply(code);
    default:
        break;
    }
    if (bit(code, 27))
        return thumb_decode_coprocessor(code);
    if (bit(code, 15))
        return branch_or_control(address, code);
    return bit(code, 25) ? plain_immediate(address, code)
                         : as_data_processing(modified_immediate(code), code);
}
