/*
 * Frames of which every PERIODth is late, and a handler with more ways out than a core has
 * breakpoints. The measured code is in assembly, so that its instructions can be counted here.
 */

#include "cortex_m.h"

#ifndef TURNS
#define TURNS 500
#endif
#ifndef LATE_TURNS
#define LATE_TURNS 20000
#endif
#ifndef PERIOD
#define PERIOD 8
#endif

#define ASSEMBLY(name, text)                                              \
    __asm__(".syntax unified\n .pushsection .text\n .global " #name "\n"  \
            ".type " #name ", %function\n .thumb_func\n" #name ":\n" text \
            "\n .ltorg\n .size " #name ", . - " #name "\n .popsection")

/* Both take 2 + 2 `turns`. */
void usual(uint32_t turns);
void cleanup(uint32_t turns);
ASSEMBLY(usual, "nop\n1: subs r0, #1\n bne 1b\n bx lr");
ASSEMBLY(cleanup, "nop\n1: subs r0, #1\n bne 1b\n bx lr");

/* 6, with usual(first) and, unless that is 0, 1 more and cleanup(second). */
void frame(uint32_t first, uint32_t second);
ASSEMBLY(frame, "push {r4, lr}\n movs r4, r1\n bl usual\n movs r0, r4\n beq 1f\n bl cleanup\n"
                "1: pop {r4, pc}");

/* 5 for each level, and 4 for the last. */
void descend(uint32_t levels);
ASSEMBLY(descend, "push {r4, lr}\n subs r0, #1\n beq 1f\n bl descend\n1: pop {r4, pc}");

volatile uint32_t event;

/* 7, and then for events 0 to 5: 3, 5, 7, 9, 11 and 13. Event 6 takes 14, and ends in usual(5).
 * IRQ1 is chained to its return. */
ASSEMBLY(IRQ0_Handler, "ldr r0, =0xE000E200\n movs r1, #2\n str r1, [r0]\n ldr r0, =event\n"
                       "ldr r0, [r0]\n adds r0, #1\n nop\n"
                       ".rept 6\n subs r0, #1\n bne 1f\n bx lr\n1:\n .endr\n"
                       "movs r0, #5\n b usual");
ASSEMBLY(IRQ1_Handler, "movs r0, #50\n b cleanup");

int main(void)
{
    irq_enable(0, 0x80);
    irq_enable(1, 0x80);
    for (uint32_t count = 1;; count++) {
        frame(TURNS, count % PERIOD ? 0 : LATE_TURNS);
        descend(40);
        event = count % 7;
        irq_pend(0);
#ifdef FRAMES
        if (count == FRAMES)
            semihosting_exit(0);
#endif
    }
}
