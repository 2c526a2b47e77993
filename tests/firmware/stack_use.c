/* Uses the main stack in the way that the macros choose, and fails if its memory is disturbed. */
#include <stdlib.h>

#include "cortex_m.h"

#ifndef DEPTH
#define DEPTH 10
#endif
#ifndef CANARY_WORDS
#define CANARY_WORDS 4
#endif

enum { CANARY = 0x5AFEC0DE };

extern uint32_t __StackLimit[];

#ifdef HEAP_BYTES
char *heap_end;

/* As newlib's own, it knows no limit. */
void *_sbrk(int increment)
{
    extern char __end__[];
    heap_end = (heap_end ? heap_end : __end__) + increment;
    return heap_end - increment;
}
#endif

NOINLINE static void linger(void)
{
    for (unsigned i = 0; i < 500; i++)
        __asm__ volatile("");
}

NOINLINE static unsigned descend(unsigned depth)
{
    volatile uint32_t frame[8];
    for (unsigned i = 0; i < 8; i++)
        frame[i] = depth;
    if (depth == 0)
        linger();
    return depth == 0 ? 0 : descend(depth - 1) + frame[0];
}

#ifdef SPARSE
NOINLINE static void reserve_much(void)
{
    volatile uint8_t buffer[2048];
    for (unsigned turn = 0; turn < 20; turn++)
        for (unsigned i = sizeof buffer - 32; i < sizeof buffer; i++)
            buffer[i] = turn;
}
#endif

#ifdef MPU_GUARD
/* Closes the lowest 32 bytes of the stack. */
__attribute__((constructor)) static void guard(void)
{
    enum { RBAR_VALID = 1 << 4, RASR_32_BYTES = 4 << 1 | 1, CTRL_ON_WITH_DEFAULT_MAP = 5 };
    REGISTER(0xE000ED9C) = (uintptr_t)__StackLimit | RBAR_VALID;
    REGISTER(0xE000EDA0) = RASR_32_BYTES;
    REGISTER(0xE000ED94) = CTRL_ON_WITH_DEFAULT_MAP;
}
#endif

int main(void)
{
#ifdef OWN_FILL
    for (volatile uint32_t *word = __StackLimit; word < (uint32_t *)__StackTop - 16; word++)
        *word = OWN_FILL;
#endif
    for (int i = 0; i < CANARY_WORDS; i++)
        __StackLimit[i] = CANARY;
#ifdef HEAP_BYTES
    static void *volatile block;
    block = _sbrk(HEAP_BYTES);
#endif
#ifdef BOOT_DEPTH
    descend(BOOT_DEPTH);
#endif
    for (;;) {
        for (unsigned i = 0; i < 3000; i++)
            __asm__ volatile("");
        descend(DEPTH);
#ifdef SPARSE
        reserve_much();
#endif
        for (int i = 0; i < CANARY_WORDS; i++)
            if (((volatile uint32_t *)__StackLimit)[i] != CANARY)
                semihosting_exit(1);
    }
}
