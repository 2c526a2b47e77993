#include "commands/diff/text.h"

#include <math.h>

#include "output/number.h"

static char *new_label(const Comparison *comparison, const char *name)
{
    return g_strdup(labels_get(comparison->labels, name));
}

/* Callers are named only where no function's own cost explains the rise. */
static GPtrArray *list_regressed(const Comparison *comparison)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    bool own_found = false;
    for (guint i = 0; i < comparison->functions->len; i++) {
        const FunctionChange *function = &g_array_index(comparison->functions, FunctionChange, i);
        if (function->verdict != VERDICT_REGRESSION || (function->inclusive && own_found))
            continue;
        own_found = !function->inclusive;
        g_ptr_array_add(names, new_label(comparison, function->name));
    }
    return names;
}

static void append_names(GString *text, const GPtrArray *names)
{
    enum { MAX_NAMED = 3 };
    for (guint i = 0; i < MIN(names->len, MAX_NAMED); i++)
        g_string_append_printf(text, "%s%s",
                               i == 0                ? ""
                               : i + 1 == names->len ? " and "
                                                     : ", ",
                               (const char *)g_ptr_array_index(names, i));
    if (names->len > MAX_NAMED)
        g_string_append_printf(text, " and %u more", names->len - MAX_NAMED);
}

/* The share of a function that has nearly all of the total cannot rise, however slow it gets. So
 * in a count, one that makes up most of the total's rise is named too. NULL if there is none. */
static const FunctionChange *find_main_cause(const Comparison *comparison)
{
    double rise = comparison->total.after - comparison->total.before;
    for (guint i = 0; comparison->counts && i < comparison->functions->len; i++) {
        const FunctionChange *function = &g_array_index(comparison->functions, FunctionChange, i);
        if (function->verdict == VERDICT_REGRESSION ||
            (!function->inclusive && !function->moved &&
             function->cost.after - function->cost.before > rise / 2))
            return function;
    }
    return NULL;
}

static void append_cause(GString *text, const Comparison *comparison, const FunctionChange *worst)
{
    const char *cause = comparison_call_change(comparison, worst).cause;
    const char *name = labels_get(comparison->labels, worst->name);
    const char *host =
        labels_get(comparison->labels, counts_worst_host(comparison->counts, worst->name));
    if (!cause)
        return;
    g_string_append_printf(text, " %s", name);
    if (!g_str_equal(host, name))
        g_string_append_printf(text, ", inlined in %s,", host);
    g_string_append_printf(text, " %s%s.", g_str_has_prefix(cause, "costs") ? "" : "is ", cause);
}

static char *describe_mean_regression(const Comparison *comparison)
{
    GString *text = g_string_new("Regression: ");
    g_autoptr(GPtrArray) names = list_regressed(comparison);
    const FunctionChange *cause = find_main_cause(comparison);
    if (cause && !names->len)
        g_ptr_array_add(names, new_label(comparison, cause->name));
    if (comparison->total_verdict == VERDICT_REGRESSION)
        g_string_append_printf(text, "the total rose by %.1f%%%s",
                               comparison->total.after - comparison->total.before,
                               names->len ? ", and " : "");
    if (comparison->rules.shares_only)
        g_string_append(text, names->len > 1 ? "the shares of " : "the share of ");
    append_names(text, names);
    g_string_append(text, comparison->rules.shares_only ? " rose."
                          : names->len                  ? " got slower."
                                                        : ".");
    if (cause)
        append_cause(text, comparison, cause);
    return g_string_free(text, FALSE);
}

static char *describe_regression(const Comparison *comparison)
{
    if (!comparison_mean_regressed(comparison))
        return g_strdup_printf("Regression: the costliest pass rose by %.1f%%.",
                               worst_rise(&comparison->worst));
    g_autofree char *mean = describe_mean_regression(comparison);
    if (comparison->worst.verdict != WORST_ROSE)
        return g_steal_pointer(&mean);
    return g_strdup_printf("%s The costliest pass rose by %.1f%%.", mean,
                           worst_rise(&comparison->worst));
}

