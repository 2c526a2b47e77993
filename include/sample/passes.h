/* Passes: the intervals from the entry of one function to its return, or to the entry of another.
 * Only they are sampled, and what each costs goes into the profile. */
#pragma once

#include "profile/profile.h"
#include "session/cores.h"
#include "session/entry_breakpoint.h"

typedef struct {
    Entries from;
    Entries until;
    bool are_calls;         /* a pass ends when `from` returns, and `until` is empty */
    bool is_partly_inlined; /* so some of its calls cannot be seen */
    const Image *image;
    bool has_kernel;
    uint64_t limit;    /* or UINT64_MAX */
    bool limits_halts; /* passes may be left out, to keep within MAX_HALTED_SHARE */
    bool times_all;    /* a loop never runs free */
    bool samples_all;  /* and no pass is kept free of samples for the sake of its cost */
    double duration;   /* of the run, or INFINITY */
} PassOptions;

typedef struct {
    uint64_t begun;
    bool has_counter;
    bool firmware_sets_counter; /* the firmware sets it, so it cannot time a pass */
    bool cost_is_of_sampled;    /* no pass was left unsampled, so halts may have changed the cost */
    bool some_left_out;         /* to limit the halts */
    bool ran_free;              /* a loop did, so that a pass may stand for many turns */
    bool too_short;             /* for a probe to land samples evenly in them */
} PassFindings;

typedef struct Passes Passes;

/* All three must outlive the result. `cores` has exactly one. */
Passes *passes_new(const PassOptions *options, const Cores *cores, Profile *profile);
void passes_free(Passes *passes);

/* Sets the first breakpoint and starts the counter. Both outlast a reset. */
bool passes_start(Passes *passes, GError **error);

/* As cores_run_towards(), but also returns early when a pass begins or ends. */
bool passes_run_towards(Passes *passes, double time, bool *arrived, GError **error);

/* Since when the core has been running in a pass that is to be sampled; INFINITY outside one. */
double passes_open_since(const Passes *passes);

/* Borrows the addresses at which the core now halts by itself. */
const Entries *passes_stops(const Passes *passes);

/* Brings the core's Activity up to date, given the `samples` so far. Where the run `needs_samples`
 * to end, passes that are too short to get any are no progress. */
void passes_note_activity(Passes *passes, uint64_t samples, bool needs_samples);

/* Whether the pass that is being sampled has already taken far longer than any before it. */
bool passes_are_overdue(const Passes *passes);

bool passes_are_done(const Passes *passes);

/* Leaves the target as it was before passes_start(), even if that failed. */
bool passes_finish(Passes *passes, GError **error);

PassFindings passes_findings(const Passes *passes);
