/* Reading the pc of a core that runs. */
#include "target/cortex_m/internal.h"

/* A PCSR that is not there reads 0, but so does the whole bus of some chips while they sleep. */
enum { MAX_BURSTS = 8 };

/* `batch` leaves its first access, and one after its `length`, to be filled in. */
static bool read_burst(CortexM *core, Access *batch, size_t length, bool *accepted,
                       CoreState *state, GError **error)
{
    uint32_t before, after;
    batch[0] = access_read(DHCSR, 1, &before);
    batch[length] = access_read(DHCSR, 1, &after);
    if (!cortex_m_set_bits(core, (RegisterBits){ DEMCR, DEMCR_TRCENA }, error) ||
        !cortex_m_run_with_retry(core, batch, length + 1, accepted, error))
        return false;
    if (!*accepted)
        return true;
    /* Where a read waits for the core to wake, only the first status can show sleep. */
    CoreState first = cortex_m_note_status(core, before);
    CoreState last = cortex_m_note_status(core, after);
    *state = core_is_stopped(last) ? last : first;
    return true;
}

static bool fail_unreadable(bool was_refused, GError **error)
{
    return fail(error, FAILURE_TARGET,
                "%s, so its pc cannot be read without halting it\n"
                "hint: use --mode halt, or --mode stub with the sampler from firmware-stub",
                was_refused ? "this core refuses reads of DWT_PCSR, as some do in sleep"
                            : "this core has no DWT_PCSR");
}

/* `batch` reads `pcs`. */
static bool read_pcs(CortexM *core, Access *batch, size_t length, uint32_t *pcs, size_t count,
                     CoreState *state, GError **error)
{
    bool was_refused = false;
    for (int burst = 1; burst <= MAX_BURSTS; burst++) {
        bool accepted;
        if (!read_burst(core, batch, length, &accepted, state, error))
            return false;
        was_refused |= !accepted;
        if (!accepted)
            continue;
        for (size_t i = 0; i < count; i++) {
            core->pcsr_works |= pcs[i] != 0;
            pcs[i] = pcs[i] ? pcs[i] : UINT32_MAX;
        }
        /* A reset may have turned the DWT off, and its zeros would pass for sleep. */
        bool is_suspect = core->was_reset && burst < MAX_BURSTS;
        if (!cortex_m_reapply_bits(core, error))
            return false;
        if ((core->pcsr_works && !is_suspect) || *state != CORE_RUNNING) {
            /* The bursts that were refused met sleep, which these pcs do not show. */
            *state = was_refused && *state == CORE_RUNNING ? CORE_SLEEPING : *state;
            return true;
        }
    }
    return fail_unreadable(was_refused, error);
}

bool cortex_m_sample_pcs(Target *target, uint32_t *pcs, size_t count, CoreState *state,
                         GError **error)
{
    Access batch[3] = { [1] = access_poll(DWT_PCSR, count, pcs) };
    return read_pcs((CortexM *)target, batch, 2, pcs, count, state, error);
}

bool cortex_m_sample_pcs_in_context(Target *target, uint32_t address, uint32_t *pcs,
                                    PcContext *contexts, size_t count, CoreState *state,
                                    GError **error)
{
    g_autofree Access *batch = g_new(Access, 4 * count + 3);
    g_autofree uint32_t *words = g_new0(uint32_t, count + 1);
    g_autofree uint32_t *icsrs = g_new0(uint32_t, 2 * count);
    size_t length = 1;
    for (size_t i = 0; i < count; i++) {
        batch[length++] = access_read(address, 1, &words[i]);
        batch[length++] = access_read(ICSR, 1, &icsrs[2 * i]);
        batch[length++] = access_read(DWT_PCSR, 1, &pcs[i]);
        batch[length++] = access_read(ICSR, 1, &icsrs[2 * i + 1]);
    }
    batch[length++] = access_read(address, 1, &words[count]);
    if (!read_pcs((CortexM *)target, batch, length, pcs, count, state, error))
        return false;
    for (size_t i = 0; i < count; i++)
        contexts[i] =
            (PcContext){ { words[i], words[i + 1] },
                         { icsrs[2 * i] & ICSR_VECTACTIVE, icsrs[2 * i + 1] & ICSR_VECTACTIVE } };
    return true;
}
