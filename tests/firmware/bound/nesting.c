/* Three handlers, each of which is interrupted by the next at its deepest, as main is by the first.
 * With INSTALLED, the last is in a vector table in RAM only. */

#include <string.h>

#include "cortex_m.h"

static volatile float level = 1;

#define INTERRUPTED(name, size, irq) \
    NOINLINE void name(void)         \
    {                                \
        volatile char bytes[size];   \
        bytes[0] = level *= 2;       \
        irq_pend(irq);               \
        level = bytes[0];            \
    }

INTERRUPTED(work, 100, 0)
INTERRUPTED(IRQ0_Handler, 200, 1)
INTERRUPTED(IRQ1_Handler, 300, 2)

#ifdef INSTALLED
INTERRUPTED(installed, 400, 3)

enum { VECTOR_COUNT = 24, IRQ2_VECTOR = 18 };
extern const Vector __Vectors[VECTOR_COUNT];
static Vector ram_vectors[VECTOR_COUNT] __attribute__((aligned(128)));

NOINLINE static void set_vector(unsigned number, Vector handler)
{
    ((Vector *)SCB_VTOR)[number] = handler;
}

static void install(void)
{
    memcpy(ram_vectors, __Vectors, sizeof ram_vectors);
    SCB_VTOR = (uintptr_t)ram_vectors;
    if (INSTALLED == 1)
        set_vector(IRQ2_VECTOR, installed);
    else
        ram_vectors[IRQ2_VECTOR] = installed;
}
#else
INTERRUPTED(IRQ2_Handler, 400, 3)

static void install(void)
{
}
#endif

int main(void)
{
    install();
    irq_enable(0, 0xC0);
    irq_enable(1, 0x80);
    irq_enable(2, 0x40);
    for (;;)
        work();
}
