#include "cpu/opcode.h"

static OpcodeKind hint_kind(unsigned number)
{
    static const OpcodeKind hints[] = { OPCODE_PLAIN, OPCODE_YIELD, OPCODE_WFE, OPCODE_WFI,
                                        OPCODE_SEV };
    return number < sizeof hints / sizeof *hints ? hints[number] : OPCODE_PLAIN;
}

static OpcodeKind narrow_kind(unsigned code)
{
    switch (code >> 8) {
    case 0x44: /* ADD pc, Rm */
        return (code & 0x87) == 0x87 ? OPCODE_INDIRECT_JUMP : OPCODE_PLAIN;
    case 0x46: /* MOV pc, Rm and MOV sp, Rm */
        if ((code & 0x87) == 0x85)
            return OPCODE_LOAD_SP;
        return (code & 0x87) == 0x87 ? OPCODE_INDIRECT_JUMP : OPCODE_PLAIN;
    case 0x47: /* BLX, BX */
        return code & 0x80 ? OPCODE_CALL : OPCODE_INDIRECT_JUMP;
    case 0xB6:
        return OPCODE_SET_SPECIAL;
    case 0xBD: /* POP {..., pc} */
        return OPCODE_INDIRECT_JUMP;
    case 0xBE:
        return OPCODE_BKPT;
    case 0xBF:
        return code & 0xF ? OPCODE_IT : hint_kind(code >> 4 & 0xF);
    case 0xDF:
        return OPCODE_SVC;
    default:
        return OPCODE_PLAIN;
    }
}

static OpcodeKind wide_kind(uint32_t code)
{
    if ((code & 0xF800D000) == 0xF000D000)
        return OPCODE_CALL;
    if ((code & 0xFE508000) == 0xE8108000) /* LDM with the pc in its list */
        return OPCODE_INDIRECT_JUMP;
    if ((code & 0xFF70F000) == 0xF850F000) /* LDR pc */
        return OPCODE_INDIRECT_JUMP;
    if ((code & 0xFF70F000) == 0xF850D000) /* LDR sp */
        return OPCODE_LOAD_SP;
    if ((code & 0xFFE0D000) == 0xF3808000)
        return OPCODE_SET_SPECIAL;
    if ((code & 0xFFFFFF00) == 0xF3AF8000)
        return hint_kind(code & 0xFF);
    if ((code & 0xEC000E00) == 0xEC000A00) /* Coprocessors 10 and 11 */
        return OPCODE_FLOAT;
    if ((code & 0xEC000800) == 0xEC000000)
        return OPCODE_COPROCESSOR;
    return OPCODE_PLAIN;
}

Opcode opcode_decode(const uint8_t *code)
{
    if (!code)
        return (Opcode){ OPCODE_UNFETCHABLE, 2, 0 };
    uint32_t first = code[1] << 8 | code[0];
    if (first < 0xE800)
        return (Opcode){ narrow_kind(first), 2, code[0] };
    return (Opcode){ wide_kind(first << 16 | code[3] << 8 | code[2]), 4, 0 };
}

uint8_t itstate_of(uint32_t xpsr)
{
    return (xpsr >> 8 & 0xFC) | (xpsr >> 25 & 3);
}

uint32_t itstate_insert(uint32_t xpsr, uint8_t itstate)
{
    return (xpsr & ~0x0600FC00u) | (itstate & 0xFCu) << 8 | (itstate & 3u) << 25;
}

uint8_t itstate_advance(uint8_t itstate)
{
    return itstate & 7 ? (itstate & 0xE0) | (itstate << 1 & 0x1F) : 0;
}

uint8_t itstate_cut_short(uint8_t itstate)
{
    return (itstate & 0xF0) | 8;
}

bool itstate_passes(uint32_t xpsr)
{
    bool n = xpsr >> 31 & 1, z = xpsr >> 30 & 1, c = xpsr >> 29 & 1, v = xpsr >> 28 & 1;
    const bool even_conditions[] = { z, c, n, v, c && !z, n == v, n == v && !z, true };
    uint8_t itstate = itstate_of(xpsr);
    return itstate == 0 || even_conditions[itstate >> 5] != (itstate >> 4 & 1);
}
