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
    GArray *stack_weights[MAX_BATCHES]; /* by StackId */
    bool has_long_phases;
} CountedRun;

struct RunGroup {
    Run run;
    GArray *stack_weights; /* by StackId */
    size_t member_count;
    CountedRun members[];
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

/* `seen` holds, for each frame, the `visit` in which it was last counted. */
static void count_stack(GArray *counts, const ProfileStack *stack, double weight, size_t *seen,
                        size_t visit)
{
    add_at(counts, COUNTER_ALL, weight);
    if (stack->idle)
        return;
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
    double min = 1, most = 0;
    for (size_t i = 0; i < counted->batch_count; i++) {
        const GArray *batch = counted->batches[i];
        double share = value_at(batch, counter) / value_at(batch, COUNTER_ALL);
        min = fmin(min, share);
        most = fmax(most, share);
    }
    return most - min;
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

static CountedRun count_member(RunGroup *side, const BatchedRun *batched, Profile *stacks,
                               Detail detail)
{
    const Profile *profile = batched_run_profile(batched);
    g_autofree StackId *ids = view_map_stacks(stacks, profile, detail);
    CountedRun counted = { batched, .batch_count = batched_run_batch_count(batched) };
    for (size_t batch = 0; batch < counted.batch_count; batch++) {
        counted.batches[batch] = g_array_new(FALSE, TRUE, sizeof(double));
        counted.stack_weights[batch] = g_array_new(FALSE, TRUE, sizeof(double));
        g_autofree double *weights = batched_run_batch_weights(batched, batch);
        g_autofree size_t *seen = g_new0(size_t, profile_frame_count(stacks));
        for (StackId id = 0; id < profile_stack_count(profile); id++) {
            count_stack(counted.batches[batch], profile_stack(stacks, ids[id]), weights[id], seen,
                        id + 1);
            add_at(counted.stack_weights[batch], ids[id], weights[id]);
            add_at(side->stack_weights, ids[id], weights[id]);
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
    run->costed_passes += part->costed_passes;
    run->pass_cost_sum += part->pass_cost_sum;
}

RunGroup *run_group_new(const GPtrArray *members, Profile *stacks, Detail detail)
{
    RunGroup *side = g_malloc0(sizeof *side + members->len * sizeof *side->members);
    side->stack_weights = g_array_new(FALSE, TRUE, sizeof(double));
    side->member_count = members->len;
    for (guint i = 0; i < members->len; i++) {
        const BatchedRun *batched = g_ptr_array_index(members, i);
        side->members[i] = count_member(side, batched, stacks, detail);
        merge_run(&side->run, profile_run(batched_run_profile(batched)), i == 0);
    }
    return side;
}

void run_group_free(RunGroup *side)
{
    for (size_t i = 0; i < side->member_count; i++)
        for (size_t batch = 0; batch < side->members[i].batch_count; batch++) {
            g_array_unref(side->members[i].batches[batch]);
            g_array_unref(side->members[i].stack_weights[batch]);
        }
    g_array_unref(side->stack_weights);
    run_clear(&side->run);
    g_free(side);
}

const Run *run_group_run(const RunGroup *side)
{
    return &side->run;
}

void run_group_set_group(RunGroup *side, const bool *group)
{
    for (size_t i = 0; i < side->member_count; i++) {
        CountedRun *counted = &side->members[i];
        for (size_t batch = 0; batch < counted->batch_count; batch++) {
            const GArray *weights = counted->stack_weights[batch];
            double sum = 0;
            for (StackId id = 0; id < weights->len; id++)
                sum += group[id] ? value_at(weights, id) : 0;
            GArray *counts = counted->batches[batch];
            g_array_set_size(counts, MAX(counts->len, COUNTER_GROUP + 1));
            g_array_index(counts, double, COUNTER_GROUP) = sum;
        }
    }
}

static double member_count(const CountedRun *counted, Counter counter)
{
    double count = 0;
    for (size_t batch = 0; batch < counted->batch_count; batch++)
        count += value_at(counted->batches[batch], counter);
    return count;
}

double run_group_count(const RunGroup *side, Counter counter)
{
    double count = 0;
    for (size_t i = 0; i < side->member_count; i++)
        count += member_count(&side->members[i], counter);
    return count;
}

double run_group_stack_weight(const RunGroup *side, StackId stack)
{
    return value_at(side->stack_weights, stack);
}

double run_group_independent_samples(const RunGroup *side)
{
    double samples = 0;
    for (size_t i = 0; i < side->member_count; i++)
        samples += batched_run_independent_samples(side->members[i].batched);
    return samples;
}

/* After Agresti and Coull, so that a share of none or all is not taken for certain. */
static double variance_of_share(double share, double samples)
{
    double tempered = (share * samples + 2) / (samples + 4);
    return tempered * (1 - tempered) / samples;
}

/* The run has samples of `whole`. */
static Estimate member_share(const CountedRun *counted, Counter part, Counter whole, Spread spread)
{
    double share = member_count(counted, part) / member_count(counted, whole);
    double samples = batched_run_independent_samples(counted->batched) *
                     member_count(counted, whole) / member_count(counted, COUNTER_ALL);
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
        estimate.doubt = estimate.variance * estimate.variance / (PHASES_MET - 1);
    }
    return estimate_widen(estimate, batches, counted->batch_count, spread);
}

Estimate run_group_share(const RunGroup *side, Counter part, Counter whole, Spread spread)
{
    double all_runs = run_group_count(side, whole);
    g_autofree Ratio *runs = g_new(Ratio, side->member_count);
    /* With no sample, the share could be anything. */
    Estimate pooled = { .variance = all_runs > 0 ? 0 : 1 };
    for (size_t i = 0; i < side->member_count; i++) {
        const CountedRun *counted = &side->members[i];
        runs[i] = (Ratio){ member_count(counted, part), member_count(counted, whole) };
        if (runs[i].whole > 0)
            pooled = estimate_sum(pooled, estimate_scale(member_share(counted, part, whole, spread),
                                                         runs[i].whole / all_runs));
    }
    return estimate_widen(pooled, runs, side->member_count, spread);
}

Estimate run_group_run_weight(const RunGroup *side, Spread spread)
{
    g_autofree Ratio *runs = g_new(Ratio, side->member_count);
    Estimate sum = { 0 };
    for (size_t i = 0; i < side->member_count; i++) {
        double weight = member_count(&side->members[i], COUNTER_ALL);
        runs[i] = (Ratio){ weight, 1 };
        /* Samples come at random moments, so their number is Poisson's at worst. */
        sum.value += weight;
        sum.variance +=
            weight * weight / fmax(batched_run_independent_samples(side->members[i].batched), 1);
    }
    Estimate mean = estimate_scale(sum, 1 / (double)side->member_count);
    return estimate_widen(mean, runs, side->member_count, spread);
}

Estimate run_group_pass_cost(const RunGroup *side, bool repeatable, Spread spread)
{
    g_autofree Ratio *runs = g_new(Ratio, side->member_count);
    Estimate pooled = { 0 };
    for (size_t i = 0; i < side->member_count; i++) {
        const BatchedRun *batched = side->members[i].batched;
        Estimate cost = batched_run_pass_cost(batched, spread);
        if (repeatable)
            cost = (Estimate){ .value = cost.value };
        double passes = (double)profile_run(batched_run_profile(batched))->costed_passes;
        runs[i] = (Ratio){ cost.value * passes, passes };
        pooled =
            estimate_sum(pooled, estimate_scale(cost, passes / (double)side->run.costed_passes));
    }
    return estimate_widen(pooled, runs, side->member_count, spread);
}
