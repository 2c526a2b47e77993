#include "commands/diff/comparison.h"

#include <math.h>
#include <string.h>

#include "commands/diff/comparable.h"
#include "commands/diff/renames.h"
#include "profile/tally.h"

/* The chance of a false alarm, once for the total and once for all functions together. */
static const double FALSE_ALARM = 0.005;

/* A rise of this many thresholds must be seen nine times in ten, which is this normal deviate. */
static const double MUST_SEE = 3;
static const double SEEN_DEVIATE = 1.28;

static void inspect_runs(Comparison *comparison, const GPtrArray *members)
{
    bool all_costed = true, all_see_sleep = true, some_sleep = false;
    const char *elf_id = profile_run(batched_run_profile(g_ptr_array_index(members, 0)))->elf_id;
    comparison->one_firmware = elf_id != NULL;
    for (guint i = 0; i < members->len; i++) {
        const Profile *profile = batched_run_profile(g_ptr_array_index(members, i));
        const Run *run = profile_run(profile);
        double load;
        all_costed &= run_pass_cost(run) > 0;
        all_see_sleep &= run->sleep_visible || run->mode == MODE_UNKNOWN;
        some_sleep |= profile_cpu_load(profile, &load) && load < 1;
        comparison->unordered |= run->mode == MODE_UNKNOWN;
        comparison->one_firmware &= g_strcmp0(run->elf_id, elf_id) == 0;
    }
    comparison->total_kind = comparison->rules.shares_only ? TOTAL_NONE
                             : comparison->rules.same_work ? TOTAL_COUNT
                             : all_costed                  ? TOTAL_PASS
                             : some_sleep && all_see_sleep ? TOTAL_LOAD
                                                           : TOTAL_NONE;
}

/* Then a share is of the samples that are not idle. */
static bool total_is_busy_time(const Comparison *comparison)
{
    return comparison->total_kind == TOTAL_LOAD || comparison->total_kind == TOTAL_COUNT;
}

/* An emulator that starts from reset runs the same passes each time. */
static bool passes_repeat(const Comparison *comparison)
{
    const Run *before = run_group_run(comparison->before),
              *after = run_group_run(comparison->after);
    return before->unit == UNIT_INSTRUCTIONS && (before->costed_passes == after->costed_passes ||
                                                 (before->start_to_exit && after->start_to_exit));
}

/* What all samples of `side` stand for, in percent of the base's total. */
static Estimate worth_of(const Comparison *comparison, const RunGroup *side, Spread spread)
{
    const RunGroup *base = comparison->before;
    if (comparison->total_kind == TOTAL_PASS)
        return estimate_scale(run_group_pass_cost(side, passes_repeat(comparison), spread),
                              100 / run_pass_cost(run_group_run(base)));
    if (comparison->total_kind == TOTAL_NONE || run_group_count(base, COUNTER_ALL) == 0)
        return (Estimate){ .value = 100 };
    /* A base that was never seen awake is taken for one that nearly was. */
    double busy = run_group_count(base, COUNTER_BUSY);
    double worth = 100 * run_group_count(base, COUNTER_ALL) / (busy > 0 ? busy : 0.5);
    if (comparison->total_kind == TOTAL_LOAD)
        return (Estimate){ .value = worth };
    return estimate_scale(run_group_run_weight(side, spread),
                          worth / run_group_run_weight(base, spread).value);
}

typedef struct {
    Estimate before;
    Estimate after;
} Pair;

/* The comparison, as it looks if one kind of spread is used. */
typedef struct {
    const Comparison *comparison;
    Spread spread;
    Pair worth;
} Lens;

static Lens lens_of(const Comparison *comparison, Spread spread)
{
    return (Lens){ comparison,
                   spread,
                   { worth_of(comparison, comparison->before, spread),
                     worth_of(comparison, comparison->after, spread) } };
}

