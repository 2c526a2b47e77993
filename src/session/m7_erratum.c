#include "session/m7_erratum.h"

#include "arm/debug_registers.h"
#include "arm/exception.h"
#include "arm/thumb.h"
#include "target/memory.h"

enum { CPUID_M7 = 0x410FC270, STACKED_PC_OFFSET = 0x18, M7_COMPARATORS = 8 };

static const uint32_t CPUID_WITHOUT_REVISION = 0xFF0FFFF0;

/* 0 if it cannot be read. */
static bool read_word(Target *target, uint32_t address, uint32_t *word, GError **error)
{
    bool readable;
    if (!target_read_word(target, address, word, &readable, error))
        return false;
    *word = readable ? *word : 0;
    return true;
}

/* The address that the exception interrupted, if its handler has yet to begin; otherwise 0. */
static bool find_interrupted(Target *target, uint32_t *address, GError **error)
{
    Plan plan = { .registers = REGISTER_BIT(CPU_PC) | REGISTER_BIT(CPU_LR) | REGISTER_BIT(CPU_SP) |
                               REGISTER_BIT(CPU_XPSR) | REGISTER_BIT(CPU_PSP) };
    g_autofree Snapshot *snapshot = g_new0(Snapshot, 1);
    Outcome outcome = { 0 };
    const uint32_t *registers = snapshot->registers.value;
    uint32_t table, handler;
    *address = 0;
    if (!target->ops->snapshot(target, &plan, snapshot, &outcome, error))
        return false;
    uint32_t exception = registers[CPU_XPSR] & XPSR_EXCEPTION_MASK;
    if (outcome.result != PLAN_DONE || !exception)
        return true;
    if (!read_word(target, VTOR, &table, error) ||
        !read_word(target, table + 4 * exception, &handler, error))
        return false;
    uint32_t frame = registers[registers[CPU_LR] & EXC_RETURN_SPSEL ? CPU_PSP : CPU_SP];
    return handler != (registers[CPU_PC] | 1) ||
           read_word(target, frame + STACKED_PC_OFFSET, address, error);
}

static bool has_breakpoint(Target *target, uint32_t address, bool *found, GError **error)
{
    uint16_t code = 0;
    uint32_t comparators[M7_COMPARATORS] = { 0 };
    bool readable;
    if (!target_read_bytes(target, address, &code, sizeof code, &readable, error) ||
        !target_read_bytes(target, FP_COMP0, comparators, sizeof comparators, &readable, error))
        return false;
    *found = code >> 8 == THUMB_BKPT_HIGH_BYTE;
    for (size_t i = 0; i < M7_COMPARATORS; i++)
        *found |= comparators[i] == (address | FP_ENABLE);
    return true;
}

bool m7_halted_in_handler(Target *target, bool *is_erratum, GError **error)
{
    uint32_t cpuid, interrupted = 0;
    *is_erratum = false;
    return read_word(target, CPUID, &cpuid, error) &&
           ((cpuid & CPUID_WITHOUT_REVISION) != CPUID_M7 ||
            find_interrupted(target, &interrupted, error)) &&
           (!interrupted || has_breakpoint(target, interrupted, is_erratum, error));
}
