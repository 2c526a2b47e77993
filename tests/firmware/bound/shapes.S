/* Assembly whose depths are known by construction. Each comment gives its function's. */

    .syntax unified
    .thumb
    .text

.macro function name
    .global \name
    .type \name, %function
    .thumb_func
\name:
.endm

.macro end name
    .size \name, . - \name
.endm

.macro leaf name, bytes
function \name
    sub sp, #\bytes
    add sp, #\bytes
    bx lr
end \name
.endm

leaf takes_8, 8
leaf takes_96, 96

function tail_call /* 96 */
    push {r4, lr}
    bl takes_8
    pop {r4, lr}
    b takes_96
end tail_call

function falls_through /* 104 */
    movs r0, #0
end falls_through
function fallen_into /* 104 */
    push {r4, lr}
    bl takes_96
    pop {r4, pc}
end fallen_into

function falls_after_call /* 16 + 96 */
    push {r4, r5, r6, lr}
    bl takes_8
end falls_after_call
function shared_end
    bl takes_96
    pop {r4, r5, r6, pc}
end shared_end

function enters_midway /* 8 + 32 + 96 */
    push {r4, lr}
    sub sp, #32
    b 1f
end enters_midway
function entered_midway /* 8 + 8 + 96 */
    push {r4, lr}
    sub sp, #8
    bl takes_96
    add sp, #8
    pop {r4, pc}
1:  bl takes_96
    add sp, #32
    pop {r4, pc}
end entered_midway

function two_depths /* 8 + 64 + 8 */
    push {r4, lr}
    mov r4, sp
    cbz r0, 1f
    sub sp, #64
1:  bl takes_8
    mov sp, r4
    pop {r4, pc}
end two_depths

function conditional_return /* 8 + 96 */
    push {r4, lr}
    sub sp, #16
    cmp r0, #0
    itt eq
    addeq sp, #16
    popeq {r4, pc}
    add sp, #16
    bl takes_96
    pop {r4, pc}
end conditional_return

function table_to_function /* 96 */
    tbb [pc, r0]
1:  .byte (2f - 1b) / 2, (far_case - 1b) / 2
2:  bx lr
end table_to_function
leaf far_case, 96

function grows_caller
    sub sp, #40
    bx lr
end grows_caller
function calls_prologue /* 8 + 40 + 96 */
    push {r4, lr}
    bl grows_caller
    bl takes_96
    add sp, #40
    pop {r4, pc}
end calls_prologue

function local_calls /* 8 + 24 + 96 */
    push {r4, lr}
    bl 1f
    sub sp, #24
    bl 1f
    bl takes_96
    add sp, #24
    pop {r4, pc}
1:  bx lr
end local_calls

function by_movw /* 8 + 96 */
    push {r4, lr}
    movw r3, #:lower16:takes_96
    movt r3, #:upper16:takes_96
    blx r3
    pop {r4, pc}
end by_movw

function by_adr /* 200 */
    adr r3, 1f
    orr r3, r3, #1
    bx r3
    .align 2
end by_adr
1:
leaf behind_adr, 200

function veneer /* 96 */
    ldr pc, =takes_96
    .ltorg
end veneer

function large_frame /* 70000 */
    ldr r3, =-70000
    add sp, r3
    ldr r3, =70000
    add sp, r3
    bx lr
    .ltorg
end large_frame

function realigns /* 8 + 28 + 96 */
    push {r4, lr}
    mov r4, sp
    bic r3, r4, #31
    mov sp, r3
    bl takes_96
    mov sp, r4
    pop {r4, pc}
end realigns

function below_sp /* 64 */
    sub r1, sp, #64
    str r0, [r1]
    bx lr
end below_sp

function ping /* 96: a circle of tail calls is no recursion */
    cmp r0, #0
    bne pong
    b takes_96
end ping
function pong
    subs r0, #1
    b ping
end pong

/* None of the rest has a bound. */

function by_alloca
    push {r7, lr}
    mov r7, sp
    sub sp, sp, r0
    mov sp, r7
    pop {r7, pc}
end by_alloca

function pushes_in_loop
    mov r1, sp
1:  push {r0}
    subs r0, #1
    bne 1b
    mov sp, r1
    bx lr
end pushes_in_loop

function takes_new_stack
    mov sp, r0
    b takes_8
end takes_new_stack

function sets_msp
    msr msp, r0
    b takes_8
end sets_msp

function computed_jump
    add pc, r0
    nop
    bx lr
end computed_jump

function computed_call
    push {r4, lr}
    eors r0, r1
    blx r0
    pop {r4, pc}
end computed_call

function calls_rom
    ldr r3, =0x1FFF1FF1
    bx r3
    .ltorg
end calls_rom

function calls_rom_table
    ldr r3, =0x01000010
    ldr r3, [r3]
    ldr r3, [r3, #8]
    bx r3
    .ltorg
end calls_rom_table

function push_in_hex
    .short 0xB5F0
    pop {r4-r7, pc}
end push_in_hex

function foreign_svc
    svc #0x10
    bx lr
end foreign_svc

function recurses
    push {r4, lr}
    bl recurses_too
    pop {r4, pc}
end recurses
function recurses_too
    push {r4, r5, r6, lr}
    cbz r0, 1f
    bl recurses
    pop {r4, r5, r6, pc}
1:  bl takes_96
    pop {r4, r5, r6, pc}
end recurses_too

function main
    b .
end main
