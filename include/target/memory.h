/* A target's memory in units other than spans of words. */
#pragma once

#include "target/target.h"

/* Whether it lies among the peripherals or the core's own registers. */
static inline bool is_device_address(uint32_t address)
{
    return (address >= 0x40000000 && address < 0x60000000) || address >= 0xE0000000;
}

static inline Span span_covering(uint32_t address, uint32_t size)
{
    return (Span){ address & ~3u, (uint32_t)(((uint64_t)size + address % 4 + 3) / 4) };
}

/* `readable` is false after a bus error, which is no failure. */
bool target_read_word(Target *target, uint32_t address, uint32_t *word, bool *readable,
                      GError **error);
bool target_read_bytes(Target *target, uint32_t address, void *bytes, uint32_t size, bool *readable,
                       GError **error);

/* Reads the spans in order and as close in time as the link allows. Their words go back to back.
 * `readable` is false if any of them is not. */
bool target_read_spans(Target *target, const Span *spans, size_t count, uint32_t *words,
                       bool *readable, GError **error);

/* Some chips' buses stall or read as zeros while the core sleeps, which says nothing of what the
 * memory holds. False also if the target cannot tell. */
bool target_is_asleep(Target *target);

bool target_write_word(Target *target, uint32_t address, uint32_t word, GError **error);

/* Rewrites the rest of the first and last word, so call it only while the core is halted. */
bool target_write_bytes(Target *target, uint32_t address, const void *bytes, uint32_t size,
                        GError **error);
