/* A plan, translated into one batch of accesses to the debug registers and the stack. */
#pragma once

#include "target/cortex_m/internal.h"

enum {
    BURST_MAX_ACCESSES = 3 * CPU_REGISTER_COUNT + PLAN_MAX_SPANS + PLAN_MAX_GUARDS + 6,
    BURST_MAX_CHECKS = CPU_REGISTER_COUNT + 2
};

typedef struct {
    size_t count;
    Access accesses[BURST_MAX_ACCESSES];
    size_t first_guard; /* an index into `accesses` */
    bool halts;         /* the first access reads `status_before`, and the second halts */
    bool resumes;       /* if the guards let it */
    uint32_t status_before;
    uint32_t resume_timestamp;
    Registers registers;

    /* Reads of DHCSR that show whether the rest is valid: each padded to `check_length`. */
    size_t check_count;
    size_t check_length;
    uint32_t checks[BURST_MAX_CHECKS][MAX_PADDING + 1];
    uint32_t expected[BURST_MAX_CHECKS];
} Burst;

/* Adds the plan's spans to `snapshot`, which must have room for them, ahead of their words. */
void burst_build(Burst *burst, CortexM *core, const Plan *plan, Snapshot *snapshot);

typedef enum {
    BURST_VALID,
    BURST_NOT_READY, /* the core had not halted yet, or had not fetched a register */
    BURST_HALT_LOST  /* a reset, or someone else, resumed the core */
} BurstValidity;

/* After a run in which `done` accesses took place. */
BurstValidity burst_check(const Burst *burst, size_t done, CortexM *core);

/* After a valid run that reached the guards: adds the registers and guarded words. */
void burst_collect(const Burst *burst, const Plan *plan, size_t done, Snapshot *snapshot);
