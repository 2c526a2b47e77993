/* The encodings of coprocessors, among them the FPU (9 to 11) and Helium (8, 14 and 15). */
#include "arm/thumb_forms.h"

static bool matches(uint32_t code, uint32_t mask, uint32_t value)
{
    return (code & mask) == value;
}

static bool is_helium(uint32_t code)
{
    return bits(code, 11, 9) == 7;
}

static ThumbInstruction transfer(uint32_t code, unsigned rn, uint32_t distance, unsigned size)
{
    return form_indexed(bit(code, 20), rn, distance, bit(code, 24), bit(code, 23), bit(code, 21),
                        size);
}

static ThumbInstruction helium_transfer(uint32_t code)
{
    unsigned rn = bits(code, 19, 16), imm7 = bits(code, 6, 0), scale = bits(code, 8, 7);
    bool is_indexed = bit(code, 24) || bit(code, 21);
    if (bit(code, 28) && bit(code, 12)) {
        bool advances = !bit(code, 24) && bit(code, 21); /* VLD2, VLD4, VST2, VST4 */
        return form_other(advances ? 1u << rn : 0);
    }
    if (!is_indexed) /* gather, scatter */
        return form_other(0);
    if (bit(code, 12))
        return transfer(code, rn, imm7 << scale, 16);
    if (scale == 3) /* a system register, such as FPCXTNS */
        return bit(code, 28) ? form_plain(THUMB_UNKNOWN, 0) : transfer(code, rn, 4 * imm7, 4);
    return form_other(bit(code, 21) ? 1u << bits(code, 18, 16) : 0); /* widening, narrowing */
}

static ThumbInstruction two_registers(uint32_t code)
{
    unsigned rt2 = 1u << bits(code, 19, 16);
    if (is_helium(code))
        return form_other(bit(code, 20) ? 0 : rt2 | 1u << bits(code, 3, 0));
    if (!bit(code, 22))
        return form_plain(THUMB_UNKNOWN, 0);
    return form_other(bit(code, 20) ? rt2 | 1u << bits(code, 15, 12) : 0);
}

static ThumbInstruction load_or_store(uint32_t code)
{
    bool is_complex_arithmetic = matches(code, 0x10000F00, 0x10000800);
    bool is_lazy = matches(code, 0xFFE00F00, 0xEC200A00); /* VLSTM, VLLDM */
    if (is_complex_arithmetic || is_lazy)
        return form_other(0);
    if (!bit(code, 24) && !bit(code, 23) && !bit(code, 21))
        return two_registers(code);
    if (is_helium(code))
        return helium_transfer(code);

    uint32_t distance = 4 * bits(code, 7, 0);
    unsigned rn = bits(code, 19, 16), coprocessor = bits(code, 11, 8);
    if (coprocessor == 9)
        return transfer(code, rn, distance / 2, 2);
    bool is_one_register = bit(code, 24) && !bit(code, 21);
    if (coprocessor == 10 || coprocessor == 11)
        return transfer(code, rn, distance, is_one_register ? 4u << bit(code, 8) : distance);
    return transfer(code, rn, distance, 4);
}

/* Sums, minima and maxima across a vector, which end up in one core register or a pair. */
static ThumbInstruction helium_reduction(uint32_t code)
{
    unsigned high = bits(code, 22, 20) << 1 | 1, rda = bits(code, 15, 12);
    bool is_vabav = bit(code, 8) && bit(code, 0);
    if (is_vabav || high == CPU_SP)
        return form_other(1u << rda);
    return form_other(1u << (rda & ~1u) | 1u << high);
}

static ThumbInstruction helium_operation(uint32_t code)
{
    if (matches(code, 0xEF800E50, 0xEE800E00))
        return helium_reduction(code);
    if (matches(code, 0xFFA01FF0, 0xEEA00FC0)) /* VSHLC */
        return form_other(1u << bits(code, 3, 0));
    if (matches(code, 0xFF810F70, 0xEE010F60) && bits(code, 21, 20) != 3) /* VIDUP and its kin */
        return form_other(1u << (bits(code, 19, 16) & ~1u));
    return form_other(0);
}

ThumbInstruction thumb_decode_coprocessor(uint32_t code)
{
    if (!bit(code, 25))
        return load_or_store(code);
    if (bit(code, 24)) /* Helium, between vectors */
        return form_other(0);
    if (is_helium(code))
        return helium_operation(code);
    if (!bit(code, 4) || !bit(code, 20))
        return form_other(0);
    unsigned rt = bits(code, 15, 12); /* MRC, VMOV, VMRS */
    return rt == CPU_PC ? form_compare() : form_other(1u << rt);
}
