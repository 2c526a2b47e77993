/* Walks the chain of frame records on the device. It reads only memory that is known to be RAM,
 * and keeps no state, so it is safe in any handler. */

#include "fpprof.h"

/* The names that CMSIS, STM32Cube and cortex-m-rt give to these. Missing ones are 0. */
/* NOLINTBEGIN(*-reserved-identifier, bugprone-macro-parentheses) */
#define LINKER_SYMBOL(name) extern char name[] __attribute__((weak))
LINKER_SYMBOL(__StackTop);
LINKER_SYMBOL(_estack);
LINKER_SYMBOL(_stack_start);
LINKER_SYMBOL(__bss_start__);
LINKER_SYMBOL(__bss_end__);
LINKER_SYMBOL(_sbss);
LINKER_SYMBOL(_ebss);
LINKER_SYMBOL(__sbss);
LINKER_SYMBOL(__ebss);
/* NOLINTEND(*-reserved-identifier, bugprone-macro-parentheses) */
#define FIRST_OF(a, b, c) ((uintptr_t)((a) ? (a) : (b) ? (b) : (c)))

#define SCB_VTOR (*(const volatile uint32_t *)0xE000ED08)
#define LOWEST_SPECIAL_RETURN 0xFE000000u /* EXC_RETURN, FNC_RETURN, and lr after a reset */

/* Two addresses this close are taken to lie in one RAM, with no hole between them. */
#define ONE_RAM_BYTES (256u * 1024)

typedef struct {
    uintptr_t caller_frame;
    uintptr_t return_address;
} FrameRecord;

FPPROF_UNTRACED static int is_privileged(void)
{
    uint32_t ipsr, control;
    __asm__ volatile("mrs %0, ipsr\n mrs %1, control" : "=r"(ipsr), "=r"(control));
    return ipsr || !(control & 1);
}

FPPROF_UNTRACED static uintptr_t main_stack_top(void)
{
    uintptr_t top = FIRST_OF(__StackTop, _estack, _stack_start);
    /* In assembly, since the vector table may well be at address 0. */
    if (!top && is_privileged())
        __asm__("ldr %0, [%1]" : "=l"(top) : "l"(SCB_VTOR));
    return top;
}

/* Where the RAM that holds `frame` is known to go on to; 0 if `frame` may not be RAM at all. */
FPPROF_UNTRACED static uintptr_t known_end(uintptr_t frame)
{
    uintptr_t top = main_stack_top();
    uintptr_t bss = FIRST_OF(__bss_start__, _sbss, __sbss);
    uintptr_t bss_end = FIRST_OF(__bss_end__, _ebss, __ebss);
    uintptr_t sp = (uintptr_t)&top;
    if (frame >= sp && frame < top && top - sp <= ONE_RAM_BYTES)
        return top;
    /* Tasks have their stacks among the variables, or in the heap that follows them. */
    if (bss && frame >= bss && frame < bss_end)
        return bss_end;
    if (bss && frame >= bss && frame < top && top - bss_end <= ONE_RAM_BYTES)
        return top;
    uintptr_t grain_end = (sp | (FPPROF_MEMORY_GRAIN - 1)) + 1;
    return frame >= sp && frame < grain_end ? grain_end : 0;
}

FPPROF_UNTRACED static size_t walk(uintptr_t frame, uintptr_t end, unsigned skip,
                                   uintptr_t *addresses, size_t capacity)
{
    size_t count = 0;
    while (count < capacity && frame % 4 == 0 && frame < end &&
           end - frame >= sizeof(FrameRecord)) {
        const volatile FrameRecord *record = (const FrameRecord *)frame;
        uintptr_t address = record->return_address;
        uintptr_t caller_frame = record->caller_frame;
        if (address % 2 == 0 || address >= LOWEST_SPECIAL_RETURN)
            break;
        if (skip)
            skip--;
        else
            addresses[count++] = address - 1;
        if (caller_frame < frame + sizeof(FrameRecord))
            break;
        frame = caller_frame;
    }
    return count;
}

FPPROF_UNTRACED size_t fpprof_backtrace_within(const void *frame, const void *stack,
                                               size_t stack_bytes, uintptr_t *addresses,
                                               size_t capacity)
{
    if ((uintptr_t)frame < (uintptr_t)stack)
        return 0;
    return walk((uintptr_t)frame, (uintptr_t)stack + stack_bytes, 0, addresses, capacity);
}

FPPROF_UNTRACED size_t fpprof_backtrace_from(const void *frame, uintptr_t *addresses,
                                             size_t capacity)
{
    return walk((uintptr_t)frame, known_end((uintptr_t)frame), 0, addresses, capacity);
}

/* The two functions below are entered with their caller's own r7 and lr, whatever the options
 * that this file is compiled with. Only assembly calls them. */
size_t fpprof_backtrace_here(uintptr_t *addresses, size_t capacity, const void *r7, uintptr_t lr);
uintptr_t fpprof_caller_here(unsigned level, uintptr_t r7);

FPPROF_UNTRACED __attribute__((used)) size_t
fpprof_backtrace_here(uintptr_t *addresses, size_t capacity, const void *r7, uintptr_t lr)
{
    if (capacity == 0 || lr >= LOWEST_SPECIAL_RETURN)
        return 0;
    addresses[0] = lr & ~1u;
    return 1 + fpprof_backtrace_from(r7, addresses + 1, capacity - 1);
}

FPPROF_UNTRACED __attribute__((used)) uintptr_t fpprof_caller_here(unsigned level, uintptr_t r7)
{
    uintptr_t address = 0;
    walk(r7, known_end(r7), level, &address, 1);
    return address;
}

#define IN_REGISTER __attribute__((unused))

FPPROF_NAKED size_t fpprof_backtrace(IN_REGISTER uintptr_t *addresses, IN_REGISTER size_t capacity)
{
    __asm__(".syntax unified\n"
            "   mov r2, r7\n"
            "   mov r3, lr\n"
            "   push {r7, lr}\n"
            "   bl fpprof_backtrace_here\n"
            "   pop {r7, pc}\n");
}

FPPROF_NAKED uintptr_t fpprof_caller(IN_REGISTER unsigned level)
{
    __asm__(".syntax unified\n"
            "   mov r1, r7\n"
            "   push {r7, lr}\n"
            "   bl fpprof_caller_here\n"
            "   pop {r7, pc}\n");
}
