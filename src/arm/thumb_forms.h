/* The parts that the Thumb decoder's files share. Names of fields are those of Arm's manuals. */
#pragma once

#include "arm/encoding.h"
#include "arm/thumb.h"

ThumbInstruction thumb_decode_narrow(uint32_t address, uint32_t code);

/* In these two, `code` has the first halfword in its upper half. */
ThumbInstruction thumb_decode_wide(uint32_t address, uint32_t code);
ThumbInstruction thumb_decode_coprocessor(uint32_t code);

static inline ThumbInstruction form_plain(ThumbOperation operation, uint32_t immediate)
{
    return (ThumbInstruction){ .operation = operation, .immediate = immediate };
}

/* Where the pc's number stands for a destination here, it means the flags or nothing. */
static inline ThumbInstruction form_other(unsigned writes)
{
    return (ThumbInstruction){ .operation = THUMB_OTHER, .writes = writes & ~(1u << CPU_PC) };
}

static inline ThumbInstruction form_reading(ThumbInstruction instruction, unsigned reads)
{
    instruction.reads |= reads;
    return instruction;
}

static inline ThumbInstruction form_compare(void)
{
    return (ThumbInstruction){ .operation = THUMB_OTHER, .sets_flags = true };
}

static inline ThumbInstruction form_unary(ThumbOperation operation, unsigned rd, unsigned rn,
                                          uint32_t immediate)
{
    return (ThumbInstruction){ .operation = operation,
                               .rd = rd,
                               .rn = rn,
                               .immediate = immediate,
                               .writes = 1u << rd,
                               .reads = 1u << rn };
}

static inline ThumbInstruction form_constant(unsigned rd, uint32_t value)
{
    return form_unary(THUMB_CONSTANT, rd, CPU_PC, value);
}

static inline ThumbInstruction form_binary(ThumbOperation operation, unsigned rd, unsigned rn,
                                           unsigned rm)
{
    return (ThumbInstruction){ .operation = operation,
                               .rd = rd,
                               .rn = rn,
                               .rm = rm,
                               .writes = 1u << rd,
                               .reads = 1u << rn | 1u << rm };
}

/* `size` bytes at rn + offset, of no core register yet. */
static inline ThumbInstruction form_transfer(bool is_load, unsigned rn, uint32_t offset,
                                             int32_t writeback, unsigned size)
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

/* The same, addressed by the P, U and W bits. */
static inline ThumbInstruction form_indexed(bool is_load, unsigned rn, uint32_t distance, bool p,
                                            bool u, bool w, unsigned size)
{
    uint32_t offset = u ? distance : -distance;
    return form_transfer(is_load, rn, p ? offset : 0, w ? offset : 0, size);
}

/* Gives a transfer its next register. */
static inline ThumbInstruction form_with_register(ThumbInstruction transfer, unsigned rt)
{
    if (transfer.size >= 4)
        transfer.list[transfer.count++] = rt;
    if (transfer.operation == THUMB_LOAD)
        transfer.writes |= 1u << rt;
    else
        transfer.reads |= 1u << rt;
    return transfer;
}

/* LDM, STM, PUSH and POP. */
static inline ThumbInstruction form_multiple(bool is_load, unsigned rn, unsigned registers,
                                             bool descends, bool writes_back)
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
