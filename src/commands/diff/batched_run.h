/* One run as a comparison needs it: its samples in order, cut into a few long batches whose spread
 * shows how much the firmware's phases matter. */
#pragma once

#include "commands/diff/estimate.h"
#include "profile/profile.h"

enum { MOST_BATCHES = 8 };

typedef struct Trial Trial;

Trial *trial_new(const char *name);
void trial_free(Trial *trial);

const char *trial_name(const Trial *trial);

/* Lends the profile, for the caller to fill. */
Profile *trial_profile(const Trial *trial);

/* True if both are one run of an emulator, as from the same --seed. */
bool trial_repeats(const Trial *a, const Trial *b);

/* How many independent samples the run is worth at best. A burst counts as one. */
double trial_independent_samples(const Trial *trial);

/* From 1 to MOST_BATCHES. It is 1 if the order is unknown, or phases cannot have been missed. */
size_t trial_batch_count(const Trial *trial);

/* A new array of the weight that each stack has in a batch. */
double *trial_batch_weights(const Trial *trial, size_t batch);

/* The mean cost of a pass. */
Estimate trial_pass_cost(const Trial *trial, Spread spread);
