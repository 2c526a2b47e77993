#include "commands/diff/comparison.h"

#include <math.h>
#include <string.h>

#include "commands/diff/comparable.h"
#include "commands/diff/renames.h"
#include "profile/tally.h"

/* The chance of a false alarm, once for the total and once for all functions together. */
static const double FALSE_ALARM = 0.005;

/* A rise of this many thresholds must be seen nine times in ten, which is this z-score. */
static const double DETECTABLE_RISE = 3;
static const double POWER_Z_SCORE = 1.28;

static bool has_idle(const RunGroup *group)
{
    return run_group_count(group, COUNTER_IDLE) > 0;
}

static bool is_filtered(const RunGroup *group)
{
    return run_group_count(group, COUNTER_KEPT) < run_group_count(group, COUNTER_ALL);
}

/* A function that any run calls idle is so in all. */
static void share_idle_functions(Profile *stacks, const GPtrArray *runs)
{
    for (guint i = 0; i < runs->len; i++) {
        const Profile *profile = batched_run_profile(g_ptr_array_index(runs, i));
        for (FrameId id = 0; id < profile_frame_count(profile); id++)
            if (profile_frame(profile, id)->idle)
                profile_add_idle_function(stacks, profile_frame(profile, id)->name);
    }
}

static bool hides_idle(const RunGroup *group, const GPtrArray *runs)
{
    bool knows_idle = has_idle(group);
    for (guint i = 0; i < runs->len; i++)
        knows_idle |= profile_knows_idle(batched_run_profile(g_ptr_array_index(runs, i)));
    return !knows_idle;
}

static bool counts_instructions(const Comparison *comparison)
{
    return run_group_run(comparison->before)->unit == UNIT_INSTRUCTIONS;
}

static void inspect_runs(Comparison *comparison, const GPtrArray *runs)
{
    bool all_costed = true, all_cover_idle = true;
    const char *elf_id = profile_run(batched_run_profile(g_ptr_array_index(runs, 0)))->elf_id;
    comparison->one_firmware = elf_id != NULL;
    for (guint i = 0; i < runs->len; i++) {
        const Run *run = profile_run(batched_run_profile(g_ptr_array_index(runs, i)));
        all_costed &= run_pass_length(run) > 0;
        all_cover_idle &= run_covers_idle(run) || run->mode == MODE_UNKNOWN;
        if (batched_run_passes_left_out(runs->pdata[i]) >
            (comparison->longest ? batched_run_passes_left_out(comparison->longest) : 0))
            comparison->longest = runs->pdata[i];
        comparison->unordered |= run->mode == MODE_UNKNOWN;
        comparison->one_firmware &= g_strcmp0(run->elf_id, elf_id) == 0;
    }
    /* Time that the base spent waiting in a loop would pass for work that the change has saved. */
    bool is_unfair = comparison->base_hides_idle && has_idle(comparison->after);
    bool has_pass = all_costed && !(is_unfair && counts_instructions(comparison));
    bool has_load = all_cover_idle && !is_unfair &&
                    (has_idle(comparison->before) || has_idle(comparison->after));
    comparison->total_kind = comparison->rules.shares_only ? TOTAL_NONE
                             : comparison->counts          ? (all_costed ? TOTAL_PASS : TOTAL_COUNT)
                             : comparison->rules.same_work ? TOTAL_COUNT
                             : has_pass                    ? TOTAL_PASS
                             : has_load                    ? TOTAL_LOAD
                                                           : TOTAL_NONE;
}

/* Then a share is of the samples that are not idle. */
static bool total_is_busy_time(const Comparison *comparison)
{
    if (comparison->total_kind == TOTAL_PASS)
        return counts_instructions(comparison) &&
               (has_idle(comparison->before) || has_idle(comparison->after));
    return comparison->total_kind != TOTAL_NONE;
}

/* The samples that the total stands for. */
static Counter total_counter(const Comparison *comparison)
{
    return total_is_busy_time(comparison) ? COUNTER_BUSY : COUNTER_KEPT;
}

