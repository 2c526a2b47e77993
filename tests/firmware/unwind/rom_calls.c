/* Calls an RP chip's ROM as its SDK does: through pointers in RAM, by tail calls, on both cores. */

#include "cortex_m.h"

#ifdef SAMPLER_VECTOR
#include "fpprof.h"
FPPROF_SAMPLER_VECTOR(SAMPLER_VECTOR)
#endif

#define SIO(offset) REGISTER(0xD0000000 + (offset))

enum { FIFO_ST = 0x50, FIFO_WR = 0x54, FIFO_RD = 0x58, STACK_WORDS = 128 };

__attribute__((aligned(8))) static uint32_t core1_stack[STACK_WORDS];
static volatile uint32_t total;

static uint32_t rom_halfword(uintptr_t address)
{
    __asm__("" : "+r"(address));
    return *(const uint16_t *)address;
}

#if __ARM_ARCH == 6
static void (*volatile copy)(void *, const void *, uint32_t);
static float (*const *volatile floats)(float, float);
uint32_t (*volatile clz)(uint32_t);

static void *look_up(uintptr_t table, const char *code)
{
    void *(*find)(uint32_t, uint32_t) = (void *)rom_halfword(0x18);
    return find(rom_halfword(table), code[0] | code[1] << 8);
}

static void find_functions(void)
{
    copy = look_up(0x14, "MC");
    clz = look_up(0x14, "L3");
    floats = look_up(0x16, "SF");
}

/* Counts on the ROM to leave r12 alone. */
__attribute__((naked, noinline)) uint32_t magnitude(__attribute__((unused)) uint32_t number)
{
    __asm__("mov r12, lr\n ldr r3, =clz\n ldr r3, [r3]\n blx r3\n neg r0, r0\n bx r12\n .ltorg");
}

NOINLINE uint32_t calculate(void)
{
    static char from[64], to[64];
    copy(to, from, total % sizeof to);
    if (!floats)
        return 1;
    floats[2](1.5f, 3);
    return magnitude(total) + 1;
}
#else
static void find_functions(void)
{
}

NOINLINE uint32_t calculate(void)
{
    void *(*find)(uint32_t, uint32_t) = (void *)rom_halfword(0x16);
    return find('F' | 'C' << 8, 0x04) != 0;
}
#endif

NOINLINE void core1_main(void)
{
    for (;;)
        total += calculate();
}

NOINLINE int core1_wrapper(void (*entry)(void))
{
    entry();
    return 0;
}

__attribute__((naked)) static void core1_trampoline(void)
{
    __asm__("pop {r0, pc}");
}

static uint32_t exchange(uint32_t word)
{
    while (word == 0 && SIO(FIFO_ST) & 1)
        (void)SIO(FIFO_RD);
    SIO(FIFO_WR) = word;
    __asm__ volatile("sev");
    while (!(SIO(FIFO_ST) & 1))
        __asm__ volatile("wfe");
    return SIO(FIFO_RD);
}

NOINLINE void launch_core1(void)
{
    uint32_t *sp = &core1_stack[STACK_WORDS - 2];
    sp[0] = (uintptr_t)core1_main;
    sp[1] = (uintptr_t)core1_wrapper;
    const uint32_t words[] = { 0, 0, 1, SCB_VTOR, (uintptr_t)sp, (uintptr_t)core1_trampoline };
    for (unsigned i = 0; i < sizeof words / sizeof *words;)
        i = exchange(words[i]) == words[i] ? i + 1 : 0;
}

int main(void)
{
    find_functions();
#ifndef ONE_CORE
    launch_core1();
#endif
    for (;;)
        total += calculate();
}
