/* The costliest passes of a run, as a profile of their own. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

typedef struct Slowest Slowest;

/* Listens to `source`, which has no samples yet and must outlive it. It keeps `percent` of the
 * passes that were sampled, and at least one. `text` is the option that asks for it. */
Slowest *slowest_new(Profile *source, double percent, const char *text, GError **error);
void slowest_free(Slowest *slowest);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Slowest, slowest_free)

/* Borrows the profile that slowest_finish() fills. */
Profile *slowest_output(const Slowest *slowest);

/* Once the source's summary is filled in. Fails if it has no such passes, or they no samples. */
bool slowest_finish(Slowest *slowest, void (*warn)(const char *format, ...) G_GNUC_PRINTF(1, 2),
                    GError **error);