/* Then it is only as certain as their share. */
static bool total_is_part_of_samples(const Comparison *comparison)
{
    return total_is_busy_time(comparison) ||
           (comparison->total_kind != TOTAL_NONE &&
            (is_filtered(comparison->before) || is_filtered(comparison->after)));
}

/* What a share is of. With no total, only the rest of the run shows that the focus grew. */
static Counter share_base(const Comparison *comparison)
{
    return comparison->total_kind == TOTAL_NONE ? COUNTER_UNIGNORED : total_counter(comparison);
}

/* The samples that scale_of() is for. */
static Counter cost_base(const Comparison *comparison)
{
    return comparison->total_kind == TOTAL_NONE ? COUNTER_UNIGNORED : COUNTER_ALL;
}

/* An emulator that starts from reset runs the same passes each time. */
static bool passes_repeat(const Comparison *comparison)
{
    const Run *before = run_group_run(comparison->before),
              *after = run_group_run(comparison->after);
    return before->unit == UNIT_INSTRUCTIONS && before->costed_passes == after->costed_passes;
}

/* Of counted runs: what `counter` comes to in one pass, or whatever else their unit is. */
static double exact_amount(const Comparison *comparison, const RunGroup *group, Counter counter)
{
    const Counts *counts = comparison->counts;
    return run_group_count(group, counter) /
           (group == comparison->before ? counts->before : counts->after).units;
}

/* What all samples of `group` stand for, in percent of the base's total. */
static Estimate scale_of(const Comparison *comparison, const RunGroup *group, Spread spread)
{
    const RunGroup *base = comparison->before;
    if (comparison->counts && comparison->total_kind != TOTAL_NONE) {
        double busy = exact_amount(comparison, base, COUNTER_BUSY);
        return (Estimate){ .value = 100 * exact_amount(comparison, group, COUNTER_ALL) /
                                    (busy > 0 ? busy : 1) };
    }
    if (comparison->total_kind == TOTAL_PASS)
        return estimate_scale(run_group_pass_cost(group, passes_repeat(comparison), spread),
                              100 / fmax(comparison_total(comparison, base), 1));
    if (comparison->total_kind == TOTAL_NONE || run_group_count(base, COUNTER_ALL) == 0)
        return (Estimate){ .value = 100 };
    /* A base that was never seen awake is taken for one that nearly was. */
    double busy = run_group_count(base, COUNTER_BUSY);
    double scale = 100 * run_group_count(base, COUNTER_ALL) / (busy > 0 ? busy : 0.5);
    if (comparison->total_kind == TOTAL_LOAD)
        return (Estimate){ .value = scale };
    return estimate_scale(run_group_run_weight(group, spread),
                          scale / run_group_run_weight(base, spread).value);
}

typedef struct {
    Estimate before;
    Estimate after;
} Pair;

/* The comparison under one kind of spread. */
typedef struct {
    const Comparison *comparison;
    Spread spread;
    Pair scale;
} Model;

static Model model_of(const Comparison *comparison, Spread spread)
{
    return (Model){ comparison,
                    spread,
                    { scale_of(comparison, comparison->before, spread),
                      scale_of(comparison, comparison->after, spread) } };
}

static Pair measure(const Model *model, Counter part, Counter whole, Pair scale)
{
    Estimate before = run_group_share(model->comparison->before, part, whole, model->spread);
    Estimate after = run_group_share(model->comparison->after, part, whole, model->spread);
    if (model->comparison->counts)
        return (Pair){ { .value = before.value * scale.before.value },
                       { .value = after.value * scale.after.value } };
    return (Pair){ estimate_product(before, scale.before), estimate_product(after, scale.after) };
}

static Pair measure_cost(const Model *model, Counter counter)
{
    return measure(model, counter, cost_base(model->comparison), model->scale);
}