static Pair measure(const Lens *lens, Counter part, Counter whole, Pair worth)
{
    Estimate before = run_group_share(lens->comparison->before, part, whole, lens->spread);
    Estimate after = run_group_share(lens->comparison->after, part, whole, lens->spread);
    return (Pair){ estimate_product(before, worth.before), estimate_product(after, worth.after) };
}

static Pair measure_cost(const Lens *lens, Counter counter)
{
    return measure(lens, counter, COUNTER_ALL, lens->worth);
}

static Pair measure_share(const Lens *lens, Counter counter)
{
    Counter whole = total_is_busy_time(lens->comparison) ? COUNTER_BUSY : COUNTER_ALL;
    return measure(lens, counter, whole, (Pair){ { .value = 100 }, { .value = 100 } });
}

static Pair measure_total(const Lens *lens)
{
    return total_is_busy_time(lens->comparison) ? measure_cost(lens, COUNTER_BUSY) : lens->worth;
}

static Change change_of(Pair pair, double deviate)
{
    return (Change){ pair.before.value, pair.after.value,
                     estimate_margin(estimate_difference(pair.after, pair.before), deviate) };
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
static double shortfall_of(Pair pair, double deviate, double threshold)
{
    Estimate rise = estimate_difference(pair.after, pair.before);
    if (rise.variance == 0)
        return 0;
    double luck = SEEN_DEVIATE * sqrt(rise.variance);
    double ratio =
        fmax((estimate_margin(rise, deviate) + luck) / MUST_SEE, luck / (MUST_SEE - 1)) / threshold;
    return ratio * ratio;
}

static void compare_totals(Comparison *comparison, const Lens *wary, const Lens *plain)
{
    double deviate = normal_deviate(FALSE_ALARM);
    double threshold = comparison->rules.total_threshold;
    comparison->total = change_of(measure_total(wary), deviate);
    comparison->total_verdict = judge(comparison->total, threshold);
    double shortfall = shortfall_of(measure_total(plain), deviate, threshold);
    if (comparison->total_kind == TOTAL_PASS)
        comparison->shortfall.passes = shortfall;
    else
        comparison->shortfall.samples = shortfall;
}

typedef struct {
    FrameId frame;
    bool inclusive;
} Subject;

static double count_on_both_sides(const Comparison *comparison, Counter counter)
{
    return run_group_count(comparison->before, counter) +
           run_group_count(comparison->after, counter);
}

static GArray *list_subjects(const Comparison *comparison)
{
    GArray *subjects = g_array_new(FALSE, FALSE, sizeof(Subject));
    for (FrameId id = 0; id < profile_frame_count(comparison->stacks); id++) {
        double own = count_on_both_sides(comparison, counter_of_frame(id, false));
        double inclusive = count_on_both_sides(comparison, counter_of_frame(id, true));
        if (own > 0)
            g_array_append_vals(subjects, &(Subject){ id, false }, 1);
        if (inclusive > own && frame_is_code(profile_frame(comparison->stacks, id)))
            g_array_append_vals(subjects, &(Subject){ id, true }, 1);
    }
    return subjects;
}

/* Shares the chance of a false alarm among the subjects that are large enough to raise one. */
static double deviate_for(const Lens *lens, const GArray *subjects)
{
    double tested = 0;
    for (guint i = 0; i < subjects->len; i++) {
        Subject subject = g_array_index(subjects, Subject, i);
        Pair share = measure_share(lens, counter_of_frame(subject.frame, subject.inclusive));
        tested += share.before.value + share.after.value > lens->comparison->rules.share_threshold;
    }
    return normal_deviate(FALSE_ALARM / fmax(tested, 1));
}

static FunctionChange compare_function(const Lens *lens, Subject subject, double deviate)
{
    Counter counter = counter_of_frame(subject.frame, subject.inclusive);
    double threshold = lens->comparison->rules.share_threshold;
    FunctionChange function = {
        .name = profile_frame(lens->comparison->stacks, subject.frame)->name,
        .frame = subject.frame,
        .inclusive = subject.inclusive,
        .share = change_of(measure_share(lens, counter), deviate),
        .cost = change_of(measure_cost(lens, counter), deviate),
    };
    function.verdict = judge(function.cost, threshold);
    if (function.verdict == VERDICT_REGRESSION &&
        judge(function.share, threshold) != VERDICT_REGRESSION)
        function.verdict = VERDICT_SLOWER;
    return function;
}

/* For a function that is in neither run, and might have been in the new one. */
static double shortfall_for_newcomer(const Comparison *comparison, double deviate)
{
    const RunGroup *after = comparison->after;
    if (run_group_count(comparison->before, COUNTER_ALL) == 0 ||
        run_group_count(after, COUNTER_ALL) == 0)
        return INFINITY;
    double samples = run_group_independent_samples(after);
    if (total_is_busy_time(comparison))
        samples *= run_group_count(after, COUNTER_BUSY) / run_group_count(after, COUNTER_ALL);
    double share = fmin(MUST_SEE * comparison->rules.share_threshold, 50);
    Pair pair = { .after = { .variance = share * (100 - share) / fmax(samples, 1) } };
    return shortfall_of(pair, deviate, comparison->rules.share_threshold);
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

static void require_samples(Comparison *comparison, Pair pair, double deviate)
{
    comparison->shortfall.samples =
        fmax(comparison->shortfall.samples,
             shortfall_of(pair, deviate, comparison->rules.share_threshold));
}

/* Asks for enough samples to see a rise in what `counter` counts. */
static void require_power(Comparison *comparison, const Lens *plain, Counter counter,
                          double deviate)
{
    Pair worth = plain->worth;
    /* More samples do nothing for the uncertainty of a pass's cost. */
    if (comparison->total_kind == TOTAL_PASS)
        worth = (Pair){ { .value = worth.before.value }, { .value = worth.after.value } };
    require_samples(comparison, measure_share(plain, counter), deviate);
    require_samples(comparison, measure(plain, counter, COUNTER_ALL, worth), deviate);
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
        g_autofree bool *group = moves_group(moves, function->frame, function->inclusive, trends);
        renames_propose(renames, function, group);
    }
    renames_apply(renames);
    return renames;
}

/* A function's rise is a regression only if it remains beside what the function replaced. */
static void find_moved_work(Comparison *comparison, const Lens *wary, const Lens *plain,
                            double deviate)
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
        g_autofree bool *group = moves_group(moves, function->frame, function->inclusive, trends);
        renames_add_successors(renames, group);
        run_group_set_group(comparison->before, group);
        run_group_set_group(comparison->after, group);
        Change cost = change_of(measure_cost(wary, COUNTER_GROUP), deviate);
        function->moved = judge(cost, comparison->rules.share_threshold) != VERDICT_REGRESSION;
        require_power(comparison, plain, COUNTER_GROUP, deviate);
    }
}

