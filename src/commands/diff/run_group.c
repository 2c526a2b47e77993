#include "commands/diff/run_group.h"

#include <math.h>

/* A run has long phases if a share differs by this much between two of its batches. It is then
 * taken to have met only a few of them. */
static const double PHASE_SWING = 0.5;
static const double MIN_TO_SHOW_SWING = 50; /* independent samples in a batch */
static const double PHASES_MET = 4;

/* The arrays here hold doubles, and count as 0 beyond their end. */
typedef struct {
    const BatchedRun *batched;
    size_t batch_count;
    GArray *batches[MAX_BATCHES];       /* by Counter */
    GArray *stack_weights[MAX_BATCHES]; /* by StackId, without what is idle */
    bool has_long_phases;
} CountedRun;

struct RunGroup {
    Run run;
    GArray *stack_weights; /* by StackId */
    GArray *busy_weights;  /* likewise, without what is idle */
    size_t run_count;
    CountedRun runs[];
};

static double value_at(const GArray *values, size_t index)
{
    return index < values->len ? g_array_index(values, double, index) : 0;
}

static void add_at(GArray *values, size_t index, double weight)
{
    if (index >= values->len)
        g_array_set_size(values, index + 1);
    g_array_index(values, double, index) += weight;
}

/* What becomes of a run's stack. Hiding a frame does not change whether it is idle. */
typedef struct {
    FilteredStack filtered;
    bool is_idle;
} Outcome;

static void count_outcome(GArray *counts, Outcome outcome, double weight)
{
    add_at(counts, COUNTER_ALL, weight);
    if (outcome.is_idle)
        add_at(counts, COUNTER_IDLE, weight);
    else if (outcome.filtered.is_doubtful)
        add_at(counts, COUNTER_DOUBTFUL, weight);
    if (outcome.filtered.fate != FATE_IGNORED)
        add_at(counts, COUNTER_UNIGNORED, weight);
    if (outcome.filtered.fate == FATE_KEPT)
        add_at(counts, COUNTER_KEPT, weight);
}

/* `seen` holds, for each frame, the `visit` in which it was last counted. */
static void count_busy(GArray *counts, const ProfileStack *stack, double weight, size_t *seen,
                       size_t visit)
{
    add_at(counts, COUNTER_BUSY, weight);
    add_at(counts, counter_of_frame(stack->frames[stack->depth - 1], false), weight);
    for (size_t i = 0; i < stack->depth; i++) {
        if (seen[stack->frames[i]] != visit)
            add_at(counts, counter_of_frame(stack->frames[i], true), weight);
        seen[stack->frames[i]] = visit;
    }
}

static double swing_of(const CountedRun *counted, Counter counter)
{
    double min = 1, max = 0;
    for (size_t i = 0; i < counted->batch_count; i++) {
        const GArray *batch = counted->batches[i];
        double share = value_at(batch, counter) / value_at(batch, COUNTER_ALL);
        min = fmin(min, share);
        max = fmax(max, share);
    }
    return max - min;
}

static bool find_long_phases(const CountedRun *counted)
{
    size_t batches = counted->batch_count;
    if (batched_run_independent_samples(counted->batched) < MIN_TO_SHOW_SWING * (double)batches)
        return false;
    for (size_t i = 0; i < batches; i++)
        for (Counter counter = 0; counter < counted->batches[i]->len; counter++)
            if (swing_of(counted, counter) > PHASE_SWING)
                return true;
    return false;
}

/* A new array by the ids of `profile`. */
static Outcome *follow_path(const Profile *profile, const StackPath *path)
{
    g_autofree StackId *first =
        view_map_stacks(path->unfiltered, profile, detail_for_filter(path->detail));
    g_autoptr(Profile) kept = profile_new();
    g_autoptr(FilterMap) map = filter_map_new(path->filter, path->unfiltered, kept);
    size_t count = profile_stack_count(profile);
    Outcome *outcomes = g_new(Outcome, count);
    for (StackId id = 0; id < count; id++)
        outcomes[id] = (Outcome){ filter_map_stack(map, first[id]),
                                  profile_stack(path->unfiltered, first[id])->idle };
    Detail detail = path->detail;
    detail.rename = NULL;
    g_autofree StackId *last = view_map_stacks(path->stacks, kept, detail);
    for (StackId id = 0; id < count; id++)
        if (outcomes[id].filtered.fate == FATE_KEPT)
            outcomes[id].filtered.stack = last[outcomes[id].filtered.stack];
    return outcomes;
}

