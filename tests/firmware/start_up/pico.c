/* Uses an RP chip as its SDK does. A wrong answer from the board is a fault. */

#include "cortex_m.h"

#define SIO(offset) REGISTER(0xD0000000 + (offset))
#define EXPECT(condition) ((condition) ? (void)0 : __builtin_trap())

enum { CPUID = 0, FIFO_ST = 0x50, FIFO_WR = 0x54, FIFO_RD = 0x58, SPINLOCK5 = 0x114 };
enum { STACK_WORDS = 128, MAGIC = 0x10 };

__attribute__((aligned(8))) static uint32_t core1_stack[STACK_WORDS];
static volatile uint32_t alarm_time;

static uint32_t rom_halfword(uintptr_t address)
{
    __asm__("" : "+r"(address));
    return *(const uint16_t *)address;
}

#if __ARM_ARCH == 6
enum { TIMER = 0x40054000, INTR = 0x34 };

static void *look_up(uintptr_t table, const char *code)
{
    void *(*find)(uint32_t, uint32_t) = (void *)rom_halfword(0x18);
    return find(rom_halfword(table), code[0] | code[1] << 8);
}

static void calculate(void)
{
    uint32_t (*popcount)(uint32_t) = look_up(0x14, "P3");
    float (*const *floats)(float, float) = look_up(0x16, "SF");
    double (*const *doubles)(double, double) = look_up(0x16, "SD");
    EXPECT(popcount(0xF0F1) == 9 && !look_up(0x14, "??"));
    EXPECT(floats[2](1.5f, 3) == 4.5f && doubles[3](1, 8) == 0.125);

    SIO(0x68) = -22;
    SIO(0x6C) = 7;
    EXPECT(SIO(0x78) == 3 && SIO(0x74) == (uint32_t)-1 && SIO(0x70) == (uint32_t)-3);
    EXPECT(SIO(0x78) == 1);
}
#else
enum { TIMER = 0x400B0000, INTR = 0x3C };

static void calculate(void)
{
    void *(*find)(uint32_t, uint32_t) = (void *)rom_halfword(0x16);
    EXPECT(find('S' | 'R' << 8, 0x04) && !find('S' | 'R' << 8, 0x40));

    double sum = 0;
    SCB_CPACR |= 3 << 8;
    __asm__ volatile("mcrr p4, #1, %Q1, %R1, c0\n mcrr p4, #1, %Q2, %R2, c1\n"
                     "cdp p4, #0, c0, c0, c1, #0\n cdp p4, #1, c0, c0, c1, #0\n"
                     "cdp p4, #8, c0, c0, c0, #1\n mrrc p4, #1, %Q0, %R0, c0"
                     : "=r"(sum)
                     : "r"(1.25), "r"(2.5));
    EXPECT(sum == 3.75);
}
#endif

static uint32_t receive(void)
{
    while (!(SIO(FIFO_ST) & 1))
        __asm__ volatile("wfe");
    return SIO(FIFO_RD);
}

static void send(uint32_t word)
{
    SIO(FIFO_WR) = word;
    __asm__ volatile("sev");
}

NOINLINE void finished(void)
{
    for (;;)
        wait_for_interrupt();
}

NOINLINE void core1_main(void)
{
    EXPECT(SIO(CPUID) == 1 && SIO(SPINLOCK5) == 0);
    send(0xC0DE);
    while (!SIO(SPINLOCK5)) {
    }
    for (;;)
        finished();
}

static void launch_core1(void)
{
    const uint32_t words[] = {
        0, 0, 1, SCB_VTOR, (uintptr_t)&core1_stack[STACK_WORDS], (uintptr_t)core1_main
    };
    for (unsigned i = 0; i < sizeof words / sizeof *words;) {
        while (words[i] == 0 && SIO(FIFO_ST) & 1)
            (void)SIO(FIFO_RD);
        send(words[i]);
        i = receive() == words[i] ? i + 1 : 0;
    }
}

void IRQ0_Handler(void)
{
    REGISTER(TIMER + INTR) = 1;
    alarm_time = REGISTER(TIMER + 0x28);
}

static void sleep_until_alarm(void)
{
    uint32_t due = REGISTER(TIMER + 0x28) + 100;
    REGISTER(TIMER + INTR + 4) = 1;
    REGISTER(TIMER + 0x10) = due;
    irq_enable(0, 0);
    wait_for_interrupt();
    EXPECT(alarm_time - due < 10);
}

int main(void)
{
    EXPECT(rom_halfword(MAGIC) == ('M' | 'u' << 8));
    calculate();
    EXPECT(SIO(CPUID) == 0 && SIO(SPINLOCK5) == 1 << 5);
    launch_core1();
    EXPECT(receive() == 0xC0DE);
    SIO(SPINLOCK5) = 0;
    sleep_until_alarm();
    for (;;)
        finished();
}
