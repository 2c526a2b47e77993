/* The gate: what got slower or faster between two sets of runs. docs/diff.md has its rules. */
#pragma once

#include "base/error.h"
#include "commands/diff/counts.h"
#include "commands/diff/worst.h"
#include "output/labels.h"

typedef struct {
    double total_threshold; /* percent */
    double share_threshold; /* points */
    double worst_threshold; /* percent, if `judges_worst` */
    bool judges_worst;
    bool shares_only; /* judge shares, and ignore any total */
    bool same_work;   /* the runs' counts are their totals */
    Filter *filter;   /* the total is the cost of the stacks that it keeps; NULL keeps all */
} GateRules;

#define DEFAULT_GATE_RULES ((GateRules){ .total_threshold = 5, .share_threshold = 2 })

typedef enum { TOTAL_NONE, TOTAL_LOAD, TOTAL_PASS, TOTAL_COUNT } TotalKind;

/* From the best to the worst. */
typedef enum { VERDICT_FASTER, VERDICT_SAME, VERDICT_SLOWER, VERDICT_REGRESSION } Verdict;

/* In percent. A difference beyond the margin is more than chance. */
typedef struct {
    double before;
    double after;
    double margin;
} Change;

typedef struct {
    const char *name;
    FrameId frame;
    bool inclusive; /* of what it calls; there is no such entry for a function that calls nothing */
    Change share;
    Change cost; /* of the base's total */
    Verdict verdict;
    bool moved; /* its rise is no regression, since it took the work over from other code */
} FunctionChange;

/* How many times more it takes to see a rise of three times a threshold. At most 1 is enough, and
 * INFINITY means that there is no telling. */
typedef struct {
    double samples;
    double passes;
} Shortfall;

typedef struct {
    Profile *stacks; /* of both groups, without weights */
    Labels *labels;  /* for those */
    RunGroup *before;
    RunGroup *after;
    GateRules rules;
    Counts *counts;    /* NULL unless the runs were counted, and then nothing is left to chance */
    bool unordered;    /* the samples of some run had to be taken as independent */
    bool one_firmware; /* all runs are of the same build */
    /* No sample of that side is idle, and no idle loop is known, so it may wait in any loop. */
    bool base_hides_idle, new_hides_idle;
    const BatchedRun *longest; /* the count that had most passes left out; NULL if none had any */
    TotalKind total_kind;
    Change total; /* of the base's total */
    Verdict total_verdict;
    Change doubtful;   /* the cost of COUNTER_DOUBTFUL */
    GArray *functions; /* FunctionChange: regressions first, then by the size of the change */
    double z_score;    /* of their margins */
    Shortfall shortfall;
    WorstChange worst;
} Comparison;

/* Both arrays hold at least one BatchedRun, and must outlive it. Fails if the runs are unlike. */
Comparison *comparison_new(const GPtrArray *before, const GPtrArray *after, Detail detail,
                           GateRules rules, GError **error);
void comparison_free(Comparison *comparison);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Comparison, comparison_free)

typedef enum { OUTCOME_PASS, OUTCOME_REGRESSION, OUTCOME_UNDECIDED } ComparisonOutcome;

ComparisonOutcome comparison_outcome(const Comparison *comparison);

/* Whether the total or a function fails the gate, whatever the costliest pass does. */
bool comparison_mean_regressed(const Comparison *comparison);

/* Why a comparison is undecided. */
typedef enum {
    UNDECIDED_NONE,
    UNDECIDED_NO_SAMPLES,
    UNDECIDED_FILTERED_OUT,
    UNDECIDED_TRUNCATED, /* too much for the filter to tell what is its own */
    UNDECIDED_NO_TOTAL,
    UNDECIDED_PHASES, /* the CPU load differs, but the firmware does not */
    UNDECIDED_SHORTFALL,
    UNDECIDED_WORST
} UndecidedReason;

UndecidedReason comparison_undecided_reason(const Comparison *comparison);

/* The cost of a pass, the CPU load in percent or the count of a run, as `total_kind` says. */
double comparison_total(const Comparison *comparison, const RunGroup *group);

/* For counted runs. */
CallChange comparison_call_change(const Comparison *comparison, const FunctionChange *function);

/* A new array of what each stack costs in `group`, in percent of the base's total. */
double *comparison_stack_costs(const Comparison *comparison, const RunGroup *group);

/* How far chance may have moved the sum of these stacks' costs, by the rule for a function's. */
double comparison_margin(const Comparison *comparison, const StackId *stacks, size_t count);
