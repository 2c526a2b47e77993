@ Every count is known from the text. A comment gives what one call of the function executes.
    .syntax unified
    .thumb
#ifndef TURNS
#define TURNS 100
#endif

    .macro function name
    .global \name
    .type \name, %function
\name:
    .endm
    .macro end name
    .ltorg
    .size \name, . - \name
    .endm

    .macro store address, value @ 3
    ldr r0, =\address
    ldr r1, =\value
    str r1, [r0]
    .endm
    .macro pend irqs @ 5
    store 0xE000E200, \irqs
    dsb
    isb
    .endm

function main @ 22
    push {r4, lr}
    store 0xE000E400, 0x80804080 @ IRQ1 preempts the others
    store 0xE000E100, 15
    bl spin
    bl forward
    bl by_pointer
    movs r0, #3
    bl recurse
    movs r0, #6
    bl ping
    bl interrupted
    bl far_jump
    bl catcher
    bl leaf
    bl switcher
    bl leaf
    movs r0, #0
    bl semihosting_exit
end main

function leaf @ 2
    nop
    bx lr
end leaf

function spin @ 2 + 2 TURNS, and with SLOWER one more in each turn
    ldr r0, =TURNS
1:  subs r0, #1
#ifdef SLOWER
    mov r8, r8
#endif
    bne 1b
    bx lr
end spin

function forward @ 1
    b spin
end forward

function by_pointer @ 7
    push {lr}
    ldr r0, =leaf
    blx r0
    pop {r0}
    mov lr, r0
    ldr r0, =forward
    bx r0
end by_pointer

function recurse @ 5, and 4 at the bottom
    push {r4, lr}
    subs r0, #1
    beq 1f
    bl recurse
1:  pop {r4, pc}
end recurse

function ping @ 3
    subs r0, #1
    bne pong
    bx lr
end ping
function pong @ 1
    b ping
end pong

function far_jump @ 3
    push {r4, lr}
    bl 1f
    udf #0
1:  pop {r4, pc}
end far_jump

function interrupted @ 8
    push {r4, lr}
    pend 1
    bl leaf
    pop {r4, pc}
end interrupted

function IRQ0_Handler @ 8: IRQ1 comes on top of it, and IRQ2 is chained to its return
    push {r4, lr}
    pend 6
    bl leaf
    pop {r4, pc}
end IRQ0_Handler

function IRQ1_Handler @ 1
    b leaf
end IRQ1_Handler

function IRQ2_Handler @ 1
    bx lr
end IRQ2_Handler

function catcher @ 5
    push {r4, lr}
    mov r2, sp
    bl passed_over
    udf #0
.Lcaught:
    bl leaf
    pop {r4, pc}
end catcher

function passed_over @ 2
    push {r4, lr}
    bl thrower
    udf #0
end passed_over

function thrower @ 3
    ldr r1, =.Lcaught + 1
    mov sp, r2
    bx r1
end thrower

@ Two threads that wait at the same address, and differ only in their stacks.
function switcher @ 14
    push {r4, lr}
    ldr r0, =other_stack_top - 4
    ldr r1, =coroutine
    str r1, [r0]
    ldr r1, =other_sp
    str r0, [r1]
    movs r4, #2
1:  bl yield
    subs r4, #1
    bne 1b
    pop {r4, pc}
end switcher

function coroutine
1:  bl leaf
    bl yield
    b 1b
end coroutine

function yield @ 3
    push {lr}
    bl swap
    pop {pc}
end yield

function swap @ 7
    push {lr}
    ldr r1, =other_sp
    ldr r0, [r1]
    mov r2, sp
    str r2, [r1]
    mov sp, r0
    pop {pc}
end swap

    .bss
    .balign 8
    .space 128
other_stack_top:
other_sp:
    .space 4
