/* The values that stack words have had, and which word each value made the walk need next. */
#pragma once

#include "sample/planner/predictor.h"

/* A walk, and the frame that it is trying to leave. One address serves many functions in turn. */
typedef struct {
    WalkState walk;
    uint32_t function;
    uint32_t offset; /* of the missing word from the frame's sp */
} Position;

typedef struct {
    uint32_t value;
    double probability;
    Position next;
} WordValue;

typedef struct WordCache WordCache;

/* `unwinder` must outlive it. Free with g_free(). */
WordCache *word_cache_new(const Unwinder *unwinder);

/* At `position` the missing word held `value`, which led to `next`. */
void word_cache_add(WordCache *cache, Position position, uint32_t value, Position next);

/* Whether a walk has stood here. */
bool word_cache_has(const WordCache *cache, Position position);

enum { MAX_WORD_VALUES = 20 };

/* Gives the values seen here, those seen in the same function at other depths of the stack, and the
 * likelier of the calls to that function. Returns how many. Their probabilities leave room for a
 * new one. */
size_t word_cache_values(const WordCache *cache, Position position, WordValue *values);

/* Where `value` leads from `position`. False unless it was seen in that function, or is the return
 * address of a call to it. */
bool word_cache_follow(const WordCache *cache, Position position, uint32_t value, Position *next);
