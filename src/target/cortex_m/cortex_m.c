/* Attaching to a core, and leaving it as it was found. */
#include <math.h>

#include "target/cortex_m/internal.h"

enum { PIDR4 = 0xFD0, PIDR_WORDS = 8 };

static const RegisterSet EVERY_CORES_REGISTERS =
    (REGISTER_BIT(CPU_PSP + 1) - 1) | REGISTER_BIT(CPU_CONTROL);

static bool read_memory(Target *target, Span span, uint32_t *words, bool *readable, GError **error)
{
    return cortex_m_access((CortexM *)target, access_read(span.address, span.count, words),
                           readable, error);
}

static bool read_spans(Target *target, const Span *spans, size_t count, uint32_t *words,
                       bool *readable, GError **error)
{
    CortexM *core = (CortexM *)target;
    g_autofree Access *batch = g_new(Access, count);
    for (size_t i = 0; i < count; words += spans[i++].count)
        batch[i] = access_read(spans[i].address, spans[i].count, words);
    if (!cortex_m_run_with_retry(core, batch, count, readable, error))
        return false;
    for (size_t i = 0; *readable && i < count; i++)
        if (spans[i].address == DHCSR)
            cortex_m_note_status(core, *batch[i].into);
    return true;
}

static bool write_memory(Target *target, Span span, const uint32_t *words, GError **error)
{
    g_autofree Access *batch = g_new(Access, span.count);
    for (uint32_t i = 0; i < span.count; i++)
        batch[i] = access_write(span.address + 4 * i, words[i]);
    return cortex_m_run_with_retry((CortexM *)target, batch, span.count, NULL, error);
}

static bool read_state(Target *target, CoreState *state, GError **error)
{
    CortexM *core = (CortexM *)target;
    uint32_t status;
    if (!read_memory(target, (Span){ DHCSR, 1 }, &status, NULL, error))
        return false;
    *state = cortex_m_note_status(core, status);
    if (core->halted_by != HALTED_BY_US)
        core->halted_by = *state == CORE_HALTED ? HALTED_BY_OTHER : HALTED_BY_NONE;
    return cortex_m_reapply_bits(core, error);
}

/* With C_DEBUGEN left on, a BKPT would halt the firmware for good instead of faulting. */
static bool restore_debug_registers(CortexM *core, GError **error)
{
    const Access batch[] = {
        access_write(DCRDR, core->saved.dcrdr),
        access_write(DFSR, DFSR_ALL & ~core->saved.dfsr),
        access_write(DHCSR, DHCSR_KEY | (core->saved.dhcsr & DHCSR_C_DEBUGEN)),
    };
    size_t count = core->halted_by == HALTED_BY_OTHER ? 1 : G_N_ELEMENTS(batch);
    return !core->needs_restore || cortex_m_run_with_retry(core, batch, count, NULL, error);
}

static bool close_target(Target *target, GError **error)
{
    CortexM *core = (CortexM *)target;
    g_autoptr(GError) cause = NULL;
    bool closed = (core->halted_by != HALTED_BY_US || cortex_m_resume(target, &cause)) &&
                  cortex_m_restore_breakpoints(core, &cause) &&
                  restore_debug_registers(core, &cause) && cortex_m_restore_bits(core, &cause);
    if (!closed)
        error_set(error, FAILURE_TARGET, "%s\nhint: reset the board, or run again with --resume",
                  core->halted_by == HALTED_BY_US
                      ? "warning: the core may be halted, since the link failed during a sample"
                      : "the core is running, but its debug registers could not be put back");
    core->bus->link->holds_halted_core |= core->halted_by == HALTED_BY_OTHER;
    g_free(target->description);
    g_free(core);
    return closed;
}

static const TargetOps CORTEX_M_OPS = {
    .snapshot = cortex_m_snapshot,
    .resume = cortex_m_resume,
    .state = read_state,
    .read = read_memory,
    .read_spans = read_spans,
    .write = write_memory,
    .write_register = cortex_m_write_register,
    .reset = cortex_m_reset,
    .close = close_target,
    .sample_pcs = cortex_m_sample_pcs,
    .breakpoint = cortex_m_breakpoint,
    .step = cortex_m_step,
    .sample_pcs_in_context = cortex_m_sample_pcs_in_context,
};

static Costs estimate_costs(const BusTraits *traits)
{
    return (Costs){
        .wait = traits->wait,
        .cpu_register =
            traits->reads_registers ? traits->access : traits->access + 2 * traits->word,
        .span = traits->access,
        .word = traits->word,
        .guard = traits->access + traits->word,
        .guess = traits->section,
        .skipped_share = traits->skipped_share,
        .max_guards = traits->matches ? PLAN_MAX_GUARDS : 0,
    };
}

CortexM cortex_m_on(Bus *bus)
{
    return (CortexM){ .target = { .ops = &CORTEX_M_OPS,
                                  .costs = estimate_costs(&bus->traits),
                                  .caps = { .live_access = true, .sees_sleep = true } },
                      .bus = bus,
                      .latency = INFINITY };
}

