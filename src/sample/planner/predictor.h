/* Predicts the stack words that unwinding needs, from earlier samples, the code and lr. */
#pragma once

#include "target/target.h"
#include "unwind/unwind.h"

typedef struct Predictor Predictor;

/* `image` may be NULL. */
Predictor *predictor_new(const Image *image, const Unwinder *unwinder);
void predictor_free(Predictor *predictor);

/* Learns from a finished sample. Slow: call it only while the core runs. */
void predictor_learn(Predictor *predictor, const Snapshot *snapshot);

/* Adds the words that most walks need, which are those near the root of a deep stack. Once read,
 * they need no guard in any guess. */
void predictor_add_common_words(const Predictor *predictor, Plan *plan);

/* Where a walk stands: these fields of its Stack. */
typedef struct {
    StackEnd end;
    uint32_t missing;
    bool may_leave_stack;
} WalkState;

static inline WalkState walk_state_of(const Stack *stack)
{
    return (WalkState){ stack->end, stack->missing, stack->may_leave_stack };
}

/* One way in which a walk may go on. */
typedef struct {
    size_t length;
    WordGuard words[PLAN_MAX_GUARDS];
    double probability[PLAN_MAX_GUARDS]; /* that this word and those before it are right */
    WalkState after[PLAN_MAX_GUARDS];    /* as it was in earlier samples */
} Chain;

enum { MAX_CHAINS = 10 };

/* `stack` needs a word that `snapshot` lacks. Gives up to MAX_CHAINS ways on, the likeliest first,
 * and returns how many. All their words are known to be memory. */
size_t predictor_follow(Predictor *predictor, const Snapshot *snapshot, const Stack *stack,
                        Chain *chains);

/* Where the walk really stands if the first `count` words of `chain` are right. `snapshot` is
 * scratch space and ends up as it was. */
WalkState predictor_try(Predictor *predictor, Snapshot *snapshot, const Chain *chain, size_t count);
