#include "arm/thumb_forms.h"

enum { WFE = 0xBF20, WFI = 0xBF30, WIDE_HINT = 0xF3AF, WIDE_WFE = 0x8002, WIDE_WFI = 0x8003 };

static bool is_narrow_sleep(uint16_t code)
{
    return code == WFI || code == WFE;
}

static bool is_wide_sleep(const uint16_t code[2])
{
    return code[0] == WIDE_HINT && (code[1] == WIDE_WFI || code[1] == WIDE_WFE);
}

static bool is_wide(uint16_t first)
{
    return first >= 0xE800;
}

ThumbInstruction thumb_decode(uint32_t address, uint16_t first, uint16_t second)
{
    ThumbInstruction instruction = is_wide(first)
                                       ? thumb_decode_wide(address, (uint32_t)first << 16 | second)
                                       : thumb_decode_narrow(address, first);
    instruction.length = is_wide(first) ? 4 : 2;
    return instruction;
}

bool thumb_starts_with_sleep(const uint16_t code[2])
{
    return is_narrow_sleep(code[0]) || is_wide_sleep(code);
}

bool thumb_ends_with_sleep(const uint16_t code[2])
{
    return is_narrow_sleep(code[1]) || is_wide_sleep(code);
}
