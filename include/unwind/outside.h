/* Code that is in no ELF file and has no table of functions, such as most chips' boot ROMs. It is
 * read where a walk has met it, between walks, and serves the walks after that. */
#pragma once

#include "unwind/unwind.h"

/* No memory is smaller or less aligned, so a block that holds one instruction is all memory. */
enum { OUTSIDE_BLOCK_BYTES = 1024 };

/* Fills `bytes` with the block at `address`. False if it cannot. */
typedef bool BlockReader(void *data, uint32_t address, uint8_t *bytes);

/* If `stack` ends at such code, reads and analyzes that. Returns whether a walk from the same place
 * would now get further. */
bool unwinder_learn_outside(const Unwinder *unwinder, const Stack *stack, BlockReader *read,
                            void *data);

/* What has been read: GBytes by the address of their block, or NULL for one that could not be. */
GHashTable *unwinder_outside_blocks(const Unwinder *unwinder);
