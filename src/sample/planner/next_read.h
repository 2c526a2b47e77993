/* The later plans of a sample, made while the core stands halted and the walk lacks a word, or the
 * task lacks its proof. */
#pragma once

#include "sample/planner/known_tasks.h"
#include "sample/planner/predictor.h"
#include "sample/planner/stack_map.h"

typedef struct {
    const Costs *costs;
    const StackMap *map;
    Predictor *predictor; /* may be NULL if there are no chains */
    Snapshot *snapshot;   /* scratch space, which ends up as it was */
    WalkState walk;
    uint32_t window; /* words to read ahead */
    size_t chain_count;
    Chain chains[MAX_CHAINS];
    size_t proof_count; /* one of them must hold for the core to resume */
    TaskProof proofs[PLAN_MAX_GUESSES];
} NextRead;

/* Reads ahead, and the predicted words beyond that, and leaves the core halted. */
Plan next_read_cautious(const NextRead *next);

/* The cheapest plan, which resumes the core if it can prove that it has read enough: by guards on
 * predicted words, and by reading all that lies between the last of them and the stack's top. */
Plan next_read_cheapest(const NextRead *next);
