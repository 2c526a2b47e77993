/* The fields of probes' requests and replies. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* For an initializer of bytes. */
#define LITTLE_ENDIAN_16(value) (uint8_t)(value), (uint8_t)((value) >> 8)
#define LITTLE_ENDIAN_32(value) LITTLE_ENDIAN_16(value), LITTLE_ENDIAN_16((value) >> 16)

static inline uint32_t little_endian_16(const uint8_t *bytes)
{
    return bytes[0] | bytes[1] << 8;
}

static inline uint32_t little_endian_32(const uint8_t *bytes)
{
    return little_endian_16(bytes) | little_endian_16(bytes + 2) << 16;
}

static inline void little_endian_put_32(uint8_t *bytes, uint32_t value)
{
    for (size_t i = 0; i < sizeof value; i++)
        bytes[i] = (uint8_t)(value >> 8 * i);
}
