/* Plans for a probe that reads scattered words in one batch, but cannot compare them.
 *
 * With no guard on sp, a first plan cannot know that it has read the whole stack, and so never
 * resumes. It reads the words that earlier samples needed, the walk checks on the host that they
 * are enough, and then the core resumes. A miss costs another plan, never a frame. */
#pragma once

#include "target/target.h"
#include "unwind/unwind.h"

typedef struct LikelyWords LikelyWords;

/* NULL if a target with these costs has no use for it. `image` may be NULL. Free with g_free(). */
LikelyWords *likely_words_new(const Costs *costs, const Image *image, const Unwinder *unwinder);

/* Learns from a finished sample. Slow: call it only while the core runs. */
void likely_words_learn(LikelyWords *likely, const Snapshot *snapshot);

/* Adds to a first plan, as far as it has room. */
void likely_words_add_first(const LikelyWords *likely, Plan *plan);

/* If `stack` needs a word, `plan` reads it. Replaces that plan if earlier samples which came this
 * way suggest a cheaper one. */
void likely_words_improve(const LikelyWords *likely, const Snapshot *snapshot, const Stack *stack,
                          Plan *plan);
