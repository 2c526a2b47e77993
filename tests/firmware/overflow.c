/* A recursion that overflows its stack.
 *
 * Where it ends: at an MPU GUARD, at a LIMIT register, in a loop at DEPTH, or where RAM does.
 * With LOCKUP the fault handler needs a stack too. With LEAF the recursion returns, and a leaf
 * with a large frame then overflows on top of its stale return addresses. With LARGE the
 * recursion's frames are larger than an exception frame. THROUGH_POINTER makes the first call
 * indirect. WILD overwrites sp instead. */
#include "cortex_m.h"

extern char __StackLimit[];
volatile int sink;

#ifdef LARGE
enum { PAD_WORDS = 100 };
#else
enum { PAD_WORDS = 3 };
#endif

NOINLINE int descend(int left)
{
    volatile int pad[PAD_WORDS];
    pad[0] = left;
#ifdef DEPTH
    while (left == -DEPTH)
        sink++;
#endif
    if (left == 0)
        return sink;
    return descend(left - 1) + pad[0];
}

NOINLINE int leaf(void)
{
    volatile int buffer[200];
    buffer[0] = sink;
    return buffer[0];
}

NOINLINE void work(void)
{
#if defined LEAF
    sink = descend(20);
    sink = leaf();
#elif defined THROUGH_POINTER
    int (*volatile pointer)(int) = descend;
    sink = pointer(-1);
#elif defined WILD
    __asm__ volatile("mov sp, %0\n push {r0}" : : "r"(0x70000000));
#else
    sink = descend(-1);
#endif
}

#ifdef LOCKUP
void HardFault_Handler(void)
{
    sink = descend(1);
    for (;;) {
    }
}
#endif

/* Its exception frames stay behind in the stack, as in any firmware that has run for a while. */
void SysTick_Handler(void)
{
    sink++;
}

static void leave_stale_frames(void)
{
    systick_start(41);
    for (int i = 0; i < 30; i++)
        sink = descend(PAD_WORDS > 3 ? 1 : i);
    SYST_CSR = 0;
}

NOINLINE void run(void *low)
{
    leave_stale_frames();
#if defined GUARD
    REGISTER(0xE000ED9C) = (uintptr_t)low | 1 << 4;    /* MPU_RBAR */
    REGISTER(0xE000EDA0) = 1 << 28 | (8 - 1) << 1 | 1; /* MPU_RASR: 256 bytes, no access */
    REGISTER(0xE000ED94) = 5;                          /* MPU_CTRL */
    __asm__ volatile("dsb\n isb");
#elif defined LIMIT
    __asm__ volatile("msr msplim, %0" : : "r"(low + LIMIT));
#else
    (void)low;
#endif
    work();
    sink++;
}

int main(void)
{
    run(__StackLimit);
    for (;;) {
    }
}
