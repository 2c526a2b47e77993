/*
 * RTX5's order of a switch: `curr` names the new thread before the old context is saved, and the
 * tick's handler ends in SVC_Handler's code.
 *
 * A context is s16-s31 if in use, and r4-r11. The low byte of EXC_RETURN is in the control block.
 */
#define STACK_FRAME 34
#define SAVED_SP 56

    .syntax unified
    .section .text.SVC_Handler, "ax"
    .global SVC_Handler, SysTick_Handler

    .thumb_func
SVC_Handler:
    mrs r2, psp
    mov r0, lr
    lsls r0, #29
    bmi 1f
    mov r2, sp
1:  push {r2, lr}
    ldm r2!, {r0, r1}
    blx r1
    ldr r2, [sp]
    str r0, [r2]
    bl osRtxThreadDispatch
    pop {r0, r1}
    mov lr, r1

SVC_Context:
    ldr r3, =run_pointers
    ldr r3, [r3]
    ldr r1, [r3]
    ldr r2, [r3, #4]
    cmp r1, r2
    beq SVC_Exit
    str r2, [r3]
    cmp r1, #0
    beq SVC_ContextRestore
    push {r1-r3, lr}
    mov r0, r1
    bl osRtxThreadStackCheck
    ldr r0, [sp, #12]
    mov lr, r0
    pop {r1-r3}
    add sp, #4
    mrs r0, psp
    subs r0, #32
    mov r3, r0
    stm r3!, {r4-r7}
    mov r4, r8
    mov r5, r9
    mov r6, r10
    mov r7, r11
    stm r3!, {r4-r7}
#ifdef __ARM_FP
    tst lr, #0x10
    it eq
    vstmdbeq r0!, {s16-s31}
    strb lr, [r1, #STACK_FRAME]
#endif
    str r0, [r1, #SAVED_SP]

SVC_ContextRestore:
    ldr r0, [r2, #SAVED_SP]
    movs r1, #STACK_FRAME
    ldrsb r1, [r2, r1]
    mov lr, r1
#ifdef __ARM_FP
    tst lr, #0x10
    it eq
    vldmeq r0!, {s16-s31}
#endif
    adds r0, #16
    ldm r0!, {r4-r7}
    mov r8, r4
    mov r9, r5
    mov r10, r6
    mov r11, r7
    msr psp, r0
    subs r0, #32
    ldm r0!, {r4-r7}
SVC_Exit:
    bx lr
    .ltorg
    .size SVC_Handler, . - SVC_Handler

    .thumb_func
SysTick_Handler:
    push {r0, lr}
    bl osRtxTick_Handler
    bl osRtxThreadDispatch
    pop {r0, r1}
    mov lr, r1
    b SVC_Context
    .size SysTick_Handler, . - SysTick_Handler
