/* The tables by which firmware finds the functions of an RP2040's or RP2350's ROM. */
#pragma once

#include "elf/rom.h"

typedef struct {
    uint32_t address;
    const char *name; /* static */
    bool is_start_up;
} RomEntry;

/* A new array of RomEntry, where the better of two names for an address comes first. `rom` holds
 * rom_size() bytes. The addresses are unchecked. */
GArray *rom_table_read(const uint8_t *rom);
