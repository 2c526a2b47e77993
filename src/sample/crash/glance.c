#include "sample/crash/glance.h"

#include "arm/debug_registers.h"
#include "sample/crash/faults.h"
#include "target/memory.h"

enum {
    SYST_CSR_INTERRUPTS = SYST_CSR_ENABLE | SYST_CSR_TICKINT,
    NVIC_ISER_WORDS = 8,
    MAX_LOOP_BYTES = 32
};

static bool glance_halted(Target *target, Glance *glance, GError **error)
{
    Plan plan = { .registers = REGISTER_BIT(CPU_PC) | REGISTER_BIT(CPU_XPSR), .resume = true };
    g_autofree Snapshot *snapshot = g_new0(Snapshot, 1);
    Outcome outcome = { 0 };
    if (!target->ops->snapshot(target, &plan, snapshot, &outcome, error))
        return false;
    if (outcome.result == PLAN_DONE && !core_is_stopped(outcome.found))
        *glance = (Glance){ snapshot->registers.value[CPU_XPSR] & XPSR_EXCEPTION_MASK,
                            1,
                            { snapshot->registers.value[CPU_PC] } };
    return true;
}

static bool read_exception(Target *target, unsigned *exception, GError **error)
{
    uint32_t icsr;
    bool readable;
    if (!target_read_word(target, ICSR, &icsr, &readable, error))
        return false;
    *exception = readable ? icsr & ICSR_VECTACTIVE : 0;
    return true;
}

static bool stays_in_place(const Glance *glance)
{
    for (size_t i = 1; i < glance->count; i++)
        if (glance->pcs[i] - glance->pcs[0] + MAX_LOOP_BYTES > 2 * MAX_LOOP_BYTES)
            return false;
    return true;
}

bool glance_take(Target *target, bool *reads_pcs, Glance *glance, GError **error)
{
    *glance = (Glance){ 0 };
    if (!target->ops->sample_pcs)
        return glance_halted(target, glance, error);
    if (!read_exception(target, &glance->exception, error))
        return false;
    uint32_t pcs[GLANCE_MAX_PCS];
    CoreState state = CORE_RUNNING;
    /* If it is the link that fails, so does the next read. */
    *reads_pcs = *reads_pcs && target->ops->sample_pcs(target, pcs, GLANCE_MAX_PCS, &state, NULL);
    for (size_t i = 0; *reads_pcs && !core_is_stopped(state) && i < GLANCE_MAX_PCS; i++)
        if (pcs[i] != DWT_PCSR_NO_PC)
            glance->pcs[glance->count++] = pcs[i] & ~1u;
    /* An idle loop's pc must not be taken for that of a handler that comes and goes. */
    if (!exception_is_fault(glance->exception) && !stays_in_place(glance))
        glance->exception = 0;
    unsigned later = 0;
    if (glance->exception && !read_exception(target, &later, error))
        return false;
    glance->exception = later == glance->exception ? later : 0;
    return true;
}

bool glance_at_interrupts(Target *target, bool *any_enabled, GError **error)
{
    uint32_t control, enabled[NVIC_ISER_WORDS];
    bool has_control, has_enabled;
    if (!target_read_word(target, SYST_CSR, &control, &has_control, error) ||
        !target->ops->read(target, (Span){ NVIC_ISER, NVIC_ISER_WORDS }, enabled, &has_enabled,
                           error))
        return false;
    *any_enabled =
        !has_control || !has_enabled || (control & SYST_CSR_INTERRUPTS) == SYST_CSR_INTERRUPTS;
    for (size_t i = 0; i < NVIC_ISER_WORDS && !*any_enabled; i++)
        *any_enabled = enabled[i];
    return true;
}