static Pair measure_share(const Model *model, Counter counter)
{
    return measure(model, counter, share_base(model->comparison),
                   (Pair){ { .value = 100 }, { .value = 100 } });
}

static Pair measure_total(const Model *model)
{
    return total_is_part_of_samples(model->comparison)
               ? measure_cost(model, total_counter(model->comparison))
               : model->scale;
}

static Change change_of(Pair pair, double z_score)
{
    return (Change){ pair.before.value, pair.after.value,
                     estimate_margin(estimate_difference(pair.after, pair.before), z_score) };
}

static Verdict judge(Change change, double threshold)
{
    /* Or else a rise of exactly the threshold would be decided by the last bit. */
    static const double ROUNDING = 1e-9;
    double rise = change.after - change.before;
    if (fabs(rise) <= change.margin + ROUNDING)
        return VERDICT_SAME;
    return rise < 0                      ? VERDICT_FASTER
           : rise > threshold + ROUNDING ? VERDICT_REGRESSION
                                         : VERDICT_SLOWER;
}

/* To be seen, a rise must clear both the margin and the threshold. */
static double shortfall_of(Pair pair, double z_score, double threshold)
{
    Estimate rise = estimate_difference(pair.after, pair.before);
    if (rise.variance == 0)
        return 0;
    double noise = POWER_Z_SCORE * sqrt(rise.variance);
    double ratio = fmax((estimate_margin(rise, z_score) + noise) / DETECTABLE_RISE,
                        noise / (DETECTABLE_RISE - 1)) /
                   threshold;
    return ratio * ratio;
}

static void compare_totals(Comparison *comparison, const Model *cautious, const Model *nominal)
{
    double z_score = z_score_of_chance(FALSE_ALARM);
    double threshold = comparison->rules.total_threshold;
    comparison->total = change_of(measure_total(cautious), z_score);
    comparison->total_verdict = judge(comparison->total, threshold);
    comparison->doubtful = change_of(measure_cost(cautious, COUNTER_DOUBTFUL), z_score);
    double shortfall = shortfall_of(measure_total(nominal), z_score, threshold);
    if (comparison->total_kind == TOTAL_PASS)
        comparison->shortfall.passes = shortfall_of(nominal->scale, z_score, threshold);
    if (comparison->total_kind != TOTAL_PASS || total_is_part_of_samples(comparison))
        comparison->shortfall.samples = shortfall;
}

/* A function's own or inclusive cost. */
typedef struct {
    FrameId frame;
    bool inclusive;
} Metric;

static double count_in_both(const Comparison *comparison, Counter counter)
{
    return run_group_count(comparison->before, counter) +
           run_group_count(comparison->after, counter);
}

static GArray *list_metrics(const Comparison *comparison)
{
    GArray *metrics = g_array_new(FALSE, FALSE, sizeof(Metric));
    for (FrameId id = 0; id < profile_frame_count(comparison->stacks); id++) {
        double own = count_in_both(comparison, counter_of_frame(id, false));
        double inclusive = count_in_both(comparison, counter_of_frame(id, true));
        if (own > 0)
            g_array_append_vals(metrics, &(Metric){ id, false }, 1);
        if (inclusive > own && frame_is_code(profile_frame(comparison->stacks, id)))
            g_array_append_vals(metrics, &(Metric){ id, true }, 1);
    }
    return metrics;
}

/* Shares the chance of a false alarm among the metrics that are large enough to raise one. */
static double z_score_for(const Model *model, const GArray *metrics)
{
    double tested = 0;
    for (guint i = 0; i < metrics->len; i++) {
        Metric metric = g_array_index(metrics, Metric, i);
        Pair share = measure_share(model, counter_of_frame(metric.frame, metric.inclusive));
        tested += share.before.value + share.after.value > model->comparison->rules.share_threshold;
    }
    return z_score_of_chance(FALSE_ALARM / fmax(tested, 1));
}

