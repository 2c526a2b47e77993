/* A token stands for one instruction as QEMU translated it: a number, and flags for the plugin.
 * Of instructions that run one after another, the plugin logs only the last. */
#pragma once

enum { MAX_BLOCK_INSTRUCTIONS = 512 }; /* QEMU's own limit */

enum {
    TOKEN_BEGINS = 1 << 0,   /* the instruction before it is logged too */
    TOKEN_PAUSES = 1 << 1,   /* pause after its block */
    TOKEN_SWITCHES = 1 << 2, /* it may switch stacks */
    TOKEN_JUMPS = 1 << 3,    /* pause after it, if a switch is under way */
    TOKEN_SLEEPS = 1 << 4,
    TOKEN_SEMIHOSTS = 1 << 5,
    TOKEN_NUMBER_SHIFT = 6
};
