/* Stacks of every shape: newlib, recursion, callbacks and frames of 2 KB. */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cortex_m.h"

enum { BLOCK_BYTES = 2048, READINGS = 48 };

volatile uint32_t sink;

static uint32_t next_random(void)
{
    static uint32_t state = 1;
    state = state * 1664525 + 1013904223;
    return state >> 8;
}

NOINLINE uint32_t hash_bytes(const uint8_t *bytes, size_t count)
{
    uint32_t hash = 2166136261;
    for (size_t i = 0; i < count; i++)
        hash = (hash ^ bytes[i]) * 16777619;
    return hash;
}

NOINLINE uint32_t pack_block(const uint8_t *block)
{
    uint8_t packed[BLOCK_BYTES];
    for (size_t i = 0; i < sizeof packed / 4; i++)
        packed[i] = block[4 * i] ^ block[4 * i + 1];
    return hash_bytes(packed, sizeof packed / 4);
}

NOINLINE uint32_t store_block(void)
{
    uint8_t block[BLOCK_BYTES];
    memset(block, (int)next_random(), sizeof block);
    return pack_block(block) + hash_bytes(block, sizeof block / 2);
}

NOINLINE uint32_t walk_tree(unsigned depth)
{
    if (depth < 2)
        return next_random();
    return walk_tree(depth - 1) * 3 ^ walk_tree(depth - 2);
}

NOINLINE int compare_readings(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

NOINLINE int median_reading(void)
{
    int readings[READINGS];
    for (size_t i = 0; i < READINGS; i++)
        readings[i] = (int)(next_random() % 4096);
    qsort(readings, READINGS, sizeof readings[0], compare_readings);
    return readings[READINGS / 2];
}

NOINLINE int format_status(int reading)
{
    char line[96];
    double level = 20 * log10(reading + 1.0);
    return snprintf(line, sizeof line, "reading %5d, %.2f dB, %s", reading, level, "ok");
}

int main(void)
{
#ifdef ROUNDS
    for (int i = 0; i < ROUNDS; i++) {
#else
    for (;;) {
#endif
        sink = store_block();
        sink = walk_tree(6 + next_random() % 8);
        sink = format_status(median_reading());
    }
    semihosting_exit(0);
}
