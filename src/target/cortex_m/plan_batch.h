/* A plan, translated into one batch of accesses to the debug registers and the stack. */
#pragma once

#include "target/cortex_m/internal.h"

enum {
    BATCH_MAX_ACCESSES = 3 * CPU_REGISTER_COUNT + PLAN_MAX_SPANS + PLAN_MAX_GUARDS + 6,
    BATCH_MAX_CHECKS = CPU_REGISTER_COUNT + 2
};

typedef struct {
    size_t count;
    Access accesses[BATCH_MAX_ACCESSES];
    size_t first_guard; /* an index into `accesses` */
    bool halts;         /* the first access reads `status_before`, and the second halts */
    bool resumes;       /* if the guards hold */
    uint32_t status_before;
    uint32_t resume_timestamp;
    Registers registers;

    /* Reads of DHCSR that show whether the rest is valid: each is repeated `check_length` times,
     * to give a slow core time. */
    size_t check_count;
    size_t check_length;
    uint32_t checks[BATCH_MAX_CHECKS][MAX_PADDING + 1];
    uint32_t expected[BATCH_MAX_CHECKS];
} PlanBatch;

/* Reserves the plan's spans in `snapshot`, which must have room. Running the batch fills them. */
void plan_batch_build(PlanBatch *batch, CortexM *core, const Plan *plan, Snapshot *snapshot);

typedef enum {
    BATCH_VALID,
    BATCH_NOT_READY, /* the core had not halted yet, or had not fetched a register */
    BATCH_HALT_LOST  /* a reset, or someone else, resumed the core */
} BatchValidity;

/* After a run in which `done` accesses took place. */
BatchValidity plan_batch_check(const PlanBatch *batch, size_t done, CortexM *core);

/* After a valid run that reached the guards: adds the registers and guarded words. */
void plan_batch_collect(const PlanBatch *batch, const Plan *plan, size_t done, Snapshot *snapshot);
