#include "elf/code.h"

#include "elf/symbols.h"

uint16_t code_halfword(const Image *image, uint32_t address)
{
    uint16_t code;
    return image && image_read(image, address, &code, sizeof code) ? GUINT16_FROM_LE(code) : 0;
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

bool thumb_is_svc(const Image *image, uint32_t address)
{
    return code_halfword(image, address) >> 8 == THUMB_SVC_HIGH_BYTE &&
           !image_is_literal(image, address);
}

bool sleep_starts_at(const Image *image, uint32_t address)
{
    return thumb_starts_with_sleep(
        (uint16_t[]){ code_halfword(image, address), code_halfword(image, address + 2) });
}

bool sleep_ends_at(const Image *image, uint32_t address)
{
    return thumb_ends_with_sleep(
        (uint16_t[]){ code_halfword(image, address - 4), code_halfword(image, address - 2) });
}

bool sweep_next(Sweep *sweep)
{
    sweep->address += sweep->instruction.length;
    while (range_contains(sweep->range, sweep->address) &&
           image_is_literal(sweep->image, sweep->address))
        sweep->address += 2;
    return range_contains(sweep->range, sweep->address) &&
           thumb_fetch(sweep->image, sweep->address, &sweep->instruction);
}

Range sweep_own_range(const Image *image, size_t index)
{
    size_t count;
    const Symbol *functions = image_functions(image, &count);
    Range range = functions[index].range;
    if (index + 1 < count)
        range.size = MIN(range.size, functions[index + 1].range.address - range.address);
    return range;
}