static char *describe_pass(const Comparison *comparison)
{
    GString *text = g_string_new("No regression");
    if (comparison->rules.shares_only)
        g_string_append(text, " in shares");
    if (comparison->longest) {
        uint64_t passes = profile_run(batched_run_profile(comparison->longest))->passes;
        g_string_append_printf(text, " up to pass %s", number_grouped((double)passes).text);
    }
    if (!comparison->rules.shares_only && comparison->total_verdict == VERDICT_FASTER)
        g_string_append_printf(text, ": the total fell by %.1f%%",
                               comparison->total.before - comparison->total.after);
    g_string_append_c(text, '.');
    return g_string_free(text, FALSE);
}

char *comparison_headline(const Comparison *comparison)
{
    static const char *const reasons[] = {
        [UNDECIDED_NO_SAMPLES] = "there is nothing to compare",
        [UNDECIDED_FILTERED_OUT] = "the filter leaves a side with nothing to compare",
        [UNDECIDED_TRUNCATED] =
            "stacks that the filter cannot place are truncated more on one side",
        [UNDECIDED_NO_TOTAL] = "the runs have no total, and shares alone say nothing about speed",
        [UNDECIDED_PHASES] = "the runs are of the same firmware, and caught it at different work",
        [UNDECIDED_SHORTFALL] = "a rise of three times the threshold could have gone unseen",
        [UNDECIDED_WORST] = "the cost of the costliest pass is not sure",
    };
    switch (comparison_outcome(comparison)) {
    case OUTCOME_REGRESSION:
        return describe_regression(comparison);
    case OUTCOME_UNDECIDED:
        return g_strdup_printf("Undecided: %s.", reasons[comparison_undecided_reason(comparison)]);
    case OUTCOME_PASS:
        break;
    }
    return describe_pass(comparison);
}

char *comparison_moved_line(const Comparison *comparison)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < comparison->functions->len; i++) {
        const FunctionChange *function = &g_array_index(comparison->functions, FunctionChange, i);
        if (function->moved && !function->inclusive)
            g_ptr_array_add(names, new_label(comparison, function->name));
    }
    if (names->len == 0)
        return NULL;
    GString *text = g_string_new("The rise of ");
    append_names(text, names);
    g_string_append(text, " is offset by related code that fell, as after a rename or inlining.");
    return g_string_free(text, FALSE);
}

const char *comparison_total_unit(const Comparison *comparison)
{
    const Run *run = run_group_run(comparison->before);
    return comparison->total_kind == TOTAL_LOAD    ? "cpu_load_percent"
           : comparison->total_kind == TOTAL_COUNT ? run_weight_name(run)
                                                   : run_unit_name(run->unit);
}

char *comparison_counted_unit(const Comparison *comparison)
{
    const char *yardstick = comparison->counts->yardstick;
    const char *name = yardstick ? labels_get(comparison->labels, yardstick) : NULL;
    return name ? g_strconcat("a call of ", name, NULL)
                : g_strdup(run_group_run(comparison->before)->from ? "a pass" : "a run");
}

static char *describe_counted_total(const Comparison *comparison, double before, double after)
{
    g_autofree char *unit = comparison_counted_unit(comparison);
    return g_strdup_printf("%s \u2192 %s instructions %s, %s%s (%+.1f%%)",
                           number_grouped(before).text, number_grouped(after).text, unit,
                           after < before ? "-" : "+", number_grouped(fabs(after - before)).text,
                           before == after ? 0
                                           : comparison->total.after - comparison->total.before);
}

