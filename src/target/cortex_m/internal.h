/* What the files of the Cortex-M target share. */
#pragma once

#include "arm/debug_registers.h"
#include "target/cortex_m/chips.h"
#include "target/cortex_m/cortex_m.h"

enum { MAX_OVERRIDES = 16, MAX_PADDING = 255, MAX_COMPARATORS = 16 };

typedef enum {
    HALTED_BY_NONE, /* as far as we know, the core runs */
    HALTED_BY_US,   /* we have halted it, or may have */
    HALTED_BY_OTHER /* a breakpoint or another debugger has */
} HaltedBy;

/* The debug registers as we found them. */
typedef struct {
    uint32_t dhcsr;
    uint32_t dcrdr;
    uint32_t dfsr;
} SavedRegisters;

typedef struct {
    RegisterBits field;
    uint32_t changed; /* those of its bits that were clear before */
} Override;

/* The FPB's control register and code comparators. */
typedef struct {
    uint32_t found_control; /* 0 until the first breakpoint */
    uint32_t found[MAX_COMPARATORS];
    uint32_t ours[MAX_COMPARATORS]; /* 0 where we have none */
    uint32_t touched;               /* a bit for each */
    bool has_foreign;               /* breakpoints, when we attached */
} Breakpoints;

typedef struct {
    Target target;
    Bus *bus;
    HaltedBy halted_by;
    SavedRegisters saved;
    bool needs_restore;              /* the registers of `saved` have been written */
    bool was_reset;                  /* since the overrides were applied */
    RegisterSet registers;           /* that this core has */
    unsigned register_read_failures; /* of ACCESS_REGISTER, in a row */
    uint32_t padding;                /* more reads of DHCSR, to give a slowly clocked core time */
    unsigned plans_in_time;          /* since the padding changed */
    bool pcsr_works;
    bool resets_alone; /* with no other core */

    double halt_began;       /* on the host's clock; 0 if no halt is being timed */
    uint32_t halt_timestamp; /* on the probe's */
    double latency;          /* the shortest round trip so far */

    size_t override_count;
    Override overrides[MAX_OVERRIDES];
    Breakpoints breakpoints;
} CortexM;

/* cortex_m.c */

/* Not attached, and so with nothing to put back. */
CortexM cortex_m_on(Bus *bus);

/* `name` comes out NULL if no core is there. */
bool cortex_m_name(CortexM *core, const char **name, GError **error);

/* access.c */

/* One try, which counts link errors. */
bool cortex_m_try(CortexM *core, const Access *batch, size_t count, BusOutcome *outcome,
                  GError **error);

/* For a batch that may be repeated: retries after errors. If the bus error persists,
 * `accepted` comes out false; or, if that is NULL, it fails. */
bool cortex_m_run_with_retry(CortexM *core, const Access *batch, size_t count, bool *accepted,
                             GError **error);

static inline bool cortex_m_access(CortexM *core, Access access, bool *accepted, GError **error)
{
    return cortex_m_run_with_retry(core, &access, 1, accepted, error);
}

/* Every value read from DHCSR must come through here, since S_RESET_ST is clear-on-read. */
CoreState cortex_m_note_status(CortexM *core, uint32_t dhcsr);

/* Sets bits until the target is closed, and again after each reset. A bus error is no failure. */
bool cortex_m_set_bits(CortexM *core, RegisterBits field, GError **error);
bool cortex_m_reapply_bits(CortexM *core, GError **error);
bool cortex_m_restore_bits(CortexM *core, GError **error);

/* breakpoints.c */

bool cortex_m_breakpoint(Target *target, uint32_t address, bool set, GError **error);
bool cortex_m_restore_breakpoints(CortexM *core, GError **error);

/* On attaching: removes the breakpoints of a run that was killed. */
bool cortex_m_clear_stale_breakpoints(CortexM *core, GError **error);

/* Before starting a core that we did not halt: unmasks its interrupts, and removes another's
 * breakpoint at its pc for good, since the core would never get past it. */
bool cortex_m_take_over(CortexM *core, GError **error);

bool cortex_m_step(Target *target, GError **error);

/* halt.c */

bool cortex_m_snapshot(Target *target, const Plan *plan, Snapshot *snapshot, Outcome *outcome,
                       GError **error);
bool cortex_m_resume(Target *target, GError **error);
bool cortex_m_write_register(Target *target, CpuRegister number, uint32_t value, GError **error);

/* pcsr.c */

bool cortex_m_sample_pcs_in_context(Target *target, uint32_t address, uint32_t *pcs,
                                    PcContext *contexts, size_t count, CoreState *state,
                                    GError **error);
bool cortex_m_sample_pcs(Target *target, uint32_t *pcs, size_t count, CoreState *state,
                         GError **error);

/* reset.c */

bool cortex_m_reset(Target *target, GError **error);
