#pragma once

#define APART __attribute__((noinline))
#define WITHIN inline __attribute__((always_inline))

/* Two instructions a turn, so that each function has a cost of its own. */
#define TURN(times)                                                        \
    do {                                                                   \
        unsigned left = (times);                                           \
        __asm__ volatile("1: subs %0, #1\n bne 1b" : "+l"(left) : : "cc"); \
    } while (0)

/* Each file that uses them has a copy. */
static APART void copied(unsigned times)
{
    TURN(times);
}

static WITHIN void inlined(void)
{
    TURN(50);
}
