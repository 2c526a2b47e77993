/* A token stands for one instruction as QEMU translated it: a number, and flags for the plugin.
 * Of instructions that run one after another, the plugin logs only the last. */
#pragma once

enum { MAX_BLOCK_INSTRUCTIONS = 512 }; /* QEMU's own limit */

enum {
    TOKEN_BEGINS = 1 << 0,   /* the instruction before it is logged too */
    TOKEN_PAUSES = 1 << 1,   /* pause after its block */
    TOKEN_SWITCHES = 1 << 2, /* it may switch stacks */
    TOKEN_JUMPS = 1 << 3,    /* it ends a switch, if it leads to Thread mode */
    TOKEN_SLEEPS = 1 << 4,
    TOKEN_SEMIHOSTS = 1 << 5,
    TOKEN_RESTORES = 1 << 6, /* it loads a thread's registers, so its address tells the thread */
    TOKEN_IN_THREAD = 1 << 7,
    TOKEN_ENTERS = 1 << 8,   /* its block starts a function */
    TOKEN_IS_QUIET = 1 << 9, /* it cannot fault or jump, so the next one is sure to run */
    TOKEN_NUMBER_SHIFT = 10
};

/* In the log, in place of a pause: a thread resumes with the next token but one. In between is the
 * thread's number. */
#define TOKEN_RESUMPTION 0xFFFFFFFFu
