/* The viewer's threads. A sample is in just one: that of its handler, or else of its task, or else
 * of its core. So all of them together give the whole profile. */
#pragma once

#include "output/firefox/shared.h"
#include "output/time_axis.h"

typedef struct Tracks Tracks;

/* Both must outlive it. */
Tracks *tracks_new(const WriteRequest *request, Shared *shared);
void tracks_free(Tracks *tracks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tracks, tracks_free)

/* Takes this visit's samples from the request's timeline. */
void tracks_add_visit(Tracks *tracks, const Visit *visit);

/* After the last visit: adds the passes, and puts the tracks in their order. */
void tracks_finish(Tracks *tracks);

/* New members for the profile's `meta`: which tracks are shown, and which selected. */
json_t *tracks_initial_view(const Tracks *tracks);

/* When the last sample or pass ends. */
int64_t tracks_end(const Tracks *tracks);

/* The index of the core's own track. */
unsigned tracks_find_core(const Tracks *tracks, unsigned core);

/* A new description of the markers, for the profile's `meta`. */
json_t *tracks_marker_schema(const Run *run);

/* Writes the member `threads`. */
void tracks_write(const Tracks *tracks, Gzip *out);
