/* Works and then sleeps, as deeply as DEPTH says: 0 not at all, 1 by a plain WFI, 2 deeply. */

#include "cortex_m.h"

typedef struct {
    uint32_t cpuid, icsr, vtor, aircr, scr;
} SystemControlBlock;

#define SCB ((volatile SystemControlBlock *)0xE000ED00)
#define DHCSR REGISTER(0xE000EDF0)

enum { SLEEPDEEP = 1 << 2, C_DEBUGEN = 1 << 0 };

volatile uint32_t sink, turns;

void SysTick_Handler(void)
{
}

NOINLINE void work(void)
{
    for (unsigned i = 0; i < 400; i++)
        sink += i;
#ifdef FAULTS_AT_WORK
    if (++turns == 100)
        __builtin_trap();
#endif
}

/* As vendors' libraries do, it leaves SLEEPDEEP set only around the WFI. */
NOINLINE void nap(void)
{
#if DEPTH == 2
    SCB->scr |= SLEEPDEEP;
    wait_for_interrupt();
    SCB->scr &= ~SLEEPDEEP;
#elif DEPTH == 1
    wait_for_interrupt();
#endif
#ifdef FAULTS_ON_WAKING
    if (++turns == 100)
        __builtin_trap();
#endif
}

int main(void)
{
    SCB->vtor = SCB->vtor;
    systick_start(4007);
#ifndef SLEEPS_AT_ONCE
    /* No debugger could attach in deep sleep, so it waits for the first halt. */
    while (!(DHCSR & C_DEBUGEN))
        work();
#endif
    for (;;) {
        work();
        nap();
    }
}
