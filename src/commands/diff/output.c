#include "commands/diff/output.h"

#include <math.h>

#include "commands/diff/text.h"
#include "output/flame.h"
#include "output/folded.h"
#include "output/number.h"
#include "output/table.h"

static const struct {
    const char *name;
    const char *of_share; /* shown where there is no total, and so no speed */
    Tone tone;
} VERDICTS[] = {
    [VERDICT_FASTER] = { "faster", "fell", TONE_GOOD },
    [VERDICT_SAME] = { "same", "same", TONE_PLAIN },
    [VERDICT_SLOWER] = { "slower", "rose", TONE_WARNING },
    [VERDICT_REGRESSION] = { "regression", "regression", TONE_BAD },
};

static Table *begin_table(const Comparison *comparison)
{
    /* Without a total, a share is the same as a cost. */
    bool shares = comparison->total_kind != TOTAL_NONE && !comparison->counts;
    bool counts = comparison->counts, percents = !counts || comparison->total_kind == TOTAL_NONE;
    const TableColumn columns[] = {
        { "verdict", "Verdict", ALIGN_LEFT },
        { "base_cost_percent", percents ? "Base" : NULL, ALIGN_RIGHT },
        { "new_cost_percent", percents ? "New" : NULL, ALIGN_RIGHT },
        { "cost_change_points", percents ? "Change" : NULL, ALIGN_RIGHT },
        { "cost_margin_points", counts ? NULL : "Margin", ALIGN_RIGHT },
        { "base_share_percent", NULL, ALIGN_RIGHT },
        { "new_share_percent", NULL, ALIGN_RIGHT },
        { "share_change_points", shares ? "Share" : NULL, ALIGN_RIGHT },
        { "share_margin_points", NULL, ALIGN_RIGHT },
        { counts ? "base_instructions" : NULL, percents ? NULL : "Base", ALIGN_RIGHT },
        { counts ? "new_instructions" : NULL, percents ? NULL : "New", ALIGN_RIGHT },
        { counts ? "instruction_change" : NULL, percents ? NULL : "Change", ALIGN_RIGHT },
        { counts ? "base_calls" : NULL, NULL, ALIGN_RIGHT },
        { counts ? "new_calls" : NULL, counts ? "Calls" : NULL, ALIGN_RIGHT },
        { counts ? "base_per_call" : NULL, NULL, ALIGN_RIGHT },
        { counts ? "new_per_call" : NULL, counts ? "Per call" : NULL, ALIGN_RIGHT },
        { counts ? "cause" : NULL, counts ? "Cause" : NULL, ALIGN_LEFT },
        { "scope", "Scope", ALIGN_LEFT },
        { "name", "Function", ALIGN_LEFT },
    };
    return table_new("functions", columns, G_N_ELEMENTS(columns));
}

static void add_change(Table *table, Change change)
{
    table_percent(table, change.before);
    table_percent(table, change.after);
    table_cell(table, json_real(change.after - change.before), "%+.1f",
               change.after - change.before);
    table_cell(table, json_real(change.margin), "\u00b1%.1f", change.margin);
}

/* With two decimals, or as many as it takes to show `change`. */
static Number show_amount(double amount, double change)
{
    double step = fabs(change) > 0 ? fabs(change) : fabs(amount);
    double scale = step > 0 ? fmax(100, pow(10, -floor(log10(step)))) : 100;
    double rounded = round(scale * amount) / scale;
    bool hides_change = step < fabs(amount) / 1000;
    return isnan(amount)                         ? (Number){ "-" }
           : hides_change && fabs(amount) < 1000 ? number_plain(rounded)
                                                 : number_grouped(rounded);
}

/* People see only the second cell. */
static void add_amounts(Table *table, Amounts amounts)
{
    Number before = show_amount(amounts.before, amounts.after - amounts.before);
    Number after = show_amount(amounts.after, amounts.after - amounts.before);
    bool differ = !g_str_equal(before.text, after.text);
    table_cell(table, number_json(amounts.before), "%s", "");
    table_cell(table, number_json(amounts.after), "%s%s%s", differ ? before.text : "",
               differ ? " \u2192 " : "", after.text);
}

static void add_calls(Table *table, CallChange change)
{
    double rise = change.cost.after - change.cost.before;
    table_cell(table, number_json(change.cost.before), "%s",
               show_amount(change.cost.before, rise).text);
    table_cell(table, number_json(change.cost.after), "%s",
               show_amount(change.cost.after, rise).text);
    table_cell(table, number_json(rise), "%s%s", rise < 0 ? "-" : "+",
               show_amount(fabs(rise), rise).text);
    add_amounts(table, change.calls);
    add_amounts(table, change.per_call);
    table_text(table, change.cause);
}

