/* What a core can still do from some address on, along every path through the code. */
#pragma once

#include "elf/image.h"

/* Code that cannot be followed to the end neither `may_return` nor `never_returns`. */
typedef struct {
    bool may_return;
    bool never_returns; /* the members below are set only if this is */
    bool calls;         /* also by SVC or semihosting */
    bool stores;        /* or unmasks interrupts */
    bool sleeps;
    bool enters_function; /* by a jump, or as a loop that starts at an entry */
} PathSummary;

PathSummary path_summary_at(const Image *image, uint32_t address);

/* The same for a caller, from where its call returns to. */
PathSummary path_summary_after_call(const Image *image, uint32_t return_address);

/* An endless loop with no effect on anything else, such as `for (;;);`. */
static inline bool is_empty_loop(PathSummary paths)
{
    return paths.never_returns && !paths.calls && !paths.stores;
}

/* Whether the only way to the short loop at `address` masks interrupts just before it. */
bool loop_has_interrupts_masked(const Image *image, uint32_t address);
