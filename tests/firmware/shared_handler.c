/* Two interrupts whose handlers tail-call one routine, the second for five times as long, and a
 * third that alone leads to its routine. IN_RAM moves the table, and installs other handlers. */

#include <string.h>

#include "cortex_m.h"

volatile uint32_t sink;

NOINLINE void serve_port(unsigned bytes)
{
    while (bytes--)
        sink++;
}

NOINLINE void serve_timer(void)
{
    for (unsigned i = 0; i < 200; i++)
        sink--;
}

void IRQ2_Handler(void)
{
    serve_timer();
}

#ifdef IN_RAM
static Vector table[32] __attribute__((aligned(128)));
extern const Vector __Vectors[];
static void (*volatile callback)(unsigned) = serve_port;

static void slow_port(void)
{
    serve_port(100);
}

static void fast_port(void)
{
    callback(500);
}

static void install(void)
{
    memcpy(table, __Vectors, 24 * sizeof *table);
    table[16] = slow_port;
    table[17] = fast_port;
    SCB_VTOR = (uint32_t)table;
}
#else
void IRQ0_Handler(void)
{
    serve_port(100);
}

void IRQ1_Handler(void)
{
    serve_port(500);
}

static void install(void)
{
}
#endif

#ifdef SAMPLER_VECTOR
#include "fpprof.h"
FPPROF_SAMPLER_VECTOR(SAMPLER_VECTOR)
#endif

int main(void)
{
    install();
    for (unsigned irq = 0; irq < 3; irq++)
        irq_enable(irq, 0x80);
    for (;;)
        for (unsigned irq = 0; irq < 3; irq++)
            irq_pend(irq);
}
