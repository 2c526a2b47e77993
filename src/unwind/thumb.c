#include "elf/symbols.h"
#include "unwind/thumb_forms.h"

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

bool thumb_fetch(const Image *image, uint32_t address, ThumbInstruction *instruction)
{
    const Segment *segment = image_segment_at(image, address);
    if (!segment || !segment->executable)
        return false;
    uint32_t offset = address - segment->range.address;
    uint32_t room = segment->range.size - offset;
    uint16_t code[2] = { 0 };
    memcpy(code, segment->bytes + offset, MIN(room, sizeof code));
    *instruction = thumb_decode(address, GUINT16_FROM_LE(code[0]), GUINT16_FROM_LE(code[1]));
    return instruction->length <= room;
}

bool thumb_call_ends_at(const Image *image, uint32_t address)
{
    ThumbInstruction instruction;
    for (unsigned length = 2; length <= 4; length += 2)
        if (thumb_fetch(image, address - length, &instruction) && instruction.length == length &&
            thumb_is_call(&instruction))
            return true;
    return false;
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

bool thumb_is_svc(const Image *image, uint32_t address)
{
    uint8_t bytes[2];
    return image_read(image, address, bytes, sizeof bytes) && bytes[1] == 0xDF &&
           !image_is_literal(image, address);
}
