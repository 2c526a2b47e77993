/* What counted runs add to a comparison: amounts that are exact, and how often each function was
 * called. */
#pragma once

#include "commands/diff/run_group.h"
#include "profile/call_costs.h"

/* The base runs or the new ones. */
typedef struct {
    double units;      /* that the amounts are divided by: passes, runs, or calls of `yardstick` */
    bool is_saturated; /* ran out of time and never idled, so its total says nothing of speed */
    GPtrArray *views;
    CallCosts *costs;
    CallCosts *unfiltered_costs;
    GHashTable *hosts; /* a name to the functions that hold its code, each to that code's cost */
} CountedSide;

typedef struct {
    CountedSide before, after;
    const char *yardstick; /* if both sides are saturated, a function that shows the work done */
    double resolution; /* then the share that its last call, which is cut short, has; otherwise 0 */
} Counts;

/* NULL unless all the runs, which are BatchedRuns, were counted. */
Counts *counts_new(const GPtrArray *before, const GPtrArray *after, const StackPath *path);
void counts_free(Counts *counts);

/* The function in which the code of `name` rose most: itself, unless it is inlined. */
const char *counts_worst_host(const Counts *counts, const char *name);

typedef struct {
    double before, after;
} Amounts;

/* A function's cost for each unit is its calls times its cost per call, which is NAN without a
 * call. Inlined code has the calls of its hosts. */
typedef struct {
    Amounts cost, calls, per_call;
    const char
        *cause; /* such as "called more often"; NULL if the cost is the same, or has no calls */
} CallChange;

CallChange counts_change(const Counts *counts, const char *name, Amounts instructions);