static CountedRun count_run(RunGroup *group, const BatchedRun *batched, const StackPath *path)
{
    const Profile *profile = batched_run_profile(batched);
    g_autofree Outcome *outcomes = follow_path(profile, path);
    CountedRun counted = { batched, .batch_count = batched_run_batch_count(batched) };
    for (size_t batch = 0; batch < counted.batch_count; batch++) {
        GArray *counts = counted.batches[batch] = g_array_new(FALSE, TRUE, sizeof(double));
        counted.stack_weights[batch] = g_array_new(FALSE, TRUE, sizeof(double));
        g_autofree double *weights = batched_run_batch_weights(batched, batch);
        g_autofree size_t *seen = g_new0(size_t, profile_frame_count(path->stacks));
        for (StackId id = 0; id < profile_stack_count(profile); id++) {
            count_outcome(counts, outcomes[id], weights[id]);
            if (outcomes[id].filtered.fate != FATE_KEPT)
                continue;
            StackId stack = outcomes[id].filtered.stack;
            add_at(group->stack_weights, stack, weights[id]);
            if (outcomes[id].is_idle)
                continue;
            count_busy(counts, profile_stack(path->stacks, stack), weights[id], seen, id + 1);
            add_at(counted.stack_weights[batch], stack, weights[id]);
            add_at(group->busy_weights, stack, weights[id]);
        }
    }
    counted.has_long_phases = find_long_phases(&counted);
    return counted;
}

static void merge_run(Run *run, const Run *part, bool first)
{
    run_merge_settings(run, part, first);
    run_merge_summary(run, part, first);
    run->samples += part->samples;
    run->truncated += part->truncated;
    run_merge_pass_costs(run, part);
}

RunGroup *run_group_new(const GPtrArray *runs, const StackPath *path)
{
    RunGroup *group = g_malloc0(sizeof *group + runs->len * sizeof *group->runs);
    group->stack_weights = g_array_new(FALSE, TRUE, sizeof(double));
    group->busy_weights = g_array_new(FALSE, TRUE, sizeof(double));
    group->run_count = runs->len;
    for (guint i = 0; i < runs->len; i++) {
        const BatchedRun *batched = g_ptr_array_index(runs, i);
        group->runs[i] = count_run(group, batched, path);
        merge_run(&group->run, profile_run(batched_run_profile(batched)), i == 0);
    }
    /* A function that is idle in one run of a comparison is so in all, or in none. */
    group->run.idle_samples = (uint64_t)llround(run_group_count(group, COUNTER_IDLE));
    return group;
}

void run_group_free(RunGroup *group)
{
    for (size_t i = 0; i < group->run_count; i++)
        for (size_t batch = 0; batch < group->runs[i].batch_count; batch++) {
            g_array_unref(group->runs[i].batches[batch]);
            g_array_unref(group->runs[i].stack_weights[batch]);
        }
    g_array_unref(group->stack_weights);
    g_array_unref(group->busy_weights);
    run_clear(&group->run);
    g_free(group);
}

const Run *run_group_run(const RunGroup *group)
{
    return &group->run;
}

void run_group_select(RunGroup *group, const StackId *stacks, size_t count)
{
    for (size_t i = 0; i < group->run_count; i++) {
        CountedRun *counted = &group->runs[i];
        for (size_t batch = 0; batch < counted->batch_count; batch++) {
            const GArray *weights = counted->stack_weights[batch];
            double sum = 0;
            for (size_t k = 0; k < count; k++)
                sum += value_at(weights, stacks[k]);
            GArray *counts = counted->batches[batch];
            g_array_set_size(counts, MAX(counts->len, COUNTER_SELECTED + 1));
            g_array_index(counts, double, COUNTER_SELECTED) = sum;
        }
    }
}

static double count_in_run(const CountedRun *counted, Counter counter)
{
    double count = 0;
    for (size_t batch = 0; batch < counted->batch_count; batch++)
        count += value_at(counted->batches[batch], counter);
    return count;
}

double run_group_count(const RunGroup *group, Counter counter)
{
    double count = 0;
    for (size_t i = 0; i < group->run_count; i++)
        count += count_in_run(&group->runs[i], counter);
    return count;
}