bool cortex_m_name(CortexM *core, const char **name, GError **error)
{
    uint32_t cpuid;
    bool readable;
    if (!read_memory(&core->target, (Span){ CPUID, 1 }, &cpuid, &readable, error))
        return false;
    *name = readable ? chip_core_name(cpuid) : NULL;
    return true;
}

bool cortex_m_next(Link *link, Bus **bus, GError **error)
{
    for (const char *name = NULL; !name;) {
        if (!link->ops->next_bus(link, bus, error))
            return false;
        if (!*bus)
            break;
        CortexM core = cortex_m_on(*bus);
        if (!cortex_m_name(&core, &name, error))
            return false;
    }
    return true;
}

/* By TARGETID, or else by the ROM table, which is often Arm's own and is sometimes wrong. */
static bool identify_chip(CortexM *core, const Chip **chip, GError **error)
{
    const Bus *bus = core->bus;
    uint32_t pidr[PIDR_WORDS]; /* 4 to 7, then 0 to 3 */
    bool readable = false;
    if (bus->rom_table && !read_memory(&core->target, (Span){ bus->rom_table + PIDR4, PIDR_WORDS },
                                       pidr, &readable, error))
        return false;
    *chip = chip_find(bus->target_id >> 1 & 0x7FF, bus->target_id >> 12 & 0xFFFF);
    if (!*chip && readable)
        *chip = chip_find((pidr[0] & 0xF) << 7 | (pidr[6] & 0x7) << 4 | (pidr[5] >> 4 & 0xF),
                          (pidr[5] & 0xF) << 8 | (pidr[4] & 0xFF));
    return true;
}

static bool set_sleep_bits(CortexM *core, DebugBits field, SleepDepth sleep, GError **error)
{
    uint32_t bits = (sleep >= SLEEP_LIGHT ? field.for_sleep : 0) |
                    (sleep >= SLEEP_DEEP ? field.for_deep_sleep : 0);
    if (!bits)
        return true;
    bool set = cortex_m_set_bits(core, (RegisterBits){ field.address, bits }, error);
    core->target.has_set_sleep_bits |= core->overrides[core->override_count - 1].changed != 0;
    return set;
}

static bool set_debug_bits(CortexM *core, const Chip *chip, SleepDepth sleep, GError **error)
{
    enum { SCR_SLEEPDEEP = 1 << 2 };
    uint32_t scr = 0;
    bool readable = true;
    if (chip->debug_bits[0].address &&
        !read_memory(&core->target, (Span){ SCR, 1 }, &scr, &readable, error))
        return false;
    /* Code that is in no ELF, such as a bootloader, may have chosen how to sleep. */
    sleep = !readable || scr & (SCR_SLEEPDEEP | SCR_SLEEPONEXIT) ? SLEEP_DEEP : sleep;
    for (size_t i = 0; i < CHIP_MAX_DEBUG_BITS && chip->debug_bits[i].address; i++) {
        DebugBits field = chip->debug_bits[i];
        if ((field.always &&
             !cortex_m_set_bits(core, (RegisterBits){ field.address, field.always }, error)) ||
            !set_sleep_bits(core, field, sleep, error))
            return false;
    }
    return true;
}

static bool attach(CortexM *core, SleepDepth sleep, GError **error)
{
    const Chip *chip;
    const char *name;
    if (!cortex_m_name(core, &name, error) || !identify_chip(core, &chip, error) ||
        (chip && !set_debug_bits(core, chip, sleep, error)))
        return false;
    core->resets_alone = chip && chip->resets_cores_apart;
    core->target.caps.may_have_rom = chip && chip->has_rom;

    SavedRegisters *saved = &core->saved;
    const Access batch[] = { access_read(DHCSR, 1, &saved->dhcsr),
                             access_read(DCRDR, 1, &saved->dcrdr),
                             access_read(DFSR, 1, &saved->dfsr) };
    if (!cortex_m_run_with_retry(core, batch, G_N_ELEMENTS(batch), NULL, error) ||
        !cortex_m_clear_stale_breakpoints(core, error))
        return false;
    core->halted_by = saved->dhcsr & DHCSR_S_HALT ? HALTED_BY_OTHER : HALTED_BY_NONE;
    core->registers = saved->dhcsr & DHCSR_S_SDE ? registers_named() : EVERY_CORES_REGISTERS;
    core->target.description =
        g_strdup_printf("%s%s%s through %s", chip ? chip->name : "", chip ? " " : "",
                        name ? name : "core", core->bus->link->description);
    return true;
}

Target *cortex_m_open(Bus *bus, SleepDepth sleep, GError **error)
{
    CortexM *core = g_new(CortexM, 1);
    *core = cortex_m_on(bus);
    if (attach(core, sleep, error))
        return &core->target;
    close_target(&core->target, NULL);
    return NULL;
}
