/* Keeps the passes of a count apart, so that it can be cut down to its first ones. Counts have no
 * margins, so only the same passes of two builds may be compared. */
#pragma once

#include "profile/profile.h"

typedef struct FirstPasses FirstPasses;

/* Listens to `source`, which has no samples yet and must outlive it. */
FirstPasses *first_passes_new(Profile *source);
void first_passes_free(FirstPasses *first);

/* Borrows a profile of the first `count` passes, or returns NULL if the source has nothing else or
 * is no count of passes. It may be called once. */
Profile *first_passes_take(FirstPasses *first, uint64_t count);
