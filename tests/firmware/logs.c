/* Sets up RTT once a debugger has come, logs, and then reaches `done`. The macros choose what. */

#include "cortex_m.h"
#include "rtt.h"

#ifndef LOG
#define LOG lines(0)
#endif
#ifndef MODE
#define MODE RTT_BLOCK
#endif
#ifndef NAME
#define NAME "Terminal"
#endif
#ifndef SIZE
#define SIZE 101
#endif

/* Neither end of a ring is at a word's boundary. */
static char rings[2 * SIZE + 1] __attribute__((aligned(4)));

volatile uint32_t sink;

NOINLINE void work(unsigned turns)
{
    for (unsigned i = 0; i < turns; i++)
        sink += i;
}

NOINLINE void done(void)
{
    sink++;
}

/* With runs of zeros. */
static inline char next_byte(uint32_t *state)
{
    uint32_t square = *state * *state;
    return (*state)++ % 64 < 48 ? (char)(square * 2654435761u >> 24) : 0;
}

static inline void noise(int channel, unsigned count)
{
    for (uint32_t state = 1; count--;)
        rtt_put(channel, next_byte(&state));
}

/* Awake for about half of the time. */
static inline void noise_between_naps(unsigned count)
{
    systick_start(3000);
    for (uint32_t state = 1; count--;) {
        rtt_put(0, next_byte(&state));
        work(250);
        __asm__ volatile("wfi");
    }
}

static inline void noise_in_passes(void)
{
    for (;;) {
        noise(0, 20);
        done();
    }
}

static inline void lines(int channel)
{
    for (int letter = 'a'; letter <= 'z'; letter++) {
        rtt_print(channel, "\033[1;32mgrüß \377"
                           "1");
        rtt_put(channel, (char)letter);
        rtt_print(channel, "\033[0m\r\n");
    }
}

static inline void two_channels(void)
{
    rtt_open(2, "second", rings + 1 + SIZE, SIZE, RTT_BLOCK);
    noise(2, 500);
    lines(0);
    rtt_print(0, "\033]0;title\a unfinished");
}

void SysTick_Handler(void)
{
}

int main(void)
{
#ifndef AT_ONCE
    /* DEMCR.TRCENA, for the pc mode, or DFSR.HALTED. */
    while (!(REGISTER(0xE000EDFC) >> 24 & 1) && !(REGISTER(0xE000ED30) & 1))
        work(100);
#endif
    rtt_open(0, NAME, rings + 1, SIZE, MODE);
    LOG;
    done();
#ifdef EXITS
    semihosting_exit(0);
#endif
    for (;;)
        work(100);
}
