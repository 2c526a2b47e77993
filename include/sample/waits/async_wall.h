/* --wall for async tasks. Nothing counts their polls, so nothing could prove that a future which
 * was read beforehand is still the same: the few words that decide where each task waits
 * are read in the batch that halts the core. */
#pragma once

#include "sample/collector.h"
#include "sample/planner/sampler.h"

typedef struct AsyncWall AsyncWall;

/* Whether the ELF has async tasks, and shows where their futures are. */
bool async_wall_is_possible(const Image *image);

/* For such an ELF. `collector` walks through interrupts, and must outlive the result. */
AsyncWall *async_wall_new(Collector *collector, GError **error);
void async_wall_free(AsyncWall *wall);

/* As sampler_take(), and reads the tasks in the same halt. */
const Sample *async_wall_take(AsyncWall *wall, Sampler *sampler, GError **error);

/* Emits the tasks of that halt that are not in the core's own sample. */
bool async_wall_emit(AsyncWall *wall, double time, GError **error);
