/* Waits for paint to reach its frame, and then goes BYTES deep: once, or with REPEATS for ever. */
#include "cortex_m.h"

#ifndef BYTES
#define BYTES 0
#endif
#ifndef REPEATS
#define REPEATS 0
#endif
#ifndef PAINT
#define PAINT 0xDEADBEEF
#endif

enum { FRAME_WORDS = 62 };

NOINLINE static unsigned descend(unsigned depth)
{
    volatile uint32_t frame[FRAME_WORDS];
    frame[0] = depth;
    return depth ? descend(depth - 1) + frame[0] : 0;
}

#ifdef OWN_THREAD
static uint64_t thread_stack[64];

static void thread(void)
{
    for (;;)
        descend(0);
}
#endif

int main(void)
{
#ifdef OWN_THREAD
    __asm__ volatile("msr psp, %0\n msr control, %1\n isb\n bx %2"
                     :
                     : "r"(thread_stack + 64), "r"(2), "r"(thread));
#endif
    while (((volatile uint32_t *)__StackTop)[-16] != PAINT)
        ;
    do
        descend(BYTES / 256);
    while (REPEATS);
    for (;;)
        ;
}
