/*
 * Core 1 sleeps here until core 0 sends it 0, 1, a vector table, an sp and an entry. It echoes
 * each word, starts over at each 0, and uses no stack. Core 0 never runs this: it starts in flash.
 */

    .syntax unified
    .thumb

    .equ SIO, 0xD0000000
    .equ FIFO_ST, 0x50
    .equ FIFO_WR, 0x54
    .equ FIFO_RD, 0x58
    .equ VTOR, 0xE000ED08

.macro send
1:  ldr r1, [r4, #FIFO_ST]
    lsrs r1, #2 /* RDY */
    bcs 2f
    wfe
    b 1b
2:  str r0, [r4, #FIFO_WR]
    sev
.endm

.macro receive into
1:  wfe
    ldr r1, [r4, #FIFO_ST]
    lsrs r1, #1 /* VLD */
    bcc 1b
    ldr r0, [r4, #FIFO_RD]
    movs \into, r0
    beq drain
.endm

    .text
    .globl wait_for_launch, stop
    .thumb_func
wait_for_launch:
    ldr r4, =SIO
    b drain
discard:
    ldr r0, [r4, #FIFO_RD]
drain:
    ldr r1, [r4, #FIFO_ST]
    lsrs r1, #1
    bcs discard
    movs r0, #0
    send
    receive r5
    cmp r5, #1
    bne drain
    send
    receive r5
    send
    receive r6
    send
    receive r7
    send
    ldr r1, =VTOR
    str r5, [r1]
    msr msp, r6
    blx r7
    .thumb_func
stop:
    wfi
    b stop
