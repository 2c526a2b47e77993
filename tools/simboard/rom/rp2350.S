/* The header and table of an RP2350's ROM, in the datasheet's format. The code is our own. */

    .syntax unified
    .thumb

    .equ FUNC_ARM_SEC, 0x04
    .equ DATA, 0x40

    .section .header, "ax"
    .word 0xF0000000, wait_for_launch, stop, stop
    .byte 'M', 'u', 2, 2
    .hword table, look_up_value + 1, look_up_entry + 1

/* An entry is a code, flags, and a halfword for each flag that is set. Ours have one each. */
table:
    .ascii "SR"
    .hword FUNC_ARM_SEC, state_reset + 1
    .ascii "FC"
    .hword FUNC_ARM_SEC, flash_flush_cache + 1
    .ascii "CR"
    .hword DATA, notice
    .hword 0
notice:
    .asciz "simboard"
    .balign 2

/* const uint16_t *look_up_entry(uint32_t code, uint32_t flags) */
look_up_entry:
    ldr r3, =table - 6
1:  adds r3, #6
    ldrh r2, [r3]
    cbz r2, 2f
    cmp r2, r0
    bne 1b
    ldrh r2, [r3, #2]
    tst r2, r1
    beq 1b
    adds r2, r3, #4
2:  movs r0, r2
    bx lr

look_up_value:
    push {r4, lr}
    bl look_up_entry
    cbz r0, 1f
    ldrh r0, [r0]
1:  pop {r4, pc}

/* The board has neither state in its ROM nor a cache. */
state_reset:
    bx lr
flash_flush_cache:
    bx lr
