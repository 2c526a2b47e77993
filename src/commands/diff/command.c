#include "cli/filter_options.h"
#include "cli/outputs.h"
#include "commands/commands.h"
#include "commands/diff/output.h"
#include "commands/diff/text.h"
#include "elf/demangle.h"
#include "output/folded.h"
#include "profile/origin.h"
#include "profile/reader.h"

typedef struct {
    GStrv paths;
    GStrv base_paths;
    GStrv new_paths;
    char *threshold;
    char *share_threshold;
    char *worst_threshold;
    gboolean shares;
    gboolean same_work;
    gboolean no_inline;
    gboolean all_frames;
    gboolean all;
    char *only_base[2], *only_new[2]; /* the lists that plain arguments stand for */
    const Comparison *comparison;     /* of every frame, which decides */
    const Comparison *readable;       /* has the same outcome, and is what people are shown */
} Diff;

static void add_options(Diff *diff, Options *options)
{
    const GOptionEntry entries[] = {
        { "base", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &diff->base_paths,
          "A run from before the change; repeatable", "FILE" },
        { "new", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &diff->new_paths,
          "A run from after the change; repeatable", "FILE" },
        { "threshold", 0, 0, G_OPTION_ARG_STRING, &diff->threshold,
          "Fail if the total rose by more than this (default: 5)", "PERCENT" },
        { "share-threshold", 0, 0, G_OPTION_ARG_STRING, &diff->share_threshold,
          "Fail if a function's share and cost both rose by more than this (default: 2)",
          "POINTS" },
        { "worst-threshold", 0, 0, G_OPTION_ARG_STRING, &diff->worst_threshold,
          "Also fail if the costliest pass rose by more than this", "PERCENT" },
        { "shares", 0, 0, G_OPTION_ARG_NONE, &diff->shares,
          "Gate on shares alone, which say nothing about speed", NULL },
        { "same-work", 0, 0, G_OPTION_ARG_NONE, &diff->same_work,
          "Both runs did the same work at the same rate: their counts are the totals", NULL },
        { "no-inline", 0, 0, G_OPTION_ARG_NONE, &diff->no_inline,
          "Count inlined functions as part of their callers", NULL },
        { "all-frames", 0, 0, G_OPTION_ARG_NONE, &diff->all_frames,
          "Also show the standard library's inlined helpers in tables and flame graphs", NULL },
        { "all", 0, 0, G_OPTION_ARG_NONE, &diff->all, "Also list the functions that did not change",
          NULL },
        { G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &diff->paths, NULL, NULL },
        { 0 },
    };
    options_add(options, SECTION_COMMAND, entries);
}

/* Leaves `threshold` alone if `text` is NULL. */
static bool parse_threshold(const char *option, const char *text, double *threshold, GError **error)
{
    if (!text)
        return true;
    g_autofree char *number = g_strndup(text, strlen(text) - g_str_has_suffix(text, "%"));
    return reader_parse_weight(number, threshold) ||
           fail(error, FAILURE_INPUT,
                "%s cannot be '%s'\nhint: give a number from 0 up, such as 2.5", option, text);
}

static bool parse_rules(const Diff *diff, GateRules *rules, GError **error)
{
    if (diff->shares && diff->same_work)
        return fail(error, FAILURE_INPUT,
                    "--shares ignores the totals that --same-work gives\nhint: choose one");
    rules->shares_only = diff->shares;
    rules->same_work = diff->same_work;
    rules->judges_worst = diff->worst_threshold;
    return parse_threshold("--threshold", diff->threshold, &rules->total_threshold, error) &&
           parse_threshold("--worst-threshold", diff->worst_threshold, &rules->worst_threshold,
                           error) &&
           parse_threshold("--share-threshold", diff->share_threshold, &rules->share_threshold,
                           error);
}

/* Each plain argument stands for --base or --new, whichever is missing. */
static bool assign_paths(Diff *diff, GError **error)
{
    char **path = diff->paths;
    if (path && g_strv_length(path) == (guint)(!diff->base_paths + !diff->new_paths)) {
        if (!diff->base_paths) {
            diff->only_base[0] = *path++;
            diff->base_paths = diff->only_base;
        }
        if (!diff->new_paths) {
            diff->only_new[0] = *path++;
            diff->new_paths = diff->only_new;
        }
    }
    if (!diff->base_paths || !diff->new_paths || (path && *path))
        return fail(
            error, FAILURE_INPUT,
            "name one base and one new profile, or each run with a --base or --new of its own\n"
            "hint: for example, %s",
            diff_command.example);
    return true;
}

/* A run that counted twice would halve the margins. */
static void drop_last_if_repeated(GPtrArray *runs)
{
    const BatchedRun *last = g_ptr_array_index(runs, runs->len - 1);
    for (guint i = 0; i + 1 < runs->len; i++) {
        if (batched_run_repeats(g_ptr_array_index(runs, i), last)) {
            command_warn("%s repeats %s, and is left out\nhint: give each run its own --seed",
                         batched_run_name(last), batched_run_name(g_ptr_array_index(runs, i)));
            g_ptr_array_remove_index(runs, runs->len - 1);
            return;
        }
    }
}