static void compare_functions(Comparison *comparison, const Lens *wary, const Lens *plain)
{
    g_autoptr(GArray) subjects = list_subjects(comparison);
    double deviate = deviate_for(wary, subjects);
    double *shortfall = &comparison->shortfall.samples;
    *shortfall = fmax(*shortfall, shortfall_for_newcomer(comparison, deviate));
    for (guint i = 0; i < subjects->len; i++) {
        Subject subject = g_array_index(subjects, Subject, i);
        FunctionChange function = compare_function(wary, subject, deviate);
        g_array_append_val(comparison->functions, function);
        if (function.verdict != VERDICT_FASTER)
            require_power(comparison, plain, counter_of_frame(subject.frame, subject.inclusive),
                          deviate);
    }
    find_moved_work(comparison, wary, plain, deviate);
}

/* Leaves as regressions only the rises that fail the gate. */
static void settle_verdicts(Comparison *comparison)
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

Comparison *comparison_new(const GPtrArray *before, const GPtrArray *after, Detail detail,
                           GateRules rules, GError **error)
{
    g_autoptr(GPtrArray) members = g_ptr_array_new();
    for (guint i = 0; i < before->len + after->len; i++)
        g_ptr_array_add(members,
                        i < before->len ? before->pdata[i] : after->pdata[i - before->len]);
    if (!comparable_check(members, error) ||
        (rules.same_work && !comparable_check_rates(members, error)))
        return NULL;
    detail.root_interrupts = !comparable_all_nested(members);

    Comparison *comparison = g_new0(Comparison, 1);
    comparison->stacks = profile_new();
    comparison->before = run_group_new(before, comparison->stacks, detail);
    comparison->after = run_group_new(after, comparison->stacks, detail);
    comparison->rules = rules;
    comparison->functions = g_array_new(FALSE, FALSE, sizeof(FunctionChange));
    inspect_runs(comparison, members);

    /* An alarm must survive any spread. But if a spread that may be chance could ask for more
     * samples, the same two builds would pass on one day and be undecided on the next. */
    Lens wary = lens_of(comparison, SPREAD_ANY), plain = lens_of(comparison, SPREAD_PROVEN);
    compare_totals(comparison, &wary, &plain);
    compare_functions(comparison, &wary, &plain);
    settle_verdicts(comparison);
    return comparison;
}

