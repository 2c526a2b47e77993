/* Cortex-M's exceptions and the frames that they stack, by the names of Arm's manuals. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    EXCEPTION_NMI = 2,
    EXCEPTION_HARD_FAULT = 3,
    EXCEPTION_SECURE_FAULT = 7,
    EXCEPTION_SVCALL = 11,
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
    XPSR_THUMB_STATE = 1 << 24
};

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

/* Vendors and signing tools keep checksums and image headers in these. */
static inline bool vector_is_reserved(unsigned number)
{
    return (number >= 7 && number <= 10) || number == 13;
}

static inline bool is_exc_return(uint32_t value)
{
    return (value & 0xFFFFFF82) == 0xFFFFFF80;
}

static inline bool exc_return_uses_psp(uint32_t exc_return)
{
    return exc_return & EXC_RETURN_MODE && exc_return & EXC_RETURN_SPSEL;
}

static inline bool exception_is_fault(unsigned number)
{
    return number >= EXCEPTION_HARD_FAULT && number <= EXCEPTION_SECURE_FAULT;
}

/* A new name, such as "HardFault" or "IRQ 5". */
char *exception_name(unsigned number);

/* The value of the system register at `address`, or 0 if it is unknown. */
typedef uint32_t RegisterLookup(const void *source, uint32_t address);

/* A new list of phrases, one for each cause that the fault status registers hold. */
char **fault_causes(RegisterLookup *lookup, const void *source);
