/* Finds the async task that a sample belongs to, from its addresses. */
#pragma once

#include "profile/raw_sample.h"

typedef struct AsyncRoots AsyncRoots;

/* NULL if `image` is NULL or has no async tasks. */
AsyncRoots *async_roots_new(const Image *image);
void async_roots_free(AsyncRoots *roots);

/* If `sample` is in an async task, or in the executor's wait, which is the task "idle": fills in
 * `task`, and makes the sample stand on it, without the frames that led to the task. */
void async_roots_apply(AsyncRoots *roots, RawSample *sample, Task *task);
