/* The fields of an instruction's encoding. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

static inline uint32_t bits(uint32_t code, unsigned high, unsigned low)
{
    return code >> low & ((2u << (high - low)) - 1);
}

static inline bool bit(uint32_t code, unsigned number)
{
    return code >> number & 1;
}

static inline uint32_t sign_extend(uint32_t value, unsigned width)
{
    uint32_t sign = 1u << (width - 1);
    return (value ^ sign) - sign;
}

/* What a literal's offset counts from. */
static inline uint32_t literal_base(uint32_t address)
{
    return (address + 4) & ~3u;
}