char *comparison_total_line(const Comparison *comparison)
{
    if (comparison->total_kind == TOTAL_NONE)
        return NULL;
    double before = comparison_total(comparison, comparison->before);
    double after = comparison_total(comparison, comparison->after);
    if (comparison->counts)
        return describe_counted_total(comparison, before, after);
    if (comparison->total_kind == TOTAL_LOAD && comparison->new_hides_idle)
        return g_strdup_printf(
            "CPU load %.1f%% \u2192 unknown, since no new sample is idle; if the "
            "firmware now waits in a loop, name it with --idle",
            before);
    g_autofree char *totals =
        comparison->total_kind == TOTAL_LOAD
            ? g_strdup_printf("CPU load %.1f%% \u2192 %.1f%%", before, after)
            : g_strdup_printf("%s \u2192 %s %s a %s", number_grouped(before).text,
                              number_grouped(after).text, comparison_total_unit(comparison),
                              comparison->total_kind == TOTAL_PASS ? "pass" : "run");
    Change total = comparison->total;
    return g_strdup_printf("%s, %+.1f%% \u00b1 %.1f%%", totals, total.after - total.before,
                           total.margin);
}

/* For groups of equal size, to two digits. The shortfall is itself measured, so add a reserve. */
static double amount_needed(double shortfall, double before, double after)
{
    static const double RESERVE = 1.25;
    if (!isfinite(shortfall))
        return INFINITY;
    double needed = RESERVE * shortfall * 2 / (1 / before + 1 / after);
    double step = pow(10, fmax(floor(log10(needed)) - 1, 0));
    return ceil(needed / step) * step;
}

double comparison_samples_needed(const Comparison *comparison)
{
    return amount_needed(comparison->shortfall.samples,
                         run_group_count(comparison->before, COUNTER_ALL),
                         run_group_count(comparison->after, COUNTER_ALL));
}

static char *describe_shortfall(const Comparison *comparison)
{
    const Run *before = run_group_run(comparison->before),
              *after = run_group_run(comparison->after);
    bool passes = comparison->shortfall.passes > comparison->shortfall.samples;
    double needed = passes
                        ? amount_needed(comparison->shortfall.passes, (double)before->costed_passes,
                                        (double)after->costed_passes)
                        : comparison_samples_needed(comparison);
    if (!isfinite(needed))
        return g_strdup("No number of samples is enough for a threshold of 0. Raise it.");
    return g_strdup_printf(
        "About %s %s a side are needed. Record longer or more runs, or raise the thresholds.",
        number_grouped(needed).text, passes ? "passes" : run_weight_name(before));
}

static char *describe_totals(const Run *run)
{
    const char *how =
        run->mode == MODE_TRACE ? "A trace has no total."
        : run->from             ? "To time passes, use a core with a cycle counter, or --qemu."
                    : "To record a total, sample with --from, --until and --save, and compare "
                      "the recordings.";
    return g_strdup_printf("%s Give --same-work if both runs did the same work at the same rate, "
                           "or --shares to gate on shares alone.",
                           how);
}

char *comparison_advice(const Comparison *comparison)
{
    switch (comparison_undecided_reason(comparison)) {
    case UNDECIDED_NO_SAMPLES:
        return g_strdup("A side has no samples. Record it again, with some 10,000 samples.");
    case UNDECIDED_FILTERED_OUT:
        return g_strdup(
            "Check the pattern. If a function was renamed, give both names: 'old|new'.");
    case UNDECIDED_TRUNCATED:
        return g_strdup(
            "`fpprof check --elf FILE` says how to get whole stacks. Or compare without "
            "--focus and --ignore.");
    case UNDECIDED_NO_TOTAL:
        if (comparison->base_hides_idle && run_group_run(comparison->after)->idle_samples)
            return g_strdup("No sample of the base is idle, so how busy it was is unknown. Record "
                            "it again, or name its idle loop with `fpprof report --idle FUNCTION "
                            "--save FILE`. Give --shares to gate on shares alone.");
        return describe_totals(run_group_run(comparison->before));
    case UNDECIDED_PHASES:
        return g_strdup("Check that the new build was flashed. To compare a fixed piece of work, "
                        "sample with --from and --until.");
    case UNDECIDED_WORST:
        return g_strdup(worst_advice(&comparison->worst));
    default:
        return describe_shortfall(comparison);
    }
}
