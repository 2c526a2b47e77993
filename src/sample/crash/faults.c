#include "sample/crash/faults.h"

#include "arm/debug_registers.h"
#include "arm/exception.h"

static bool read_register(Target *target, uint32_t address, Dump *dump, GError **error)
{
    uint32_t word;
    bool readable;
    if (!target->ops->read(target, (Span){ address, 1 }, &word, &readable, error))
        return false;
    if (readable)
        dump_add(dump, address, g_bytes_new(&word, sizeof word));
    return true;
}

bool faults_read_registers(Target *target, Dump *dump, GError **error)
{
    /* GDB needs FPCAR to pass an exception frame with room for the FPU's registers. */
    const uint32_t mainline[] = { CFSR, HFSR, MMFAR, BFAR, SFSR, SFAR, FPCCR, FPCAR };
    if (!read_register(target, CPUID, dump, error) || !read_register(target, VTOR, dump, error))
        return false;
    bool is_mainline = (dump_word_or_zero(dump, CPUID) & CPUID_ARCHITECTURE) == CPUID_ARCHITECTURE;
    for (size_t i = 0; is_mainline && i < G_N_ELEMENTS(mainline); i++)
        if (!read_register(target, mainline[i], dump, error))
            return false;
    return true;
}

static uint32_t dumped_register(const void *dump, uint32_t address)
{
    return dump_word_or_zero(dump, address);
}

char **faults_describe(const Dump *dump)
{
    return fault_causes(dumped_register, dump);
}

bool faults_are_active(const Dump *dump, const Stack *stack)
{
    bool faulted = dump->state == CORE_LOCKED_UP ||
                   exception_is_fault(dump->registers.value[CPU_XPSR] & XPSR_EXCEPTION_MASK);
    for (size_t i = 0; i < stack->depth; i++)
        faulted |= exception_is_fault(stack->frames[i].exception);
    return faulted;
}
