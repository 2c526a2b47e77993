/*
 * ThreadX's order of a switch: the current pointer is 0 from before the old context is saved until
 * there is a thread to run. As there, the handler has no size and its labels are local.
 *
 * A context is EXC_RETURN, s16-s31 if in use, and r4-r11. Without Thumb-2, r8-r11 come first.
 */
    .syntax unified
    .section .text.PendSV_Handler, "ax"
    .global PendSV_Handler
    .thumb_func
PendSV_Handler:
    ldr r0, =_tx_thread_current_ptr
    ldr r2, =_tx_thread_execute_ptr
    ldr r1, [r0]
    cmp r1, #0
    beq __tx_ts_new
    movs r3, #0
    str r3, [r0]
    mrs r3, psp
#if __ARM_ARCH_ISA_THUMB == 1
    subs r3, #16
    stm r3!, {r4-r7}
    subs r3, #36
    mov r4, lr
    str r4, [r3]
    str r3, [r1, #8]
    adds r3, #4
    mov r4, r8
    mov r5, r9
    mov r6, r10
    mov r7, r11
    stm r3!, {r4-r7}
#else
    stmdb r3!, {r4-r11}
#ifdef __ARM_FP
    tst lr, #0x10
    it eq
    vstmdbeq r3!, {s16-s31}
#endif
    str lr, [r3, #-4]!
    str r3, [r1, #8]
#endif

__tx_ts_new:
    cpsid i
    ldr r1, [r2]
    cmp r1, #0
    beq __tx_ts_wait
    str r1, [r0]
    cpsie i

__tx_ts_restore:
    ldr r3, [r1, #4] /* tx_thread_run_count */
    adds r3, #1
    str r3, [r1, #4]
    ldr r3, [r1, #8]
    ldm r3!, {r4}
    mov lr, r4
#if __ARM_ARCH_ISA_THUMB == 1
    ldm r3!, {r4-r7}
    mov r8, r4
    mov r9, r5
    mov r10, r6
    mov r11, r7
    ldm r3!, {r4-r7}
#else
#ifdef __ARM_FP
    tst lr, #0x10
    it eq
    vldmeq r3!, {s16-s31}
#endif
    ldm r3!, {r4-r11}
#endif
    msr psp, r3
    bx lr

__tx_ts_wait:
    cpsid i
    ldr r1, [r2]
    str r1, [r0]
    cmp r1, #0
    bne __tx_ts_ready
#ifdef TX_LOW_POWER
    push {r0-r3}
    bl tx_low_power_enter
    pop {r0-r3}
#endif
    cpsie i
    b __tx_ts_wait

__tx_ts_ready:
    ldr r3, =0xE000ED04 /* ICSR */
    ldr r4, =1 << 27    /* PENDSVCLR */
    str r4, [r3]
    cpsie i
    b __tx_ts_restore
