/* Sets up the clocks in the order that each maker's library does, and waits for each ready bit. */

#include "cortex_m.h"

static void await(uint32_t address, uint32_t mask, uint32_t value)
{
    while ((REGISTER(address) & mask) != value) {
    }
}

static void switch_on(uint32_t address, unsigned enable, unsigned ready)
{
    await(address, 1u << ready, 0);
    REGISTER(address) |= 1u << enable;
    await(address, 1u << ready, 1u << ready);
}

static void run_from_pll(uint32_t cr, uint32_t cfgr, uint32_t source, unsigned status_shift)
{
    switch_on(cr, 16, 17);
    switch_on(cr, 24, 25);
    REGISTER(cfgr) |= source;
    await(cfgr, 3u << status_shift, source << status_shift);
}

void stm32f4(void)
{
    run_from_pll(0x40023800, 0x40023808, 2, 2);
    REGISTER(0x42470068) = 1; /* PLLI2SON, in the bit band */
    await(0x40023800, 1u << 27, 1u << 27);
}

void stm32g0(void)
{
    await(0x40021000, 1u << 10, 1u << 10);
    run_from_pll(0x40021000, 0x40021008, 2, 3);
}

void stm32h5(void)
{
    await(0x44020814, 1u << 3, 1u << 3);
    run_from_pll(0x44020C00, 0x44020C1C, 3, 3);
}

void stm32h7(void)
{
    await(0x58024818, 1u << 13, 1u << 13);
    run_from_pll(0x58024400, 0x58024410, 3, 3);
}

static void start_crystal(uint32_t clock, uint32_t ficr)
{
    (void)REGISTER(ficr + 0x130);
    REGISTER(clock) = 1;
    await(clock + 0x100, 1, 1);
    REGISTER(clock + 0x100) = 0;
    await(clock + 0x100, 1, 0);
    await(clock + 0x40C, 0x10001, 0x10001);
}

void nrf52(void)
{
    start_crystal(0x40000000, 0x10000000);
}

void nrf53(void)
{
    start_crystal(0x50005000, 0x00FF0000);
}

static void start_pico(uint32_t resets, uint32_t xosc, uint32_t pll, uint32_t clocks)
{
    enum { SET = 0x2000, CLEAR = 0x3000, PLL_BITS = 0x7000 };
    await(resets + 8, PLL_BITS, 0);
    REGISTER(resets + CLEAR) = PLL_BITS;
    await(resets + 8, PLL_BITS | 1, PLL_BITS);
    REGISTER(xosc + SET) = 0xFAB000;
    await(xosc + 4, 1u << 31, 1u << 31);
    await(pll, 1u << 31, 0);
    REGISTER(pll + 4 + CLEAR) = 0x21;
    await(pll, 1u << 31, 1u << 31);
    REGISTER(clocks + 0x3C + SET) = 1;
    await(clocks + 0x44, UINT32_MAX, 2);
}

void rp2040(void)
{
    start_pico(0x4000C000, 0x40024000, 0x40028000, 0x40008000);
}

void rp2350(void)
{
    start_pico(0x40020000, 0x40048000, 0x40050000, 0x40010000);
}

/* Whatever the chip, a register that nothing models reads as zero and keeps what is written. */
void generic(void)
{
    await(0x40021000, UINT32_MAX, 0);
    REGISTER(0x40021000) = 0x12345678;
    *(volatile uint8_t *)0x40021001 = 0xAB;
    await(0x40021000, UINT32_MAX, 0x1234AB78);
}

NOINLINE void clocks_are_ready(void)
{
    for (;;)
        wait_for_interrupt();
}

/* The linker sets it to one of the functions above. */
void set_up_clocks(void);

int main(void)
{
    set_up_clocks();
    clocks_are_ready();
}
