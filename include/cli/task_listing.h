/* For `backtrace --tasks` and a timeout: every task's state and stack, and any deadlock. */
#pragma once

#include "cli/stack_listing.h"

typedef struct TaskListing TaskListing;

/* NULL if there is no `rtos` and `image` has no async tasks. The arguments must outlive it. */
TaskListing *task_listing_new(const Image *image, const Rtos *rtos, const Unwinder *unwinder);
void task_listing_free(TaskListing *listing);

/* Reads what it can while the core still runs. The result, for the BacktraceOptions of that core,
 * reads the tasks during the halt and adds that memory to the dump. */
bool task_listing_prepare(TaskListing *listing, Target *target, unsigned core, BacktraceHook *hook,
                          GError **error);

/* After the backtraces. `target` is any core's. */
bool task_listing_add_to(const TaskListing *listing, Target *target, StackListing *output,
                         GError **error);

/* After the backtraces: whether tasks wait for each other with no timeout. */
bool task_listing_has_deadlock(const TaskListing *listing);