static FunctionChange compare_function(const Model *model, Metric metric, double z_score)
{
    Counter counter = counter_of_frame(metric.frame, metric.inclusive);
    double threshold = model->comparison->rules.share_threshold;
    FunctionChange function = {
        .name = profile_frame(model->comparison->stacks, metric.frame)->name,
        .frame = metric.frame,
        .inclusive = metric.inclusive,
        .share = change_of(measure_share(model, counter), z_score),
        .cost = change_of(measure_cost(model, counter), z_score),
    };
    const Counts *counts = model->comparison->counts;
    function.verdict = judge(function.cost, threshold);
    if (counts && fabs(function.cost.after - function.cost.before) < 100 * counts->resolution)
        function.verdict = VERDICT_SAME;
    if (function.verdict == VERDICT_REGRESSION &&
        judge(function.share, threshold) != VERDICT_REGRESSION)
        function.verdict = VERDICT_SLOWER;
    return function;
}

/* For a function that is in neither run, and might have been in the new one. */
static double shortfall_for_new_function(const Comparison *comparison, double z_score)
{
    const RunGroup *after = comparison->after;
    if (comparison->counts)
        return 0;
    if (run_group_count(comparison->before, COUNTER_ALL) == 0 ||
        run_group_count(after, COUNTER_ALL) == 0)
        return INFINITY;
    double samples =
        run_group_independent_samples(after) *
        (run_group_count(after, share_base(comparison)) / run_group_count(after, COUNTER_ALL));
    double share = fmin(DETECTABLE_RISE * comparison->rules.share_threshold, 50);
    Pair pair = { .after = { .variance = share * (100 - share) / fmax(samples, 1) } };
    return shortfall_of(pair, z_score, comparison->rules.share_threshold);
}

static int compare_importance(gconstpointer left, gconstpointer right)
{
    const FunctionChange *a = left, *b = right;
    if ((a->verdict == VERDICT_REGRESSION) != (b->verdict == VERDICT_REGRESSION))
        return a->verdict == VERDICT_REGRESSION ? -1 : 1;
    /* The cause comes before the callers that inherit it. */
    if (a->inclusive != b->inclusive)
        return a->inclusive - b->inclusive;
    double x = fabs(a->cost.after - a->cost.before), y = fabs(b->cost.after - b->cost.before);
    return x != y ? (x < y) - (x > y) : strcmp(a->name, b->name);
}

static void require_samples(Comparison *comparison, Pair pair, double z_score)
{
    comparison->shortfall.samples =
        fmax(comparison->shortfall.samples,
             shortfall_of(pair, z_score, comparison->rules.share_threshold));
}

/* Asks for enough samples to see a rise in what `counter` counts. */
static void require_power(Comparison *comparison, const Model *nominal, Counter counter,
                          double z_score)
{
    Pair scale = nominal->scale;
    /* More samples do nothing for the uncertainty of a pass's cost. */
    if (comparison->total_kind == TOTAL_PASS)
        scale = (Pair){ { .value = scale.before.value }, { .value = scale.after.value } };
    require_samples(comparison, measure_share(nominal, counter), z_score);
    require_samples(comparison, measure(nominal, counter, cost_base(comparison), scale), z_score);
}

static FunctionChange *function_at(const Comparison *comparison, guint index)
{
    return &g_array_index(comparison->functions, FunctionChange, index);
}

static Trend *list_trends(const Comparison *comparison)
{
    Trend *trends = g_new0(Trend, profile_frame_count(comparison->stacks));
    for (guint i = 0; i < comparison->functions->len; i++) {
        const FunctionChange *function = function_at(comparison, i);
        if (function->inclusive)
            continue;
        if (function->verdict > VERDICT_SAME)
            trends[function->frame] = TREND_ROSE;
        else if (function->verdict == VERDICT_FASTER && comparison->total_kind != TOTAL_NONE)
            trends[function->frame] = TREND_FELL;
    }
    return trends;
}

