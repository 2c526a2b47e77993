/* Predicts the stack words that unwinding needs, from their values in earlier samples. */
#pragma once

#include "target/target.h"
#include "unwind/unwind.h"

typedef struct Predictor Predictor;

/* `image` may be NULL. */
Predictor *predictor_new(const Image *image, const Unwinder *unwinder);
void predictor_free(Predictor *predictor);

/* Learns from a finished sample. Slow: call it only while the core runs. */
void predictor_learn(Predictor *predictor, const Snapshot *snapshot);

/* One predicted word, and where the walk stands if it and those before it are right. */
typedef struct {
    WordGuard word;
    double probability; /* that all of them are right */
    StackEnd end;
    uint32_t missing;
    bool may_leave_stack;
} Prediction;

/* Extends `stack`, which needs a word that `snapshot` lacks, with predicted words. Fills `chain`
 * with up to PLAN_MAX_GUARDS steps and returns how many. `snapshot` is scratch space and ends up as
 * it was. */
size_t predictor_follow(Predictor *predictor, Snapshot *snapshot, const Stack *stack,
                        Prediction *chain);
