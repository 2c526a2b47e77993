/* The 16-bit encodings. */
#include "arm/thumb_forms.h"

static ThumbInstruction add_or_subtract(uint32_t code)
{
    unsigned rd = bits(code, 2, 0), rn = bits(code, 5, 3), operand = bits(code, 8, 6);
    bool subtracts = bit(code, 9);
    if (bit(code, 10))
        return form_unary(THUMB_ADD_IMMEDIATE, rd, rn, subtracts ? -operand : operand);
    return form_binary(subtracts ? THUMB_SUBTRACT : THUMB_ADD, rd, rn, operand);
}

/* Shifts, extends and the like, from the register in bits 5:3 to that in bits 2:0. */
static ThumbInstruction one_operand(uint32_t code)
{
    return form_reading(form_other(1u << bits(code, 2, 0)), 1u << bits(code, 5, 3));
}

static ThumbInstruction data_processing(uint32_t code)
{
    enum { ADC = 5, TST = 8, RSB, CMP, CMN, MVN = 15 };
    unsigned operation = bits(code, 9, 6), rd = bits(code, 2, 0), rm = bits(code, 5, 3);
    if (operation == TST || operation == CMP || operation == CMN)
        return form_reading(form_compare(), 1u << rd | 1u << rm);
    if (operation == RSB)
        return form_unary(THUMB_NEGATE, rd, rm, 0);
    ThumbInstruction instruction = form_reading(one_operand(code), operation == MVN ? 0 : 1u << rd);
    instruction.adds_carry = operation == ADC;
    return instruction;
}

static ThumbInstruction branch_exchange(uint32_t code)
{
    if (bits(code, 1, 0))
        return form_plain(THUMB_UNKNOWN, 0);
    unsigned rm = bits(code, 6, 3);
    ThumbInstruction branch = bit(code, 7) ? form_unary(THUMB_CALL_REGISTER, CPU_LR, rm, 0)
                                           : form_unary(THUMB_ADD_IMMEDIATE, CPU_PC, rm, 0);
    branch.crosses_security = bit(code, 2);
    return branch;
}

static ThumbInstruction high_registers(uint32_t code)
{
    unsigned rd = bit(code, 7) << 3 | bits(code, 2, 0), rm = bits(code, 6, 3);
    switch (bits(code, 9, 8)) {
    case 0:
        return form_binary(THUMB_ADD, rd, rd, rm);
    case 1:
        return form_reading(form_compare(), 1u << rd | 1u << rm);
    case 2:
        return rd == rm && rd != CPU_PC ? form_plain(THUMB_NOP, 0)
                                        : form_unary(THUMB_ADD_IMMEDIATE, rd, rm, 0);
    default:
        return branch_exchange(code);
    }
}

static ThumbInstruction register_offset(uint32_t code)
{
    enum { LDRSB = 3, LDR };
    unsigned operation = bits(code, 11, 9), rt = bits(code, 2, 0);
    if (operation == LDR)
        return form_binary(THUMB_LOAD_INDEXED, rt, bits(code, 5, 3), bits(code, 8, 6));
    unsigned address = 1u << bits(code, 5, 3) | 1u << bits(code, 8, 6);
    return operation >= LDRSB ? form_reading(form_other(1u << rt), address)
                              : form_reading(form_other(0), address | 1u << rt);
}

static ThumbInstruction immediate_offset(uint32_t code, unsigned size)
{
    return form_with_register(
        form_transfer(bit(code, 11), bits(code, 5, 3), bits(code, 10, 6) * size, 0, size),
        bits(code, 2, 0));
}

static ThumbInstruction hint_or_it(uint32_t code)
{
    if (bits(code, 3, 0))
        return form_plain(bits(code, 7, 4) == 0xF ? THUMB_UNKNOWN : THUMB_IT, bits(code, 7, 0));
    return bits(code, 7, 4) ? form_other(0) : form_plain(THUMB_NOP, 0);
}

