/* The samples and passes of a profile in their order. They wait in temporary files, so that a long
 * run takes no more memory than a short one. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

typedef struct Timeline Timeline;

/* Listens to `profile`. */
Timeline *timeline_new(Profile *profile, GError **error);
void timeline_free(Timeline *timeline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Timeline, timeline_free)

/* Goes to the first sample and the first pass. The profile must get no more from now on. */
void timeline_rewind(Timeline *timeline);

/* False after the last sample. Its raw sample is not kept. */
bool timeline_next(Timeline *timeline, ProfileSample *sample);

/* Apart from the samples. `samples` is how many of those came since the pass before. */
bool timeline_next_pass(Timeline *timeline, ProfilePass *pass, uint64_t *samples);

/* After reading: fails if samples were lost on their way through the file. */
bool timeline_check(const Timeline *timeline, GError **error);