static void add_function(Table *table, const Comparison *comparison, const FunctionChange *function)
{
    bool has_total = comparison->total_kind != TOTAL_NONE;
    const char *verdict = VERDICTS[function->verdict].name;
    table_cell(table, json_string(verdict), "%s",
               has_total ? verdict : VERDICTS[function->verdict].of_share);
    table_tone(table, VERDICTS[function->verdict].tone);
    add_change(table, function->cost);
    add_change(table, function->share);
    add_calls(table, comparison->counts ? comparison_call_change(comparison, function)
                                        : (CallChange){ 0 });
    table_text(table, function->inclusive ? "inclusive" : "own");
    table_name(table, comparison->labels, function->name);
}

static json_t *total_to_json(const Comparison *comparison)
{
    if (comparison->total_kind == TOTAL_NONE)
        return json_null();
    Change total = comparison->total;
    double after = comparison_total(comparison, comparison->after);
    if (comparison->total_kind == TOTAL_LOAD && comparison->new_hides_idle)
        after = total.after = total.margin = NAN;
    return json_pack("{ss sf so so so ss}", "unit", comparison_total_unit(comparison), "base",
                     comparison_total(comparison, comparison->before), "new", number_json(after),
                     "change_percent", number_json(total.after - total.before), "margin_percent",
                     number_json(total.margin), "verdict",
                     VERDICTS[comparison->total_verdict].name);
}

static const char *filter_options(const Comparison *comparison)
{
    return comparison->rules.filter ? filter_text(comparison->rules.filter) : NULL;
}

static void add_json_keys(Table *table, const Comparison *comparison, const char *headline)
{
    static const char *const outcomes[] = { [OUTCOME_PASS] = "pass",
                                            [OUTCOME_REGRESSION] = "regression",
                                            [OUTCOME_UNDECIDED] = "undecided" };
    ComparisonOutcome outcome = comparison_outcome(comparison);
    bool short_of_samples = comparison_undecided_reason(comparison) == UNDECIDED_SHORTFALL &&
                            comparison->shortfall.samples > 1;
    table_set(table, "outcome", json_string(outcomes[outcome]));
    table_set(table, "headline", json_string(headline));
    table_set(table, "samples_needed",
              number_json(short_of_samples ? comparison_samples_needed(comparison) : NAN));
    table_set(table, "threshold_percent", number_json(comparison->rules.total_threshold));
    table_set(table, "share_threshold_points", number_json(comparison->rules.share_threshold));
    table_set(table, "filter", json_pack("s?", filter_options(comparison)));
    table_set(table, "total", total_to_json(comparison));
    table_set(table, "worst", worst_to_json(&comparison->worst));
    table_set(table, "base", run_to_json(run_group_run(comparison->before)));
    table_set(table, "new", run_to_json(run_group_run(comparison->after)));
}

static char *describe_passes(const Comparison *comparison)
{
    const Run *before = run_group_run(comparison->before),
              *after = run_group_run(comparison->after);
    if (!before->from || !after->from)
        return g_strdup("");
    return g_strdup_printf(" in %s \u2192 %s passes", number_grouped((double)before->passes).text,
                           number_grouped((double)after->passes).text);
}

static void add_captions(Table *table, const Comparison *comparison, const char *headline)
{
    g_autofree char *total = comparison_total_line(comparison);
    table_caption(table, "%s", headline);
    if (filter_options(comparison))
        table_caption(table, "Of what is left after %s", filter_options(comparison));
    if (total)
        table_caption(table, "Total: %s", total);
    g_autofree char *worst = worst_line(&comparison->worst);
    if (worst)
        table_caption(table, "Costliest pass: %s", worst);
    g_autofree char *passes = describe_passes(comparison);
    table_caption(table, "Compared: %s \u2192 %s %s%s",
                  number_grouped(run_group_count(comparison->before, COUNTER_ALL)).text,
                  number_grouped(run_group_count(comparison->after, COUNTER_ALL)).text,
                  run_weight_name(run_group_run(comparison->before)), passes);
}

static double truncated_percent(const RunGroup *group)
{
    return 100 * (double)run_group_run(group)->truncated /
           fmax((double)run_group_run(group)->samples, 1);
}

static void add_caveats(Table *table, const Comparison *comparison)
{
    if (comparison_outcome(comparison) == OUTCOME_UNDECIDED) {
        g_autofree char *advice = comparison_advice(comparison);
        table_note(table, "%s", advice);
    }
    g_autofree char *moved = comparison_moved_line(comparison);
    if (moved)
        table_note(table, "%s", moved);
    if (comparison->total_kind == TOTAL_NONE)
        table_note(table, "The totals are taken as equal, so a speed-up in one function raises "
                          "the shares of the others.");
    if (run_group_run(comparison->before)->wall || run_group_run(comparison->after)->wall)
        table_note(table, "Tasks that were ready or waiting are left out: only time on a core "
                          "is compared.");
    if (comparison->unordered)
        table_note(table, "A folded file has no order, so its samples are taken as independent.");
    double before = truncated_percent(comparison->before),
           after = truncated_percent(comparison->after);
    if (fabs(after - before) > comparison->rules.share_threshold)
        table_note(table,
                   "Truncated stacks went from %.1f%% to %.1f%%, which shifts inclusive costs.",
                   before, after);
}

