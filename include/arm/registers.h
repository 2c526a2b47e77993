/* A core's registers, any of which may be unknown. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Numbered as DCRSR.REGSEL numbers them. */
typedef enum {
    CPU_R0 = 0,
    CPU_R1 = 1,
    CPU_R7 = 7,
    CPU_R12 = 12,
    CPU_SP = 13,
    CPU_LR = 14,
    CPU_PC = 15,
    CPU_XPSR = 16,
    CPU_MSP = 17,
    CPU_PSP = 18,
    CPU_CONTROL = 20, /* CONTROL, FAULTMASK, BASEPRI and PRIMASK, from the high byte down */
    CPU_MSP_NS = 0x18,
    CPU_PSP_NS = 0x19,
    CPU_MSP_S = 0x1A,
    CPU_PSP_S = 0x1B,
    CPU_CONTROL_S = 0x22,
    CPU_CONTROL_NS = 0x23,
    CPU_REGISTER_COUNT
} CpuRegister;

enum { XPSR_EXCEPTION_MASK = 0x1FF };

typedef uint64_t RegisterSet;
#define REGISTER_BIT(number) ((RegisterSet)1 << (number))

typedef struct {
    RegisterSet known;
    uint32_t value[CPU_REGISTER_COUNT];
} Registers;

static inline bool registers_has(const Registers *registers, CpuRegister number)
{
    return registers->known & REGISTER_BIT(number);
}

static inline void registers_set(Registers *registers, CpuRegister number, uint32_t value)
{
    registers->known |= REGISTER_BIT(number);
    registers->value[number] = value;
}

/* False also if xPSR is unknown. */
static inline bool registers_in_handler(const Registers *registers)
{
    return registers_has(registers, CPU_XPSR) && registers->value[CPU_XPSR] & XPSR_EXCEPTION_MASK;
}

/* As debuggers spell it, in lower case. NULL for a number in a gap of CpuRegister. */
const char *register_name(CpuRegister number);

/* Every register that has a name. */
RegisterSet registers_named(void);

/* For a source that has no MSP: a handler always runs on it. */
void registers_infer_msp(Registers *registers);

/* Whether `pc` is what a core that has locked up shows: before Armv8-M, or from it on. */
static inline bool is_lockup_address(uint32_t pc)
{
    return pc == 0xFFFFFFFE || pc == 0xEFFFFFFE;
}
