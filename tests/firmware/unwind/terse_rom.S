/* A ROM in the RP2040's format, with the tricks of code that was written by hand for size. */

    .syntax unified
    .thumb

start:
    .word 0x20041F00, park - start + 1, 0, 0
    .byte 'M', 'u', 1, 1
    .hword functions - start, data - start, look_up - start + 1, 0

look_up:
    ldrh r2, [r0]
    ldrh r3, [r0, #2]
    adds r0, #4
    cmp r2, #0
    beq 1f
    cmp r2, r1
    bne look_up
    movs r2, r3
1:  movs r0, r2
    bx lr

park:
    wfi
    b park

functions:
    .ascii "MC"
    .hword copy - start + 1
data:
    .hword 0

/* Leaves its caller with a larger frame. */
make_room:
    push {r4, r5}
    bx lr

/* A part of the function that lies before its entry. */
copy_slowly:
    push {r4, lr}
    bl make_room
1:  subs r2, #1
    ldrb r4, [r1, r2]
    strb r4, [r0, r2]
    bne 1b
    add sp, #8
    pop {r4, pc}

copy:
    cmp r2, #32
    bhs copy_slowly
    adr r3, 2f
    lsls r2, #2
    subs r3, r2
    adds r3, #1
    bx r3
    .balign 4
    .set offset, 31
    .rept 31
    .set offset, offset - 1
    ldrb r3, [r1, #offset]
    strb r3, [r0, #offset]
    .endr
2:  bx lr
