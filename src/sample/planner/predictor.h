/* What the stack words that decide a walk have held before, and so will probably hold again. */
#pragma once

#include "target/target.h"
#include "unwind/unwind.h"

typedef struct Guesses Guesses;

/* `image` may be NULL. */
Guesses *guesses_new(const Image *image, const Unwinder *unwinder);
void guesses_free(Guesses *guesses);

/* Learns from a finished sample. Slow: call it only while the core runs. */
void guesses_learn(Guesses *guesses, const Snapshot *snapshot);

/* One guessed word, and where the walk stands if it and those before it are right. */
typedef struct {
    WordGuard word;
    double chance; /* that they are */
    StackEnd end;
    uint32_t missing;
    bool may_leave_stack;
} Guess;

/* Takes `stack`, which lacks a word of `snapshot`, onwards by guessing. Fills `chain` with up to
 * PLAN_MAX_GUARDS steps and returns how many. `snapshot` is scratch space and ends up as it was. */
size_t guesses_follow(Guesses *guesses, Snapshot *snapshot, const Stack *stack, Guess *chain);
