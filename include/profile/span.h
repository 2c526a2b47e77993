/* A part of a run, as a profile of its own whose times start at 0. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

typedef struct TimeSpan TimeSpan;

/* Listens to `source`, which has no samples yet and must outlive it. The span is from `from` up to
 * but not including `until`, in seconds. `text` is the option that asks for it. */
TimeSpan *span_new(Profile *source, double from, double until, const char *text);
void span_free(TimeSpan *span);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TimeSpan, span_free)

/* Borrows the profile that it fills. */
Profile *span_output(const TimeSpan *span);

/* Once the source's summary is filled in. Fails if that has no times, or no sample in the span. */
bool span_finish(TimeSpan *span, GError **error);