static bool read_runs(GPtrArray *runs, char **paths, const Outputs *outputs, bool *stdin_used,
                      GError **error)
{
    for (char **path = paths; *path; path++) {
        if (g_str_equal(*path, "-") && *stdin_used)
            return fail(error, FAILURE_INPUT,
                        "standard input can give only one run\nhint: name a file for the other");
        *stdin_used |= g_str_equal(*path, "-");
        BatchedRun *run = batched_run_new(*path);
        g_ptr_array_add(runs, run);
        Reader reader = { .profile = batched_run_profile(run), .warn = command_warn };
        if (!outputs_protect_input(outputs, *path, error) || !reader_read(&reader, *path, error))
            return false;
        drop_last_if_repeated(runs);
    }
    return true;
}

/* Names from a recording, from its folded text and from other tools must meet. */
static char *comparable_name(const char *name)
{
    g_autofree char *plain = demangle(name);
    return folded_name(plain);
}

static void write_format(Format format, FILE *stream, void *data)
{
    const Diff *diff = data;
    bool for_people = format != FORMAT_JSON && format != FORMAT_FOLDED;
    comparison_write(for_people ? diff->readable : diff->comparison, format, diff->all, stream);
}

static bool conclude(const Comparison *comparison, GError **error)
{
    ComparisonOutcome outcome = comparison_outcome(comparison);
    if (outcome == OUTCOME_PASS)
        return true;
    g_autofree char *headline = comparison_headline(comparison);
    if (outcome == OUTCOME_REGRESSION)
        return fail(error, FAILURE_GATE, "%s", headline);
    g_autofree char *advice = comparison_advice(comparison);
    return fail(error, FAILURE_NO_DATA, "%s\nhint: %s", headline, advice);
}

/* Whatever such a run measured, it is not what the firmware costs when it works. */
static bool check_no_crash(const GPtrArray *runs, GError **error)
{
    for (guint i = 0; i < runs->len; i++)
        if (profile_run(batched_run_profile(runs->pdata[i]))->crashes)
            return fail(error, FAILURE_TARGET,
                        "the firmware crashed, hung or failed while %s was recorded\n"
                        "hint: that run's messages have the backtrace; fix it and record again",
                        batched_run_name(runs->pdata[i]));
    return true;
}

/* Later passes may do other work, and a faster build makes more of them in the same time. */
static void keep_common_passes(const GPtrArray *before, const GPtrArray *after)
{
    uint64_t common = batched_runs_common_passes(before, after);
    for (guint i = 0; i < before->len; i++)
        batched_run_keep_first_passes(before->pdata[i], common);
    for (guint i = 0; i < after->len; i++)
        batched_run_keep_first_passes(after->pdata[i], common);
}

static bool has_helpers(const GPtrArray *runs)
{
    for (guint i = 0; i < runs->len; i++) {
        const Profile *profile = batched_run_profile(runs->pdata[i]);
        for (FrameId id = 0; id < profile_frame_count(profile); id++)
            if (frame_is_helper(profile_frame(profile, id)))
                return true;
    }
    return false;
}

static bool compare(Diff *diff, const GPtrArray *before, const GPtrArray *after, GateRules rules,
                    Outputs *outputs, GError **error)
{
    Detail detail = { .inlines = !diff->no_inline, .rename = comparable_name };
    g_autoptr(Comparison) comparison = comparison_new(before, after, detail, rules, error);
    if (!comparison)
        return false;
    filter_warn_of_unmatched(rules.filter, command_warn);
    detail.fold_helpers = !diff->all_frames && (has_helpers(before) || has_helpers(after));
    g_autoptr(Comparison) folded =
        detail.fold_helpers ? comparison_new(before, after, detail, rules, NULL) : NULL;
    bool agree = folded && comparison_outcome(folded) == comparison_outcome(comparison);
    diff->comparison = comparison;
    diff->readable = agree ? folded : comparison;
    return outputs_write(outputs, write_format, diff, error) && conclude(diff->readable, error);
}

static bool run_diff(int argc, char **argv, GError **error)
{
    g_autoptr(GPtrArray) before = g_ptr_array_new_with_free_func((GDestroyNotify)batched_run_free);
    g_autoptr(GPtrArray) after = g_ptr_array_new_with_free_func((GDestroyNotify)batched_run_free);
    Diff diff = { 0 };
    g_autoptr(Options) options = options_new();
    add_options(&diff, options);
    g_auto(FilterOptions) filters = { 0 };
    filter_options_add(&filters, options, FILTER_STACKS | FILTER_FRAMES);
    g_autoptr(Outputs) outputs = outputs_new(options, COMPARISON_FORMATS, FORMAT_TABLE);
    GateRules rules = DEFAULT_GATE_RULES;
    bool stdin_used = false;
    if (!command_parse(&diff_command, options, &argc, &argv, error) ||
        !assign_paths(&diff, error) || !parse_rules(&diff, &rules, error) ||
        !filter_options_parse(&filters, error) || !outputs_open(outputs, error) ||
        !read_runs(before, diff.base_paths, outputs, &stdin_used, error) ||
        !read_runs(after, diff.new_paths, outputs, &stdin_used, error) ||
        !check_no_crash(after, error) || !check_no_crash(before, error))
        return false;
    rules.filter = filters.filter;
    keep_common_passes(before, after);
    return compare(&diff, before, after, rules, outputs, error);
}

const Command diff_command = {
    .name = "diff",
    .arguments = "BASE NEW",
    .summary = "Compare two profiles, and fail on a regression",
    .example = "fpprof diff main.fpprof branch.fpprof",
    .more_examples = "fpprof diff main.fpprof branch.fpprof --threshold 2 -o diff.md -o diff.svg",
    .run = run_diff,
};