static Renames *find_renames(Comparison *comparison, const Moves *moves, const Trend *trends)
{
    Renames *renames = renames_new(comparison, moves);
    for (guint i = 0; i < comparison->functions->len; i++) {
        FunctionChange *function = function_at(comparison, i);
        if (function->verdict != VERDICT_REGRESSION)
            continue;
        g_autofree bool *selected =
            moves_related_stacks(moves, function->frame, function->inclusive, trends);
        renames_propose(renames, function, selected);
    }
    renames_apply(renames);
    return renames;
}

/* Makes COUNTER_SELECTED count these stacks in both groups. */
static void select_stacks(const Comparison *comparison, const bool *selected)
{
    g_autoptr(GArray) stacks = g_array_new(FALSE, FALSE, sizeof(StackId));
    for (StackId id = 0; id < profile_stack_count(comparison->stacks); id++)
        if (selected[id])
            g_array_append_val(stacks, id);
    run_group_select(comparison->before, (const StackId *)stacks->data, stacks->len);
    run_group_select(comparison->after, (const StackId *)stacks->data, stacks->len);
}

/* A function's rise is a regression only if it remains beside what the function replaced. */
static void find_moved_work(Comparison *comparison, const Model *cautious, const Model *nominal,
                            double z_score)
{
    g_autofree double *before = comparison_stack_costs(comparison, comparison->before);
    g_autofree double *after = comparison_stack_costs(comparison, comparison->after);
    g_autofree Trend *trends = list_trends(comparison);
    g_autoptr(Moves) moves = moves_new(comparison->stacks, before, after);
    g_autoptr(Renames) renames = find_renames(comparison, moves, trends);
    for (guint i = 0; i < comparison->functions->len; i++) {
        FunctionChange *function = function_at(comparison, i);
        if (function->verdict != VERDICT_REGRESSION || function->moved)
            continue;
        g_autofree bool *selected =
            moves_related_stacks(moves, function->frame, function->inclusive, trends);
        renames_add_successors(renames, selected);
        select_stacks(comparison, selected);
        Change cost = change_of(measure_cost(cautious, COUNTER_SELECTED), z_score);
        function->moved = judge(cost, comparison->rules.share_threshold) != VERDICT_REGRESSION;
        require_power(comparison, nominal, COUNTER_SELECTED, z_score);
    }
}

static void compare_functions(Comparison *comparison, const Model *cautious, const Model *nominal)
{
    g_autoptr(GArray) metrics = list_metrics(comparison);
    double z_score = comparison->z_score = z_score_for(cautious, metrics);
    double *shortfall = &comparison->shortfall.samples;
    *shortfall = fmax(*shortfall, shortfall_for_new_function(comparison, z_score));
    for (guint i = 0; i < metrics->len; i++) {
        Metric metric = g_array_index(metrics, Metric, i);
        FunctionChange function = compare_function(cautious, metric, z_score);
        g_array_append_val(comparison->functions, function);
        if (function.verdict != VERDICT_FASTER)
            require_power(comparison, nominal, counter_of_frame(metric.frame, metric.inclusive),
                          z_score);
    }
    find_moved_work(comparison, cautious, nominal, z_score);
}

/* Leaves as regressions only the rises that fail the gate. */
static void finish_verdicts(Comparison *comparison)
{
    bool can_fail = comparison->total_verdict != VERDICT_FASTER &&
                    (comparison->total_kind != TOTAL_NONE || comparison->rules.shares_only);
    for (guint i = 0; i < comparison->functions->len; i++) {
        FunctionChange *function = function_at(comparison, i);
        if (function->moved || !can_fail)
            function->verdict = MIN(function->verdict, VERDICT_SLOWER);
    }
    g_array_sort(comparison->functions, compare_importance);
}

