#include "cli/limit_option.h"

#include <math.h>
#include <stdio.h>

#include "cli/function_name.h"
#include "output/number.h"
#include "output/worst_pass.h"
#include "profile/reader.h"

typedef struct {
    const char *text;
    char *function;
    double cost;
} Limit;

/* What a profile knows about one limit. */
typedef struct {
    const char *kind; /* "pass" or "call" */
    double seen;
    CostBounds bounds;
    const char *advice; /* if the bounds differ */
} Costliest;

void limit_option_add(LimitOption *option, Options *options, OptionSection section)
{
    const GOptionEntry entries[] = {
        { "limit", 0, 0, G_OPTION_ARG_STRING_ARRAY, &option->texts,
          "Fail if a pass or call took more cycles (on QEMU, instructions); repeatable",
          "FUNCTION=COST" },
        { 0 },
    };
    options_add(options, section, entries);
}

static guint count_limits(const LimitOption *option)
{
    return option->limits ? option->limits->len : 0;
}

static Limit *limit_at(const LimitOption *option, guint index)
{
    return &g_array_index(option->limits, Limit, index);
}

void limit_option_clear(LimitOption *option)
{
    for (guint i = 0; i < count_limits(option); i++)
        g_free(limit_at(option, i)->function);
    g_clear_pointer(&option->limits, g_array_unref);
}

bool limit_option_parse(LimitOption *option, GError **error)
{
    option->limits = option->texts ? g_array_new(FALSE, FALSE, sizeof(Limit)) : NULL;
    for (char **text = option->texts; text && *text; text++) {
        const char *sign = strrchr(*text, '=');
        Limit limit = { .text = *text };
        if (!sign || sign == *text || !reader_parse_weight(sign + 1, &limit.cost))
            return fail(error, FAILURE_INPUT,
                        "--limit cannot be '%s'\n"
                        "hint: give a function and its cycles, or on QEMU its instructions, as in "
                        "frame=50000",
                        *text);
        limit.function = g_strndup(*text, sign - *text);
        g_array_append_val(option->limits, limit);
    }
    return true;
}

char *limit_option_first(const LimitOption *option)
{
    return option->limits ? limit_at(option, 0)->function : NULL;
}

static bool fail_unmeasured(const Limit *limit, const char *start, GError **error)
{
    if (!start)
        return fail(error, FAILURE_NO_DATA,
                    "--limit %s: the run has no passes, and no count of whole calls\n"
                    "hint: record it with --call %s",
                    limit->text, limit->function);
    return fail(error, FAILURE_INPUT,
                "--limit %s: only the passes of %s are measured\n"
                "hint: name that function, or use --mode count, which measures every call",
                limit->text, start);
}

bool limit_option_resolve(LimitOption *option, const Image *image, const char *start, bool counts,
                          GError **error)
{
    if (option->limits && !image)
        return fail(error, FAILURE_INPUT,
                    "--limit needs the firmware's ELF file\nhint: add --elf app.elf");
    for (guint i = 0; i < count_limits(option); i++) {
        Limit *limit = limit_at(option, i);
        Entries entries;
        if (g_strcmp0(limit->function, start) == 0)
            continue;
        if (!function_name_entries(image, "--limit", limit->function, &entries, error))
            return false;
        if (!counts)
            return fail_unmeasured(limit, start, error);
        g_free(limit->function);
        limit->function = g_strdup(function_name_shown(image, &entries));
    }
    return true;
}

/* Its own recursion does not count. */
static bool ran_inlined(const Profile *profile, const char *function)
{
    for (StackId id = 0; id < profile_stack_count(profile); id++) {
        const ProfileStack *stack = profile_stack(profile, id);
        for (size_t i = 0; i < stack->depth; i++) {
            const ProfileFrame *frame = profile_frame(profile, stack->frames[i]);
            if (!g_str_equal(frame->name, function))
                continue;
            if (frame->inlined)
                return true;
            break;
        }
    }
    return false;
}

static bool fail_uncalled(const Limit *limit, const Profile *profile, GError **error)
{
    Suggestion suggestion = { .typed = limit->function };
    const char *name;
    json_t *call;
    json_object_foreach(profile_costliest_calls(profile), name, call)
        suggestion_consider(&suggestion, name);
    g_autofree char *hint = suggestion_hint(&suggestion);
    return fail(error, FAILURE_NO_DATA,
                "--limit %s: no function of that name was called\n%s"
                "hint: one that is inlined has no calls; mark it noinline",
                limit->text, hint);
}

static bool find_costliest(const Limit *limit, const Profile *profile, Costliest *costliest,
                           GError **error)
{
    const Run *run = profile_run(profile);
    if (g_strcmp0(limit->function, run->from) == 0) {
        *costliest = (Costliest){ run->passes_are_calls ? "call" : "pass", run_max_pass(run),
                                  run_worst_pass(run), worst_pass_advice(run) };
        return true;
    }
    if (!run->all_calls_timed)
        return fail_unmeasured(limit, run->from, error);
    const json_t *call = json_object_get(profile_costliest_calls(profile), limit->function);
    if (!call)
        return fail_uncalled(limit, profile, error);
    double cost = (double)json_integer_value(json_object_get(call, "cost"));
    const char *advice = ran_inlined(profile, limit->function)
                             ? "Some of its calls were inlined. Mark it noinline."
                         : json_is_true(json_object_get(call, "partial"))
                             ? "A call was not followed to its end. Record it with --call."
                             : NULL;
    *costliest = (Costliest){ "call", cost, { cost, advice ? INFINITY : cost }, advice };
    return true;
}

static bool judge(const Limit *limit, const Profile *profile, GError **error)
{
    const Run *run = profile_run(profile);
    Costliest costliest = { 0 };
    if (!find_costliest(limit, profile, &costliest, error))
        return false;
    g_autofree char *finding =
        isnan(costliest.seen)
            ? g_strdup_printf("no %s was timed", costliest.kind)
            : g_strdup_printf("the costliest %s took %s %s", costliest.kind,
                              number_grouped(costliest.seen).text, run_unit_name(run->unit));
    if (costliest.bounds.low > limit->cost)
        return fail(error, FAILURE_GATE, "over --limit %s: %s", limit->text, finding);
    if (costliest.bounds.high > limit->cost)
        return fail(error, FAILURE_NO_DATA, "--limit %s is undecided: %s\nhint: %s", limit->text,
                    finding, costliest.advice);
    if (run->crashes)
        return fail(error, FAILURE_TARGET,
                    "--limit %s is undecided: the firmware crashed, hung or failed\n"
                    "hint: that run's messages have the backtrace; fix it and record again",
                    limit->text);
    fprintf(stderr, "fpprof: within --limit %s: %s\n", limit->text, finding);
    return true;
}

bool limit_option_judge(const LimitOption *option, const Profile *profile, GError **error)
{
    g_autoptr(GError) failures = NULL;
    for (guint i = 0; i < count_limits(option); i++) {
        g_autoptr(GError) failure = NULL;
        if (judge(limit_at(option, i), profile, &failure))
            continue;
        error_add(&failures, failure);
        failures->code = MIN(failures->code, failure->code);
    }
    error_add(error, failures);
    return !failures;
}
