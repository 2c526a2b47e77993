/* Keeps the time to the next sample independent of what the last one showed.
 *
 * Some samples are followed by reads, such as of a task's name or a vector. Where no pause absorbs
 * those, as at `--rate max`, the code that needs fewest would be sampled most. */
#pragma once

#include "target/target.h"

enum { MAX_PADDED_TRIPS = 16 };

/* For one core. The counts start at 0. */
typedef struct {
    bool halts; /* each visit does */
    uint64_t visits;
    uint64_t took_more_than[MAX_PADDED_TRIPS]; /* how many of those, by round trips */
} Padding;

/* Ends a visit that made `trips` round trips to the running core: adds idle ones, up to as many as
 * all but the rarest visits make. */
bool padding_end_visit(Padding *padding, Target *target, uint64_t trips, GError **error);