double run_group_stack_weight(const RunGroup *group, StackId stack)
{
    return value_at(group->stack_weights, stack);
}

double run_group_busy_weight(const RunGroup *group, StackId stack)
{
    return value_at(group->busy_weights, stack);
}

double run_group_independent_samples(const RunGroup *group)
{
    double samples = 0;
    for (size_t i = 0; i < group->run_count; i++)
        samples += batched_run_independent_samples(group->runs[i].batched);
    return samples;
}

/* After Agresti and Coull, so that a share of none or all is not taken for certain. */
static double variance_of_share(double share, double samples)
{
    double adjusted = (share * samples + 2) / (samples + 4);
    return adjusted * (1 - adjusted) / samples;
}

/* The run has samples of `whole`. */
static Estimate share_in_run(const CountedRun *counted, Counter part, Counter whole, Spread spread)
{
    double share = count_in_run(counted, part) / count_in_run(counted, whole);
    double samples = batched_run_independent_samples(counted->batched) *
                     count_in_run(counted, whole) / count_in_run(counted, COUNTER_ALL);
    Estimate estimate = { share, .variance = variance_of_share(share, samples) };

    Ratio batches[MAX_BATCHES];
    bool comes_and_goes = false;
    for (size_t i = 0; i < counted->batch_count; i++) {
        batches[i] =
            (Ratio){ value_at(counted->batches[i], part), value_at(counted->batches[i], whole) };
        comes_and_goes |= batches[i].part == 0;
    }
    /* It may belong to a phase that this run happened to miss, which no spread can show. */
    if (counted->has_long_phases && comes_and_goes) {
        estimate.variance = variance_of_share(share, PHASES_MET);
        estimate.satterthwaite_sum = estimate.variance * estimate.variance / (PHASES_MET - 1);
    }
    return estimate_widen(estimate, batches, counted->batch_count, spread);
}

Estimate run_group_share(const RunGroup *group, Counter part, Counter whole, Spread spread)
{
    double all_runs = run_group_count(group, whole);
    g_autofree Ratio *per_run = g_new(Ratio, group->run_count);
    /* With no sample, the share could be anything. */
    Estimate pooled = { .variance = all_runs > 0 ? 0 : 1 };
    for (size_t i = 0; i < group->run_count; i++) {
        const CountedRun *counted = &group->runs[i];
        per_run[i] = (Ratio){ count_in_run(counted, part), count_in_run(counted, whole) };
        if (per_run[i].whole > 0)
            pooled = estimate_sum(pooled, estimate_scale(share_in_run(counted, part, whole, spread),
                                                         per_run[i].whole / all_runs));
    }
    return estimate_widen(pooled, per_run, group->run_count, spread);
}

Estimate run_group_run_weight(const RunGroup *group, Spread spread)
{
    g_autofree Ratio *per_run = g_new(Ratio, group->run_count);
    Estimate sum = { 0 };
    for (size_t i = 0; i < group->run_count; i++) {
        double weight = count_in_run(&group->runs[i], COUNTER_ALL);
        per_run[i] = (Ratio){ weight, 1 };
        /* Samples come at random moments, so their number is Poisson's at worst. */
        sum.value += weight;
        sum.variance +=
            weight * weight / fmax(batched_run_independent_samples(group->runs[i].batched), 1);
    }
    Estimate mean = estimate_scale(sum, 1 / (double)group->run_count);
    return estimate_widen(mean, per_run, group->run_count, spread);
}

Estimate run_group_pass_cost(const RunGroup *group, bool repeatable, Spread spread)
{
    g_autofree Ratio *per_run = g_new(Ratio, group->run_count);
    Estimate pooled = { 0 };
    for (size_t i = 0; i < group->run_count; i++) {
        const BatchedRun *batched = group->runs[i].batched;
        Estimate cost = batched_run_pass_cost(batched, spread);
        if (repeatable)
            cost = (Estimate){ .value = cost.value };
        double passes = (double)profile_run(batched_run_profile(batched))->costed_passes;
        per_run[i] = (Ratio){ cost.value * passes, passes };
        pooled =
            estimate_sum(pooled, estimate_scale(cost, passes / (double)group->run.costed_passes));
    }
    return estimate_widen(pooled, per_run, group->run_count, spread);
}
