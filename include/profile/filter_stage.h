/* Passes one profile's samples through a filter as they come, into a second profile. The first
 * stays whole, for a recording and for the CPU load. */
#pragma once

#include "profile/filter.h"

typedef struct FilterStage FilterStage;

/* Listens to `source`, which has no samples yet. It and `filter` must outlive the stage. */
FilterStage *filter_stage_new(Filter *filter, Profile *source);
void filter_stage_free(FilterStage *stage);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FilterStage, filter_stage_free)

/* Borrows the second profile. */
Profile *filter_stage_output(const FilterStage *stage);

/* Once the source's summary is filled in. Fails if it has samples and none came through. */
bool filter_stage_finish(FilterStage *stage, GError **error);