void comparison_free(Comparison *comparison)
{
    if (!comparison)
        return;
    g_array_unref(comparison->functions);
    run_group_free(comparison->before);
    run_group_free(comparison->after);
    profile_free(comparison->stacks);
    g_free(comparison);
}

static bool has_regression(const Comparison *comparison)
{
    return comparison->total_verdict == VERDICT_REGRESSION ||
           (comparison->functions->len > 0 &&
            function_at(comparison, 0)->verdict == VERDICT_REGRESSION);
}

UndecidedReason comparison_undecided_reason(const Comparison *comparison)
{
    /* A pass's cost is measured apart from the samples. */
    if (comparison->total_kind == TOTAL_PASS && comparison->total_verdict == VERDICT_REGRESSION)
        return UNDECIDED_NONE;
    if (run_group_count(comparison->before, COUNTER_ALL) == 0 ||
        run_group_count(comparison->after, COUNTER_ALL) == 0)
        return UNDECIDED_NO_SAMPLES;
    if (comparison->total_kind == TOTAL_NONE && !comparison->rules.shares_only)
        return UNDECIDED_NO_TOTAL;
    if (has_regression(comparison))
        return comparison->total_kind == TOTAL_LOAD && comparison->one_firmware ? UNDECIDED_PHASES
                                                                                : UNDECIDED_NONE;
    bool enough = comparison->shortfall.samples <= 1 && comparison->shortfall.passes <= 1;
    return enough || comparison->total_verdict == VERDICT_FASTER ? UNDECIDED_NONE
                                                                 : UNDECIDED_SHORTFALL;
}

ComparisonOutcome comparison_outcome(const Comparison *comparison)
{
    if (comparison_undecided_reason(comparison) != UNDECIDED_NONE)
        return OUTCOME_UNDECIDED;
    return has_regression(comparison) ? OUTCOME_REGRESSION : OUTCOME_PASS;
}

double comparison_total(const Comparison *comparison, const RunGroup *side)
{
    if (comparison->total_kind == TOTAL_PASS)
        return run_pass_cost(run_group_run(side));
    double load = run_group_share(side, COUNTER_BUSY, COUNTER_ALL, SPREAD_ANY).value;
    return load * (comparison->total_kind == TOTAL_COUNT
                       ? run_group_run_weight(side, SPREAD_ANY).value
                       : 100);
}

double *comparison_stack_costs(const Comparison *comparison, const RunGroup *side)
{
    double *costs = g_new0(double, profile_stack_count(comparison->stacks));
    double worth = worth_of(comparison, side, SPREAD_ANY).value,
           all = run_group_count(side, COUNTER_ALL);
    for (StackId id = 0; id < profile_stack_count(comparison->stacks); id++)
        if (all > 0 && !profile_stack(comparison->stacks, id)->idle)
            costs[id] = worth * run_group_stack_weight(side, id) / all;
    return costs;
}