static void compare_worst(Comparison *comparison, const GPtrArray *before, const GPtrArray *after)
{
    comparison->worst =
        worst_compare(run_group_run(comparison->before), run_group_run(comparison->after),
                      comparison->rules.worst_threshold);
    /* An emulator's runs begin with the same passes. Counts have no others left. */
    uint64_t common = batched_runs_common_passes(before, after);
    if (counts_instructions(comparison) && !comparison->counts)
        worst_confirm(&comparison->worst, batched_runs_max_cost(before, common),
                      batched_runs_max_cost(after, common));
}

Comparison *comparison_new(const GPtrArray *before, const GPtrArray *after, Detail detail,
                           GateRules rules, GError **error)
{
    g_autoptr(GPtrArray) runs = g_ptr_array_new();
    for (guint i = 0; i < before->len + after->len; i++)
        g_ptr_array_add(runs, i < before->len ? before->pdata[i] : after->pdata[i - before->len]);
    if (!comparable_check(runs, error) || (rules.same_work && !comparable_check_rates(runs, error)))
        return NULL;
    detail.root_interrupts = !comparable_all_nested(runs);

    Comparison *comparison = g_new0(Comparison, 1);
    comparison->stacks = profile_new();
    g_autoptr(Profile) unfiltered = profile_new();
    g_autoptr(Filter) everything = filter_new((FilterRules){ 0 }, NULL);
    StackPath path = { unfiltered, rules.filter ? rules.filter : everything, detail,
                       comparison->stacks };
    share_idle_functions(unfiltered, runs);
    comparison->before = run_group_new(before, &path);
    comparison->after = run_group_new(after, &path);
    comparison->labels = labels_new(comparison->stacks, detail);
    comparison->rules = rules;
    comparison->counts = counts_new(before, after, &path);
    comparison->functions = g_array_new(FALSE, FALSE, sizeof(FunctionChange));
    comparison->base_hides_idle = hides_idle(comparison->before, before);
    comparison->new_hides_idle = hides_idle(comparison->after, after);
    inspect_runs(comparison, runs);

    /* An alarm must survive any spread. But if a spread that may be chance could ask for more
     * samples, the same two builds would pass on one day and be undecided on the next. */
    Model cautious = model_of(comparison, SPREAD_ANY),
          nominal = model_of(comparison, SPREAD_SIGNIFICANT);
    compare_totals(comparison, &cautious, &nominal);
    compare_functions(comparison, &cautious, &nominal);
    finish_verdicts(comparison);
    if (rules.judges_worst)
        compare_worst(comparison, before, after);
    return comparison;
}

void comparison_free(Comparison *comparison)
{
    if (!comparison)
        return;
    g_array_unref(comparison->functions);
    counts_free(comparison->counts);
    run_group_free(comparison->before);
    run_group_free(comparison->after);
    labels_free(comparison->labels);
    profile_free(comparison->stacks);
    g_free(comparison);
}

bool comparison_mean_regressed(const Comparison *comparison)
{
    return comparison->total_verdict == VERDICT_REGRESSION ||
           (comparison->functions->len > 0 &&
            function_at(comparison, 0)->verdict == VERDICT_REGRESSION);
}

static UndecidedReason why_mean_is_undecided(const Comparison *comparison)
{
    /* A pass's cost is measured apart from the samples. */
    if (comparison->total_kind == TOTAL_PASS && comparison->total_verdict == VERDICT_REGRESSION)
        return UNDECIDED_NONE;
    if (run_group_count(comparison->before, COUNTER_ALL) == 0 ||
        run_group_count(comparison->after, COUNTER_ALL) == 0)
        return UNDECIDED_NO_SAMPLES;
    if (comparison->total_kind == TOTAL_NONE && !comparison->rules.shares_only)
        return UNDECIDED_NO_TOTAL;
    if (comparison_mean_regressed(comparison))
        return comparison->total_kind == TOTAL_LOAD && comparison->one_firmware ? UNDECIDED_PHASES
                                                                                : UNDECIDED_NONE;
    bool enough = comparison->shortfall.samples <= 1 && comparison->shortfall.passes <= 1;
    return enough || comparison->total_verdict == VERDICT_FASTER ? UNDECIDED_NONE
                                                                 : UNDECIDED_SHORTFALL;
}

