/* Reads the tables that compilers make for a switch. */
#pragma once

#include "elf/symbols.h"

typedef struct {
    uint32_t address;
    uint8_t entry_size; /* 0 if there is no table */
    uint8_t scale;
    bool is_signed;
    uint32_t origin; /* a case starts at `origin` + `scale` * its entry */
} JumpTable;

/* Of the TBB or TBH at `address`. */
JumpTable jump_table_of_branch(uint32_t address, unsigned entry_size);

/* Of the `add pc` at `address`, which is how Clang does the same on Armv6-M. */
JumpTable jump_table_of_add(const Image *image, uint32_t address);

/* Behind a call to `callee`, if that is one of libgcc's __gnu_thumb1_case_ functions. */
JumpTable jump_table_of_helper(const Symbol *callee, uint32_t return_address);

JumpTable jump_table_of_addresses(uint32_t address);

/* A new array of the addresses of the cases that lie in `function`. No table states its length,
 * so there may be a few too many. */
GArray *jump_table_read(JumpTable table, const Image *image, Range function);
