/* The shape and the symbols that an RTIC application has, for where there is no Rust compiler. */
#include "cortex_m.h"

#define RUST(path) __asm("_ZN3app" path "17h0123456789abcdefE")
#define CLOSURE "28_$u7b$$u7b$closure$u7d$$u7d$"

static volatile uint32_t sink;

volatile uint32_t dsp_is_pending RUST("24__rtic_internal_dsp_EXEC");
void dsp(void) RUST("3dsp" CLOSURE);
void init(void) RUST("4main21__rtic_init_resources");

NOINLINE void fir(void)
{
    for (unsigned i = 0; i < 600; i++)
        sink = i;
}

NOINLINE void debounce(void)
{
    for (unsigned i = 0; i < 300; i++)
        sink = i;
}

NOINLINE void dsp(void)
{
    fir();
    sink = 0;
}

/* The dispatcher. */
void PendSV_Handler(void)
{
    if (dsp_is_pending)
        dsp();
#ifndef TAIL_CALL
    dsp_is_pending = 0;
#endif
}

/* A hardware task. */
void SysTick_Handler(void)
{
    debounce();
    dsp_is_pending = 1;
    SCB_ICSR = ICSR_PENDSVSET;
}

NOINLINE void init(void)
{
    systick_start(10007);
}

NOINLINE void background(void)
{
    for (;;)
        sink = 0;
}

int main(void)
{
    init();
#ifdef HAS_IDLE
    background();
#endif
    for (;;)
        continue;
}
