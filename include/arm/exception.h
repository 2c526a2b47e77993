/* Cortex-M's exceptions and the frames that they stack, by the names of Arm's manuals. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    EXCEPTION_NMI = 2,
    EXCEPTION_HARD_FAULT = 3,
    EXCEPTION_SECURE_FAULT = 7,
    EXCEPTION_DEBUG_MONITOR = 12,
    EXCEPTION_PENDSV = 14,
    EXCEPTION_SYSTICK = 15,
    EXCEPTION_IRQ0 = 16
};

enum {
    EXC_RETURN_ES = 1 << 0,    /* the handler is Secure */
    EXC_RETURN_SPSEL = 1 << 2, /* threads of the handler's security state use PSP */
    EXC_RETURN_MODE = 1 << 3,  /* a thread was interrupted */
    EXC_RETURN_FTYPE = 1 << 4, /* the frame has no room for floating-point registers */
    EXC_RETURN_DCRS = 1 << 5,  /* r4 to r11 are stacked only if the security states call for it */
    EXC_RETURN_S = 1 << 6,     /* the frame is on a Secure stack */
    XPSR_PADDED = 1 << 9,
    FPCCR_TS = 1 << 26
};

static const uint32_t FPCCR = 0xE000EF34;

/* The parts of an exception frame, in bytes. */
enum {
    CALLEE_PART_R4 = 0x08,
    CALLEE_PART_SIZE = 0x28,
    BASIC_PART_R12 = 0x10,
    BASIC_PART_LR = 0x14,
    BASIC_PART_PC = 0x18,
    BASIC_PART_XPSR = 0x1C,
    BASIC_PART_SIZE = 0x20,
    FLOAT_PART_SIZE = 0x48,
    SECURE_FLOAT_PART_SIZE = 0x40
};

static inline bool is_exc_return(uint32_t value)
{
    return (value & 0xFFFFFF82) == 0xFFFFFF80;
}

static inline bool exc_return_uses_psp(uint32_t exc_return)
{
    return exc_return & EXC_RETURN_MODE && exc_return & EXC_RETURN_SPSEL;
}
