/* The chip's flash and RAM, which its cores and the debugger share. */
#pragma once

#include "cpu/program.h"

typedef struct {
    uint32_t start, size;
    bool writable;
    uint8_t *bytes;
} MemoryBank;

/* A range in which the cores' lowest write is tracked. */
typedef struct {
    uint32_t start, size;
    uint32_t lowest_write;       /* The range's end until there is one. */
    uint32_t lowest_since_paint; /* The same, since the debugger last wrote to the range. */
} WatchedRange;

typedef struct {
    GArray *banks;   /* MemoryBank */
    GArray *watched; /* WatchedRange */
} Banks;

/*
 * Makes the memory that `program` needs, and flashes it. The stack's RAM starts at a multiple of
 * 1 MiB and ends at the initial sp. RAM powers up full of junk.
 */
Banks *banks_new(const Program *program);
void banks_free(Banks *banks);

/* These two must come before the first core is made. `banks_add` keeps what is already there. */
void banks_add(Banks *banks, uint32_t start, uint32_t size, bool writable);
void banks_watch(Banks *banks, uint32_t start, uint32_t size);

uint32_t banks_power_up_junk(uint32_t address);

/* NULL where there is no memory. */
const MemoryBank *banks_find(const Banks *banks, uint32_t address);
uint8_t *banks_at(const Banks *banks, uint32_t address, uint32_t size);

bool banks_read_word(const Banks *banks, uint32_t address, uint32_t *value);

/* A core's write. Fails outside RAM. */
bool banks_write_word(Banks *banks, uint32_t address, uint32_t value);
void banks_note_write(Banks *banks, uint32_t address);

/* The debugger's write. */
void banks_note_paint(Banks *banks, uint32_t address);
