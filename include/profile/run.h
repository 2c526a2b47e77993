/* What is known about a run besides its stacks: its settings and its summary. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "profile/pass_costs.h"

typedef enum {
    MODE_UNKNOWN, /* a folded file, or a merge of unlike runs */
    MODE_HALT,
    MODE_PC,
    MODE_STUB,
    MODE_TRACE, /* weights are cycles */
    MODE_COUNT  /* weights are instructions; in the other modes they are samples */
} RunMode;

/* What samples are spaced in, and what a pass costs. */
typedef enum { UNIT_UNKNOWN, UNIT_CYCLES, UNIT_INSTRUCTIONS } RunUnit;

/* The strings come from g_malloc(), belong to the run and may be NULL. A member is stored in
 * recordings and shown by --stats if it has a row in run.c. */
typedef struct {
    /* Settings, filled in before the first sample. */
    RunMode mode;
    RunUnit unit;
    double rate;        /* asked for, in Hz; 0 for as fast as possible */
    bool sleep_visible; /* a sleeping core gives [sleep] samples */
    bool wall;          /* each sample also has the tasks that were not running */
    char *target;
    char *elf;    /* the firmware's path */
    char *elf_id; /* its build id or a digest of its code, in hex */
    char *unwind;
    char *interrupts;
    char *cores;         /* their numbers, as in "0,1" */
    char *counter;       /* of a trace: the option's value, or "auto" */
    char *task_variable; /* of a trace: "given" or "auto", since an address moves between builds */
    char *from;          /* the functions at which a pass begins and ends */
    char *until;
    bool passes_are_calls; /* they end when `from` returns, and `until` is NULL */

    /* Kept up to date by profile_add_sample() and profile_add_pass(). */
    uint64_t samples;
    uint64_t truncated;
    uint64_t idle_samples;
    uint64_t costed_passes;
    uint64_t pass_cost_sum;
    /* Sampled ones too; in a count, without their idle instructions. A reference, or NULL. */
    PassCosts *pass_costs;

    /* The rest of the summary, filled in at the end. */
    uint64_t passes;       /* completed, whether or not their cost is known */
    bool all_passes_timed; /* so the costliest one is among `pass_costs` */
    bool all_calls_timed;  /* profile_costliest_calls() is of the whole run */
    uint64_t failed;
    uint64_t link_errors; /* stored as "faults" */
    uint64_t resets;
    uint64_t crashes; /* runs in which the firmware crashed, hung or made a failing exit */
    double seconds;
    double halted_seconds;
    bool halts_timed;   /* by the probe; otherwise `halted_seconds` is an estimate */
    bool never_slept;   /* a simulator knows */
    bool idle_named;    /* --idle named a function of the firmware */
    bool start_to_exit; /* sampled from reset until the firmware exited, so no phase was missed */
} Run;

void run_clear(Run *run);

const char *run_mode_name(RunMode mode);
const char *run_unit_name(RunUnit unit);

/* "samples", "cycles" or "instructions". */
const char *run_weight_name(const Run *run);

/* Whether the samples cover the idle time too. */
bool run_covers_idle(const Run *run);

/* The mean length of a pass in the run's unit; 0 if none is known. */
double run_pass_length(const Run *run);

/* The same, less the idle share if the unit is instructions: an idle loop then costs as little as
 * sleep, which executes none. */
double run_pass_cost(const Run *run);

/* The highest cost that was measured; NAN if none was. */
double run_max_pass(const Run *run);

/* What the costliest of all passes cost, at least and at most. */
typedef struct {
    double low;
    double high; /* INFINITY unless all were timed */
} CostBounds;

CostBounds run_worst_pass(const Run *run);

/* A new object with a key for each member, and the percentiles of `pass_costs`. */
json_t *run_to_json(const Run *run);

/* The same, for the settings alone. */
json_t *run_settings_to_json(const Run *run);

/* Sets the members for which `object` has a key. */
void run_update(Run *run, const json_t *object);

/* Makes `run` equal to `source`, with which it then shares `pass_costs`. */
void run_copy(Run *run, const Run *source);

/* Takes over `part`'s settings if it is the `first`, and else keeps those that they share. */
void run_merge_settings(Run *run, const Run *part, bool first);

void run_merge_pass_costs(Run *run, const Run *part);

/* Adds the part of the summary that is filled in at the end. */
void run_merge_summary(Run *run, const Run *part, bool first);
