/* Tells a function that only has a new name from added work beside it. */
#pragma once

#include "commands/diff/comparison.h"
#include "commands/diff/moves.h"

typedef struct Renames Renames;

/* `comparison` has its functions, which must stay in their order while this lives. */
Renames *renames_new(Comparison *comparison, const Moves *moves);
void renames_free(Renames *renames);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Renames, renames_free)

/* Notes the vanished functions in `selected` (by StackId) that cost what `risen` gained. */
void renames_propose(Renames *renames, FunctionChange *risen, const bool *selected);

/* Marks the best matches as moved, with each vanished function used once. */
void renames_apply(Renames *renames);

/* Adds the functions that took over from those in `selected`, so that no fall offsets two rises. */
void renames_add_successors(const Renames *renames, bool *selected);
