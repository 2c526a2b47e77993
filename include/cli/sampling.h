/* What `sample` and `top` share: the options that say how to sample, and a run by them. */
#pragma once

#include "cli/profile_outputs.h"
#include "session/cores.h"

typedef struct Sampling Sampling;

/* Adds the options, a session's among them. With no limit given, a run lasts `default_duration`. */
Sampling *sampling_new(Options *options, double default_duration);
void sampling_free(Sampling *sampling);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sampling, sampling_free)

/* Adds --limit. Its verdict is part of sampling_report()'s. */
void sampling_offer_limits(Sampling *sampling, Options *options);

/* After parsing: checks the options, opens `outputs`, attaches, and fills in the settings of the
 * run of `profile`. If this fails, no run has begun, and the target is as it was found. */
bool sampling_begin(Sampling *sampling, Profile *profile, ProfileOutputs *outputs, GError **error);

/* Samples, calling `poller` as a Loop does, and then leaves the target as it was found. The profile
 * is worth writing even after a failure. */
bool sampling_run(Sampling *sampling, Poller poller, GError **error);

/* After the run: writes the outputs, and then its summary and warnings on stderr. Adds to an
 * `error` that is set already. */
bool sampling_report(const Sampling *sampling, GError **error);
