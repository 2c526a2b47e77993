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

ThumbInstruction form_transfer(bool is_load, unsigned rn, uint32_t offset, int32_t writeback,
                               unsigned size)
{
    if (writeback && rn == CPU_PC)
        return form_plain(THUMB_UNKNOWN, 0);
    return (ThumbInstruction){ .operation = is_load ? THUMB_LOAD : THUMB_STORE,
                               .rn = rn,
                               .immediate = offset,
                               .writeback = writeback,
                               .size = size,
                               .reads = 1u << rn,
                               .writes = writeback ? 1u << rn : 0 };
}

ThumbInstruction form_indexed(bool is_load, unsigned rn, uint32_t distance, bool p, bool u, bool w,
                              unsigned size)
{
    uint32_t offset = u ? distance : -distance;
    return form_transfer(is_load, rn, p ? offset : 0, w ? offset : 0, size);
}

ThumbInstruction form_with_register(ThumbInstruction transfer, unsigned rt)
{
    if (transfer.size >= 4)
        transfer.list[transfer.count++] = rt;
    if (transfer.operation == THUMB_LOAD)
        transfer.writes |= 1u << rt;
    else
        transfer.reads |= 1u << rt;
    return transfer;
}

ThumbInstruction form_multiple(bool is_load, unsigned rn, unsigned registers, bool descends,
                               bool writes_back)
{
    if (registers == 0)
        return form_plain(THUMB_UNKNOWN, 0);
    unsigned size = 4 * __builtin_popcount(registers);
    ThumbInstruction transfer =
        form_indexed(is_load, rn, size, descends, !descends, writes_back, size);
    for (; registers; registers &= registers - 1)
        transfer = form_with_register(transfer, __builtin_ctz(registers));
    return transfer;
}
