/* The later plans of a sample, made while the core stands halted and the walk lacks a word. */
#pragma once

#include "sample/planner/predictor.h"
#include "sample/planner/stack_map.h"

typedef struct {
    const Costs *costs;
    const StackMap *map;
    const Stack *stack;      /* ends with END_NEEDS_WORD */
    const Prediction *chain; /* from predictor_follow() */
    size_t chain_length;
    uint32_t window; /* words to read ahead */
} NextRead;

/* Reads ahead, and the predicted words beyond that, and leaves the core halted. */
Plan next_read_cautious(const NextRead *next);

/* The cheapest plan, which resumes the core if it can prove that it has read enough: by guards on
 * predicted words, and by reading all that lies between the last of them and the stack's top. */
Plan next_read_cheapest(const NextRead *next);
