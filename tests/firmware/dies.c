/* Runs FRAMES frames, and then does what the macro END says, two calls below main. */

#include <stdlib.h>

#include "cortex_m.h"

#ifdef SAMPLER
#include "fpprof.h"
FPPROF_SAMPLER_VECTOR(IRQ7_Handler)
#endif

#ifndef END
#define END fault()
#endif
#ifndef FRAMES
#define FRAMES 3
#endif

volatile uint32_t sink;
static volatile uint32_t always = 1;

NOINLINE void work(uint32_t turns)
{
    for (uint32_t i = 0; i < turns; i++)
        sink++;
}

NOINLINE void frame(void)
{
    work(2000);
    sink++;
}

NOINLINE void rest(void)
{
    sink++;
}

static inline void blink(void)
{
    for (;;)
        work(1000);
}

static inline void spin(void)
{
    for (;;) {
    }
}

static inline void count(void)
{
    for (;;)
        sink++;
}

static inline void fault(void)
{
    __asm__ volatile("udf 0");
}

static inline void stray_interrupt(void)
{
    irq_enable(3, 0x80);
    irq_pend(3);
}

/* Waits until DFSR shows a halt, since a BKPT with no debugger is a fault. */
static inline void break_often(void)
{
    while (REGISTER(0xE000ED30) & 1) {
        work(200);
        __asm__ volatile("bkpt 1");
    }
}

/* As FreeRTOS's configASSERT. */
static inline void mask(void)
{
    __asm__ volatile("msr basepri, %0" : : "r"(0x50));
    spin();
}

NOINLINE void fatal_stop(void)
{
    spin();
}

NOINLINE void Error_Handler(void)
{
    blink();
}

NOINLINE void idle(void)
{
    spin();
}

/* newlib's abort ends here. */
void _exit(int status)
{
    (void)status;
    for (;;) {
    }
}

void SysTick_Handler(void)
{
    sink++;
}

#ifdef ON_FAULT
static inline void wait(void)
{
    while (always) {
    }
}

/* Returns to the instruction after the `udf`. */
#define RECOVER_AFTER(turns) (work(turns), stacked[6] += 2)

NOINLINE void handle_fault(uint32_t *stacked)
{
    (void)stacked;
    ON_FAULT;
}

__attribute__((naked)) void HardFault_Handler(void)
{
    __asm__("mov r0, sp\n b handle_fault");
}
#endif

#ifdef ON_IRQ
void IRQ3_Handler(void)
{
    ON_IRQ;
}
#endif

NOINLINE void check(void)
{
#ifdef UNCONDITIONAL
    END;
#else
    if (always)
        END;
#endif
    sink++;
}

int main(void)
{
#ifdef TICKS
    systick_start(50000);
#endif
    for (;;) {
        for (int i = 0; i < FRAMES; i++) {
            frame();
            rest();
        }
        check();
    }
}
