/* Whether runs were recorded so alike that a difference between them is the firmware's. Each
 * array holds at least one BatchedRun. */
#pragma once

#include "base/error.h"
#include "commands/diff/batched_run.h"

/* Fails if two of the runs differ in a setting that changes their stacks or their costs. */
bool comparable_check(const GPtrArray *runs, GError **error);

/* Fails if two of the runs were sampled at different rates, so that their counts are no totals. */
bool comparable_check_rates(const GPtrArray *runs, GError **error);

/* True if every run has its handlers on top of the code that they interrupted. */
bool comparable_all_nested(const GPtrArray *runs);