static ThumbInstruction miscellaneous(uint32_t address, uint32_t code)
{
    uint32_t distance = 4 * bits(code, 6, 0);
    switch (bits(code, 11, 8)) {
    case 0x0:
        return form_unary(THUMB_ADD_IMMEDIATE, CPU_SP, CPU_SP, bit(code, 7) ? -distance : distance);
    case 0x1:
    case 0x3:
    case 0x9:
    case 0xB: /* CBZ, CBNZ */
        return form_reading(
            form_plain(THUMB_BRANCH_IF, address + 4 + 64 * bit(code, 9) + 2 * bits(code, 7, 3)),
            1u << bits(code, 2, 0));
    case 0x2: /* extend */
        return one_operand(code);
    case 0x4:
    case 0x5:
        return form_multiple(false, CPU_SP, bits(code, 7, 0) | bit(code, 8) << CPU_LR, true, true);
    case 0x6: /* CPS */
        return form_plain(bits(code, 7, 5) == 3 ? THUMB_OTHER : THUMB_UNKNOWN, 0);
    case 0xA: /* reverse */
        return bits(code, 7, 6) == 2 ? form_plain(THUMB_UNKNOWN, 0) : one_operand(code);
    case 0xC:
    case 0xD:
        return form_multiple(true, CPU_SP, bits(code, 7, 0) | bit(code, 8) << CPU_PC, false, true);
    case 0xE: /* BKPT: semihosting answers in r0 */
        return form_other(1u << CPU_R0);
    case 0xF:
        return hint_or_it(code);
    default:
        return form_plain(THUMB_UNKNOWN, 0);
    }
}

static ThumbInstruction conditional_branch(uint32_t address, uint32_t code)
{
    switch (bits(code, 11, 8)) {
    case 0xE:
        return form_plain(THUMB_TRAP, 0);
    case 0xF: /* SVC: the handler may answer in any register of the exception frame but lr */
        return form_other(0xF | 1u << CPU_R12);
    default:
        return form_plain(THUMB_BRANCH_IF, address + 4 + sign_extend(bits(code, 7, 0) << 1, 9));
    }
}

ThumbInstruction thumb_decode_narrow(uint32_t address, uint32_t code)
{
    unsigned low = bits(code, 2, 0), high = bits(code, 10, 8);
    uint32_t imm8 = bits(code, 7, 0);
    switch (bits(code, 15, 11)) {
    case 0x00:
        return form_unary(bits(code, 10, 6) ? THUMB_SHIFT_LEFT : THUMB_ADD_IMMEDIATE, low,
                          bits(code, 5, 3), bits(code, 10, 6));
    case 0x01:
    case 0x02: /* LSR, ASR */
        return one_operand(code);
    case 0x03:
        return add_or_subtract(code);
    case 0x04:
        return form_constant(high, imm8);
    case 0x05:
        return form_reading(form_compare(), 1u << high);
    case 0x06:
        return form_unary(THUMB_ADD_IMMEDIATE, high, high, imm8);
    case 0x07:
        return form_unary(THUMB_ADD_IMMEDIATE, high, high, -imm8);
    case 0x08:
        return bit(code, 10) ? high_registers(code) : data_processing(code);
    case 0x09:
        return form_with_register(form_transfer(true, CPU_PC, 4 * imm8, 0, 4), high);
    case 0x0A:
    case 0x0B:
        return register_offset(code);
    case 0x0C:
    case 0x0D:
        return immediate_offset(code, 4);
    case 0x0E:
    case 0x0F:
        return immediate_offset(code, 1);
    case 0x10:
    case 0x11:
        return immediate_offset(code, 2);
    case 0x12:
    case 0x13:
        return form_with_register(form_transfer(bit(code, 11), CPU_SP, 4 * imm8, 0, 4), high);
    case 0x14:
        return form_constant(high, literal_base(address) + 4 * imm8);
    case 0x15:
        return form_unary(THUMB_ADD_IMMEDIATE, high, CPU_SP, 4 * imm8);
    case 0x16:
    case 0x17:
        return miscellaneous(address, code);
    case 0x18:
        return form_multiple(false, high, imm8, false, true);
    case 0x19:
        return form_multiple(true, high, imm8, false, !bit(imm8, high));
    case 0x1A:
    case 0x1B:
        return conditional_branch(address, code);
    default:
        return form_plain(THUMB_BRANCH, address + 4 + sign_extend(bits(code, 10, 0) << 1, 12));
    }
}
