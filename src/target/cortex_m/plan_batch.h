/* A plan, translated into one batch of accesses to the debug registers and the stack. */
#pragma once

#include "target/cortex_m/internal.h"

enum {
    BATCH_MAX_ACCESSES = 3 * CPU_REGISTER_COUNT + 2 * PLAN_MAX_SPANS +
                         PLAN_MAX_GUESSES * (PLAN_MAX_GUARDS + PLAN_MAX_SPANS + 4) + 6,
    BATCH_MAX_CHECKS = CPU_REGISTER_COUNT + 2
};

/* What became of a guess. Each match that held has left a 1. */
typedef struct {
    uint32_t sp_held;
    uint32_t guards_held[PLAN_MAX_GUARDS];
    uint32_t *words; /* of its window, its name and the plan's spans */
    uint32_t resume_timestamp;
} GuessResult;

typedef struct {
    const Plan *plan;
    size_t count;
    Access accesses[BATCH_MAX_ACCESSES];
    bool halts;     /* the first access reads `status_before`, and the second halts */
    bool resumes;   /* for sure, or if a guess holds */
    bool defers_sp; /* it is read last: a guess that holds tells its value, and it shares a check */
    uint32_t status_before;
    uint32_t resume_timestamp;
    size_t guess_count;
    GuessResult guesses[PLAN_MAX_GUESSES];
    size_t spans_before; /* in the snapshot */
    uint32_t *fallback;  /* the words of the plan's spans, and then of its fallback */
    Registers registers;

    /* Reads of DHCSR that show whether the rest is valid: each is repeated `check_length` times,
     * to give a slow core time. */
    size_t check_count;
    size_t check_length;
    uint32_t checks[BATCH_MAX_CHECKS][MAX_PADDING + 1];
    uint32_t expected[BATCH_MAX_CHECKS];
} PlanBatch;

/* `plan` must outlive the batch. Reserves its spans in `snapshot`, which must have room. Running
 * the batch fills them. */
void plan_batch_build(PlanBatch *batch, CortexM *core, const Plan *plan, Snapshot *snapshot);

/* After a run with no error: whether the core was resumed, and if so when on the probe's clock. */
bool plan_batch_resumed(const PlanBatch *batch, uint32_t *timestamp);

typedef enum {
    BATCH_VALID,
    BATCH_NOT_READY, /* the core had not halted yet, or had not fetched a register */
    BATCH_HALT_LOST  /* a reset, or someone else, resumed the core */
} BatchValidity;

/* After a run in which `done` accesses took place. */
BatchValidity plan_batch_check(const PlanBatch *batch, size_t done, CortexM *core);

/* After a valid run with no error: adds the registers and guarded words, and takes out the spans
 * that were skipped or were read after the resume. */
void plan_batch_collect(const PlanBatch *batch, Snapshot *snapshot);
