/* One run as a comparison needs it: its samples in order, cut into a few long batches whose spread
 * shows how much the firmware's phases matter. */
#pragma once

#include "commands/diff/estimate.h"
#include "profile/profile.h"

enum { MAX_BATCHES = 8 };

typedef struct BatchedRun BatchedRun;

BatchedRun *batched_run_new(const char *name);
void batched_run_free(BatchedRun *batched);

const char *batched_run_name(const BatchedRun *batched);

/* Borrows the profile, for the caller to fill. */
Profile *batched_run_profile(const BatchedRun *batched);

/* Of arrays of BatchedRuns: how many timed passes they all have, and the highest cost among the
 * first `passes` of each. */
uint64_t batched_runs_common_passes(const GPtrArray *before, const GPtrArray *after);
double batched_runs_max_cost(const GPtrArray *runs, uint64_t passes);

/* Once it is filled: if it is a count, drops all that follows so many passes. */
void batched_run_keep_first_passes(BatchedRun *batched, uint64_t count);
uint64_t batched_run_passes_left_out(const BatchedRun *batched);

/* True if both are one run of an emulator, as from the same --seed. */
bool batched_run_repeats(const BatchedRun *a, const BatchedRun *b);

/* How many independent samples the run is worth at best. A burst counts as one. */
double batched_run_independent_samples(const BatchedRun *batched);

/* From 1 to MAX_BATCHES. It is 1 if the order is unknown, or phases cannot have been missed. */
size_t batched_run_batch_count(const BatchedRun *batched);

/* A new array of the weight that each stack has in a batch. */
double *batched_run_batch_weights(const BatchedRun *batched, size_t batch);

/* The mean cost of a pass. */
Estimate batched_run_pass_cost(const BatchedRun *batched, Spread spread);
