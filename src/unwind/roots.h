/* Where stacks begin. Each function returns the kind of root that the last frame is, if any. */
#pragma once

#include "unwind/walk.h"

/* Its function was entered with `lr`, and the walk has left its frame. */
RootKind root_by_return_address(const Walk *walk, uint32_t lr);

/* Its `rule` is a gap. ROOT_THREAD is subject to root_confirm_thread(). */
RootKind root_by_origin(const Walk *walk, const Rule *rule);

/* A function that never returns and saves no lr may be a thread's first, or be called by the
 * kernel's wrapper, or be a hook that a task has called. Takes the step that fits. */
bool root_confirm_thread(Walk *walk, const Rule *rule);

/* Its function was entered with the value that lr has after a reset. */
RootKind root_by_stack(const Walk *walk);

/* The true return address, where start-up code has left `lr` stale, zeroed or made up; else 0. */
uint32_t root_start_up_caller(const Walk *walk, uint32_t lr);
