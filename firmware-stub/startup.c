/*
 * A minimal reset handler for any Cortex-M. It zeroes r7, so that the chain of frame records
 * ends in 0, and then prepares memory and calls main. The linker script's symbols are CMSIS's.
 * With -DFPPROF_ZERO_REGISTERS it zeroes r0 to r12, whose values after a reset are unknown.
 */

/* A stack protector would write its canary above the top of the stack. */
#if defined(__clang__) || __GNUC__ >= 11
__attribute__((no_stack_protector)) void Reset_Handler(void);
#else
__attribute__((optimize("no-stack-protector"))) void Reset_Handler(void);
#endif

/* In assembly because a compiler would save r7 before the body could clear it. */
__attribute__((naked, noreturn, no_instrument_function)) void Reset_Handler(void)
{
    __asm__(".syntax unified\n"
            "   movs r7, #0\n"
#ifdef FPPROF_ZERO_REGISTERS
            "   .irp number, 0, 1, 2, 3, 4, 5, 6, 8, 9, 10, 11, 12\n"
            "   mov r\\number, r7\n"
            "   .endr\n"
#endif
#ifdef __ARM_FP
            /* CPACR: full access to the FPU. */
            "   ldr r0, =0xE000ED88\n"
            "   ldr r1, [r0]\n"
            "   orr r1, r1, #0xF00000\n"
            "   str r1, [r0]\n"
            "   dsb\n"
            "   isb\n"
#endif
            "   ldr r0, =__data_start__\n"
            "   ldr r1, =__data_end__\n"
            "   ldr r2, =__etext\n"
            "1: cmp r0, r1\n"
            "   bhs 2f\n"
            "   ldm r2!, {r3}\n"
            "   stm r0!, {r3}\n"
            "   b 1b\n"
            "2: ldr r0, =__bss_start__\n"
            "   ldr r1, =__bss_end__\n"
            "3: cmp r0, r1\n"
            "   bhs 4f\n"
            "   stm r0!, {r7}\n"
            "   b 3b\n"
            "4: ldr r4, =__init_array_start\n"
            "   ldr r5, =__init_array_end\n"
            "5: cmp r4, r5\n"
            "   bhs 6f\n"
            "   ldm r4!, {r0}\n"
            "   blx r0\n"
            "   b 5b\n"
            "6: bl main\n"
            "7: b 7b\n"
            "   .ltorg\n");
}