static bool has_regression(const Comparison *comparison)
{
    return comparison->worst.verdict == WORST_ROSE || comparison_mean_regressed(comparison);
}

/* As after a slip in a pattern, or a rename that it does not allow for. */
static bool is_filtered_out(const Comparison *comparison, const RunGroup *group)
{
    return is_filtered(group) && run_group_count(group, total_counter(comparison)) == 0;
}

/* Stacks that lost or gained their callers could account for the total's change. */
static bool truncation_may_decide(const Comparison *comparison)
{
    double threshold = comparison->rules.total_threshold;
    double doubt = fabs(comparison->doubtful.after - comparison->doubtful.before);
    return doubt > fmax(comparison->doubtful.margin, threshold) &&
           fabs(comparison->total.after - comparison->total.before) <= doubt + threshold;
}

UndecidedReason comparison_undecided_reason(const Comparison *comparison)
{
    if (comparison->worst.verdict == WORST_ROSE)
        return UNDECIDED_NONE;
    if (is_filtered_out(comparison, comparison->before) ||
        is_filtered_out(comparison, comparison->after))
        return UNDECIDED_FILTERED_OUT;
    if (truncation_may_decide(comparison))
        return UNDECIDED_TRUNCATED;
    UndecidedReason reason = why_mean_is_undecided(comparison);
    bool rests_on_worst = reason == UNDECIDED_NONE && !has_regression(comparison);
    return rests_on_worst && comparison->worst.verdict == WORST_UNDECIDED ? UNDECIDED_WORST
                                                                          : reason;
}

ComparisonOutcome comparison_outcome(const Comparison *comparison)
{
    if (comparison_undecided_reason(comparison) != UNDECIDED_NONE)
        return OUTCOME_UNDECIDED;
    return has_regression(comparison) ? OUTCOME_REGRESSION : OUTCOME_PASS;
}

double comparison_total(const Comparison *comparison, const RunGroup *group)
{
    if (comparison->counts)
        return exact_amount(comparison, group, COUNTER_BUSY);
    if (comparison->total_kind == TOTAL_PASS && is_filtered(group))
        return run_pass_length(run_group_run(group)) *
               run_group_count(group, total_counter(comparison)) /
               run_group_count(group, COUNTER_ALL);
    if (comparison->total_kind == TOTAL_PASS)
        return run_pass_cost(run_group_run(group));
    double load = run_group_share(group, COUNTER_BUSY, COUNTER_ALL, SPREAD_ANY).value;
    return load * (comparison->total_kind == TOTAL_COUNT
                       ? run_group_run_weight(group, SPREAD_ANY).value
                       : 100);
}

CallChange comparison_call_change(const Comparison *comparison, const FunctionChange *function)
{
    Counter counter = counter_of_frame(function->frame, function->inclusive);
    return counts_change(comparison->counts, function->name,
                         (Amounts){ run_group_count(comparison->before, counter),
                                    run_group_count(comparison->after, counter) });
}

double *comparison_stack_costs(const Comparison *comparison, const RunGroup *group)
{
    double *costs = g_new0(double, profile_stack_count(comparison->stacks));
    double scale = scale_of(comparison, group, SPREAD_ANY).value,
           all = run_group_count(group, cost_base(comparison));
    for (StackId id = 0; id < profile_stack_count(comparison->stacks); id++)
        if (all > 0)
            costs[id] = scale * run_group_busy_weight(group, id) / all;
    return costs;
}

double comparison_margin(const Comparison *comparison, const StackId *stacks, size_t count)
{
    if (comparison->counts)
        return 100 * comparison->counts->resolution;
    run_group_select(comparison->before, stacks, count);
    run_group_select(comparison->after, stacks, count);
    Model cautious = model_of(comparison, SPREAD_ANY);
    return change_of(measure_cost(&cautious, COUNTER_SELECTED), comparison->z_score).margin;
}
