/* --wall for async tasks. Nothing counts their polls, so nothing could prove that a future which
 * was read beforehand is still the same: they are read during the halt. */
#pragma once

#include "sample/collector.h"

typedef struct AsyncWall AsyncWall;

/* Whether the ELF has async tasks, and shows where their futures are. */
bool async_wall_is_possible(const Image *image);

/* For such an ELF. `collector` walks through interrupts, and must outlive the result. */
AsyncWall *async_wall_new(Collector *collector, GError **error);
void async_wall_free(AsyncWall *wall);

/* While the core is halted with `stack`. */
bool async_wall_read(AsyncWall *wall, const Stack *stack, GError **error);

/* Emits the tasks of that halt that are not in the core's own sample. */
bool async_wall_emit(AsyncWall *wall, double time, GError **error);
