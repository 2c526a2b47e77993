#include "sample/crash/peek.h"

#include "arm/debug_registers.h"
#include "sample/crash/faults.h"
#include "target/memory.h"

enum {
    SYST_CSR_INTERRUPTS = SYST_CSR_ENABLE | SYST_CSR_TICKINT,
    NVIC_ISER_WORDS = 8,
    MAX_LOOP_BYTES = 32
};

static bool peek_halted(Target *target, Peek *peek, GError **error)
{
    Plan plan = { .registers = REGISTER_BIT(CPU_PC) | REGISTER_BIT(CPU_XPSR), .resume = true };
    g_autofree Snapshot *snapshot = g_new0(Snapshot, 1);
    Outcome outcome = { 0 };
    if (!target->ops->snapshot(target, &plan, snapshot, &outcome, error))
        return false;
    if (outcome.result == PLAN_DONE && !core_is_stopped(outcome.found))
        *peek = (Peek){ snapshot->registers.value[CPU_XPSR] & XPSR_EXCEPTION_MASK,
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

static bool stays_in_place(const Peek *peek)
{
    for (size_t i = 1; i < peek->count; i++)
        if (peek->pcs[i] - peek->pcs[0] + MAX_LOOP_BYTES > 2 * MAX_LOOP_BYTES)
            return false;
    return true;
}

bool peek_core(Target *target, bool *reads_pcs, Peek *peek, GError **error)
{
    *peek = (Peek){ 0 };
    if (!target->caps.live_access)
        return peek_halted(target, peek, error);
    if (!read_exception(target, &peek->exception, error))
        return false;
    uint32_t pcs[PEEK_MAX_PCS];
    CoreState state = CORE_RUNNING;
    /* If it is the link that fails, so does the next read. */
    *reads_pcs = *reads_pcs && target->ops->sample_pcs(target, pcs, PEEK_MAX_PCS, &state, NULL);
    for (size_t i = 0; *reads_pcs && !core_is_stopped(state) && i < PEEK_MAX_PCS; i++)
        if (pcs[i] != DWT_PCSR_NO_PC)
            peek->pcs[peek->count++] = pcs[i] & ~1u;
    /* An idle loop's pc must not be taken for that of a handler that comes and goes. */
    if (!exception_is_fault(peek->exception) && !stays_in_place(peek))
        peek->exception = 0;
    unsigned later = 0;
    if (peek->exception && !read_exception(target, &later, error))
        return false;
    peek->exception = later == peek->exception ? later : 0;
    return true;
}

bool peek_interrupts_enabled(Target *target, bool *any_enabled, GError **error)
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
