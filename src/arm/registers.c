#include "arm/registers.h"

const char *register_name(CpuRegister number)
{
    /* clang-format off */
    static const char *const names[CPU_REGISTER_COUNT] = {
        "r0", "r1", "r2", "r3", "r4", "r5", "r6", "r7", "r8", "r9", "r10", "r11", "r12",
        "sp", "lr", "pc", "xpsr", "msp", "psp", [CPU_CONTROL] = "control",
        [CPU_MSP_NS] = "msp_ns", "psp_ns", "msp_s", "psp_s",
        [CPU_CONTROL_S] = "control_s", "control_ns",
    };
    /* clang-format on */
    return names[number];
}

RegisterSet registers_named(void)
{
    RegisterSet named = 0;
    for (CpuRegister i = 0; i < CPU_REGISTER_COUNT; i++)
        if (register_name(i))
            named |= REGISTER_BIT(i);
    return named;
}

void registers_infer_msp(Registers *registers)
{
    if (!registers_has(registers, CPU_MSP) && registers_has(registers, CPU_SP) &&
        registers_in_handler(registers))
        registers_set(registers, CPU_MSP, registers->value[CPU_SP]);
}
