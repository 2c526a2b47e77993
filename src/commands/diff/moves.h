/* Where a function's cost may have come from, if it was moved and not added: by a rename, a
 * replacement, a merge, or a change of inlining. It knows calls, and leaves statistics to the
 * caller. */
#pragma once

#include "profile/profile.h"

typedef struct Moves Moves;

/* `before` and `after` are the costs of `stacks`, which must outlive it. */
Moves *moves_new(const Profile *stacks, const double *before, const double *after);
void moves_free(Moves *moves);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Moves, moves_free)

/* True if either the base or the new runs have almost none of the function. */
bool moves_is_unmatched(const Moves *moves, FrameId frame);

/* How a function's own cost changed, as far as that is more than chance. */
typedef enum {
    TREND_NONE,
    TREND_ROSE,
    TREND_FELL /* and not merely its share, as the others grew */
} Trend;

/* A new array that says of each stack whether it is judged together with the cost of `frame`.
 * `trends` is indexed by FrameId. */
bool *moves_related_stacks(const Moves *moves, FrameId frame, bool inclusive, const Trend *trends);
