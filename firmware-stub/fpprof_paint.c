/* Fills the unused main stack at boot, so that `fpprof stack` sees its use since then. */

#include "fpprof.h"

/* NOLINTBEGIN(*-reserved-identifier) */
extern char __StackBottom[] __attribute__((weak)); /* pico-sdk, whose __StackLimit ends the heap */
extern char __StackLimit[] __attribute__((weak));  /* CMSIS */
extern char _stack_end[] __attribute__((weak));    /* cortex-m-rt */
extern char _estack[] __attribute__((weak));       /* STM32Cube */
extern char _Min_Stack_Size[] __attribute__((weak));
/* NOLINTEND(*-reserved-identifier) */

__attribute__((used)) volatile FpprofPaint fpprof_paint;

FPPROF_UNTRACED static uintptr_t lowest_address(void)
{
#ifdef FPPROF_STACK_LIMIT
    return (uintptr_t)(FPPROF_STACK_LIMIT);
#else
    if (__StackBottom)
        return (uintptr_t)__StackBottom;
    if (__StackLimit)
        return (uintptr_t)__StackLimit;
    if (_estack && _Min_Stack_Size)
        return (uintptr_t)_estack - (uintptr_t)_Min_Stack_Size;
    return (uintptr_t)_stack_end;
#endif
}

FPPROF_UNTRACED __attribute__((constructor(101))) void fpprof_paint_stack(void)
{
    uintptr_t low = (lowest_address() + 3) & ~3u;
    uintptr_t high = low;
    if (!low)
        return;
    /* One piece of assembly, so that nothing is pushed between reading sp and painting up to it. */
    __asm__ volatile(".syntax unified\n"
                     "   b 2f\n"
                     "1: stm %0!, {%1}\n"
                     "2: mov r3, sp\n"
                     "   cmp %0, r3\n"
                     "   blo 1b\n"
                     : "+l"(high)
                     : "l"(FPPROF_PAINT_PATTERN)
                     : "r3", "cc", "memory");
    fpprof_paint.pattern = FPPROF_PAINT_PATTERN;
    fpprof_paint.low = low;
    fpprof_paint.high = high;
    fpprof_paint.version = FPPROF_PAINT_VERSION;
}
