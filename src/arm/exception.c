#include "arm/exception.h"

#include <glib.h>

#include "arm/debug_registers.h"

typedef struct {
    uint32_t status;
    unsigned bit;
    const char *name;
    const char *meaning;
    uint32_t address; /* the register that holds the address, if `valid_bit` of `status` is set */
    unsigned valid_bit;
} Cause;

static const Cause CAUSES[] = {
    { CFSR, 0, "IACCVIOL", "an instruction fetch from memory that may not be executed", 0, 0 },
    { CFSR, 1, "DACCVIOL", "a data access that the MPU forbids", MMFAR, 7 },
    { CFSR, 3, "MUNSTKERR", "the MPU forbids unstacking an exception frame", 0, 0 },
    { CFSR, 4, "MSTKERR", "the MPU forbids stacking an exception frame", 0, 0 },
    { CFSR, 5, "MLSPERR", "the MPU forbids saving the floating-point registers", 0, 0 },
    { CFSR, 8, "IBUSERR", "a bus error on an instruction fetch", 0, 0 },
    { CFSR, 9, "PRECISERR", "a bus error on a data access", BFAR, 15 },
    { CFSR, 10, "IMPRECISERR", "a bus error on a write some instructions earlier", 0, 0 },
    { CFSR, 11, "UNSTKERR", "a bus error while unstacking an exception frame", 0, 0 },
    { CFSR, 12, "STKERR", "a bus error while stacking an exception frame", 0, 0 },
    { CFSR, 13, "LSPERR", "a bus error while saving the floating-point registers", 0, 0 },
    { CFSR, 16, "UNDEFINSTR", "an undefined instruction", 0, 0 },
    { CFSR, 17, "INVSTATE", "a branch to an address without its Thumb bit", 0, 0 },
    { CFSR, 18, "INVPC", "an invalid exception return", 0, 0 },
    { CFSR, 19, "NOCP", "an instruction for an FPU or coprocessor that is off or absent", 0, 0 },
    { CFSR, 20, "STKOF", "a stack has passed its limit register", 0, 0 },
    { CFSR, 24, "UNALIGNED", "an unaligned access", 0, 0 },
    { CFSR, 25, "DIVBYZERO", "a division by zero", 0, 0 },
    { HFSR, 1, "VECTTBL", "a bus error on reading the vector table", 0, 0 },
    { HFSR, 31, "DEBUGEVT", "a breakpoint with no debugger attached", 0, 0 },
    { SFSR, 0, "INVEP", "a Non-secure call to something other than a Secure gateway", 0, 0 },
    { SFSR, 1, "INVIS", "an exception frame with a wrong integrity signature", 0, 0 },
    { SFSR, 2, "INVER", "an invalid exception return from the Non-secure state", 0, 0 },
    { SFSR, 3, "AUVIOL", "a Non-secure access to Secure memory", SFAR, 6 },
    { SFSR, 4, "INVTRAN", "a plain branch from Secure to Non-secure code", 0, 0 },
    { SFSR, 5, "LSPERR", "a security violation while saving the floating-point registers", 0, 0 },
    { SFSR, 7, "LSERR", "an error in lazy floating-point stacking", 0, 0 },
};

char *exception_name(unsigned number)
{
    /* clang-format off */
    static const char *const names[EXCEPTION_IRQ0] = {
        [2] = "NMI", "HardFault", "MemManage", "BusFault", "UsageFault", "SecureFault",
        [11] = "SVCall", "DebugMonitor", [14] = "PendSV", "SysTick",
    };
    /* clang-format on */
    if (number >= EXCEPTION_IRQ0)
        return g_strdup_printf("IRQ %u", number - EXCEPTION_IRQ0);
    return names[number] ? g_strdup(names[number]) : g_strdup_printf("exception %u", number);
}

char **fault_causes(RegisterLookup *lookup, const void *source)
{
    GPtrArray *phrases = g_ptr_array_new();
    for (const Cause *cause = CAUSES; cause < CAUSES + G_N_ELEMENTS(CAUSES); cause++) {
        uint32_t status = lookup(source, cause->status);
        if (!(status >> cause->bit & 1))
            continue;
        GString *phrase = g_string_new(cause->meaning);
        if (cause->address && status >> cause->valid_bit & 1)
            g_string_append_printf(phrase, " at 0x%08x", lookup(source, cause->address));
        g_string_append_printf(phrase, " (%s)", cause->name);
        g_ptr_array_add(phrases, g_string_free(phrase, FALSE));
    }
    g_ptr_array_add(phrases, NULL);
    return (char **)g_ptr_array_free(phrases, FALSE);
}