static void explain_counts(Table *table, const Comparison *comparison, bool listed)
{
    const Counts *counts = comparison->counts;
    g_autofree char *unit = comparison_counted_unit(comparison);
    if (!listed)
        table_note(table, "No function changed.");
    else if (comparison->total_kind != TOTAL_NONE)
        table_note(table, "Costs are instructions %s.", unit);
    if (comparison->longest)
        table_note(table,
                   "Only the passes that all runs reached are compared, which leaves out the last "
                   "%s of %s. To compare more, record both with the same --passes.",
                   number_grouped((double)batched_run_passes_left_out(comparison->longest)).text,
                   batched_run_name(comparison->longest));
    if (counts->before.is_saturated && counts->after.is_saturated)
        table_note(table, "Both runs were busy until their time was up, so they may have done "
                          "different work. To compare the same, record with --from and --until.");
}

static double change_of_cost(const FunctionChange *function)
{
    return fabs(function->cost.after - function->cost.before);
}

/* In a count the smallest change is sure, so most are beside the point. */
static double least_change_shown(const Comparison *comparison)
{
    static const double SHARE_OF_LARGEST = 0.01;
    double largest = 0;
    for (guint i = 0; i < comparison->functions->len; i++)
        largest =
            fmax(largest, change_of_cost(&g_array_index(comparison->functions, FunctionChange, i)));
    return SHARE_OF_LARGEST * largest;
}

/* Returns whether it added any. */
static bool add_functions(Table *table, const Comparison *comparison, bool all)
{
    g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);
    double least = least_change_shown(comparison);
    size_t left_out = 0;
    for (guint i = 0; i < comparison->functions->len; i++) {
        const FunctionChange *function = &g_array_index(comparison->functions, FunctionChange, i);
        if (!all && function->verdict == VERDICT_SAME)
            continue;
        bool is_minor = function->verdict != VERDICT_REGRESSION && change_of_cost(function) < least;
        if (!all && comparison->counts &&
            (is_minor || g_hash_table_contains(listed, function->name))) {
            left_out++;
            continue;
        }
        add_function(table, comparison, function);
        g_hash_table_add(listed, (void *)(uintptr_t)function->name);
    }
    if (left_out)
        table_note(table, "%zu more %s small, or of a function above; --all shows every row.",
                   left_out, left_out > 1 ? "changes are" : "change is");
    return g_hash_table_size(listed) > 0;
}

static void write_table(const Comparison *comparison, Format format, bool all, FILE *stream)
{
    g_autoptr(Table) table = begin_table(comparison);
    bool listed = add_functions(table, comparison, all);
    bool has_total = comparison->total_kind != TOTAL_NONE;
    g_autofree char *headline = comparison_headline(comparison);
    add_captions(table, comparison, headline);
    add_json_keys(table, comparison, headline);
    if (comparison->counts)
        explain_counts(table, comparison, listed);
    else if (listed)
        table_note(table, "%s A change beyond its margin is more than chance.",
                   has_total ? "Costs are in percent of the base total."
                             : "Shares are in percent of all samples.");
    else
        table_note(table, "No %s changed by more than chance.", has_total ? "function" : "share");
    add_caveats(table, comparison);
    table_write(table, format, stream);
}

static double margin_of_stacks(const void *comparison, const StackId *stacks, size_t count)
{
    return comparison_margin(comparison, stacks, count);
}

static void write_flame_graph(const Comparison *comparison, FILE *stream)
{
    g_autofree double *before = comparison_stack_costs(comparison, comparison->before);
    g_autofree double *after = comparison_stack_costs(comparison, comparison->after);
    g_autofree char *title = comparison_headline(comparison);
    g_autofree char *total = comparison_total_line(comparison);
    const char *filter = filter_options(comparison);
    g_autofree char *subtitle =
        g_strconcat("Total: ", total ? total : "unknown, and taken as equal",
                    filter ? "; after " : "", filter, NULL);
    double strong_change = 2 * fmax(comparison->rules.share_threshold, 1);
    flame_write_change(&(FlameChange){ comparison->stacks, before, after, strong_change, title,
                                       subtitle, margin_of_stacks, comparison },
                       stream);
}

static void write_folded(const Comparison *comparison, FILE *stream)
{
    size_t count = profile_stack_count(comparison->stacks);
    g_autofree double *before = g_new(double, count);
    g_autofree double *after = g_new(double, count);
    for (StackId id = 0; id < count; id++) {
        before[id] = run_group_stack_weight(comparison->before, id);
        after[id] = run_group_stack_weight(comparison->after, id);
    }
    folded_write_pairs(comparison->stacks, before, after, stream);
}

void comparison_write(const Comparison *comparison, Format format, bool all, FILE *stream)
{
    if (format == FORMAT_SVG)
        write_flame_graph(comparison, stream);
    else if (format == FORMAT_FOLDED)
        write_folded(comparison, stream);
    else
        write_table(comparison, format, all || format == FORMAT_JSON, stream);
}
