#include "cli/filter_options.h"

#include "base/suggest.h"
#include "cli/command.h"
#include "cli/values.h"
#include "profile/names.h"
#include "profile/reader.h"

void filter_options_clear(FilterOptions *filters)
{
    filter_stage_free(filters->stage);
    slowest_free(filters->slowest);
    span_free(filters->span);
    filter_free(filters->filter);
}

void filter_options_add(FilterOptions *filters, Options *options, FilterKinds kinds)
{
    FilterRules *rules = &filters->rules;
    const struct {
        FilterKinds kind;
        GOptionEntry entry;
    } all[] = {
        { FILTER_STACKS,
          { "focus", 0, 0, G_OPTION_ARG_STRING_ARRAY, &rules->patterns[PATTERN_FOCUS],
            "Keep only the stacks that have such a frame; repeatable", "REGEX" } },
        { FILTER_STACKS,
          { "ignore", 0, 0, G_OPTION_ARG_STRING_ARRAY, &rules->patterns[PATTERN_IGNORE],
            "Drop the stacks that have such a frame; repeatable", "REGEX" } },
        { FILTER_FRAMES,
          { "hide", 0, 0, G_OPTION_ARG_STRING_ARRAY, &rules->patterns[PATTERN_HIDE],
            "Drop such frames, so that their callers get their time; repeatable", "REGEX" } },
        { FILTER_STACKS,
          { "no-idle", 0, 0, G_OPTION_ARG_NONE, &rules->no_idle,
            "Drop the idle samples; CPU load still counts them", NULL } },
        { FILTER_TIME,
          { "time", 0, 0, G_OPTION_ARG_STRING, &filters->time,
            "Only this part of the run, as in 6s..8s, 6s.. or ..500ms", "SPAN" } },
        { FILTER_SLOWEST,
          { "slowest", 0, 0, G_OPTION_ARG_STRING, &filters->slowest_text,
            "Only this share of the passes, the costliest", "PERCENT" } },
        { FILTER_CALLERS,
          { "callers", 0, 0, G_OPTION_ARG_STRING, &rules->function,
            "A table of who calls it and what it calls; in other formats, its stacks",
            "FUNCTION" } },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
        if (kinds & all[i].kind)
            options_add(options, SECTION_FILTERS, (GOptionEntry[]){ all[i].entry, { 0 } });
}

static bool parse_slowest(FilterOptions *filters, GError **error)
{
    const char *text = filters->slowest_text;
    double *percent = &filters->slowest_percent;
    g_autofree char *number = g_strndup(text, strlen(text) - g_str_has_suffix(text, "%"));
    return (reader_parse_weight(number, percent) && *percent > 0 && *percent <= 100) ||
           fail(error, FAILURE_INPUT,
                "--slowest cannot be '%s'\nhint: give a percentage above 0, such as 1", text);
}

bool filter_options_parse(FilterOptions *filters, GError **error)
{
    if (!value_span("--time", filters->time, &filters->from, &filters->until, error) ||
        (filters->slowest_text && !parse_slowest(filters, error)))
        return false;
    filters->filter = filter_new(filters->rules, error);
    return filters->filter != NULL;
}

static Profile *cut_span(FilterOptions *filters, Profile *source)
{
    if (!filters->time)
        return source;
    g_autofree char *text = g_strconcat("--time ", filters->time, NULL);
    filters->span = span_new(source, filters->from, filters->until, text);
    return span_output(filters->span);
}

Profile *filter_options_cut(FilterOptions *filters, Profile *source, GError **error)
{
    filters->whole = source;
    source = cut_span(filters, source);
    if (!filters->slowest_text)
        return source;
    g_autofree char *text = g_strconcat("--slowest ", filters->slowest_text, NULL);
    filters->slowest = slowest_new(source, filters->slowest_percent, text, error);
    return filters->slowest ? slowest_output(filters->slowest) : NULL;
}

Profile *filter_options_choose(FilterOptions *filters, Profile *source)
{
    if (!filter_text(filters->filter))
        return source;
    filters->stage = filter_stage_new(filters->filter, source);
    return filter_stage_output(filters->stage);
}

static bool check_function(const Profile *profile, const char *typed, GError **error)
{
    Suggestion suggestion = { .typed = typed };
    for (FrameId id = 0; id < profile_frame_count(profile); id++) {
        const ProfileFrame *frame = profile_frame(profile, id);
        if (frame_answers_to(frame, typed))
            return true;
        suggestion_consider(&suggestion, frame->name);
    }
    g_autofree char *hint = suggestion_hint(&suggestion);
    return fail(error, FAILURE_NO_DATA,
                "--callers: no sample is in a function called '%s'\n%s"
                "hint: give the name as a table shows it",
                typed, hint);
}

static bool check_effect(const FilterOptions *filters, const Profile *source, GError **error)
{
    /* A pattern that matches only outside the span or the slowest passes is no slip. */
    if (filters->span || filters->slowest)
        profile_free(filter_view(filters->filter, filters->whole));
    filter_warn_of_unmatched(filters->filter, command_warn);
    if (filters->rules.no_idle && !profile_knows_idle(source))
        command_warn("--no-idle: no sample is idle\n"
                     "hint: if the firmware waits in a loop, name it with --idle");
    return !filters->rules.function || check_function(source, filters->rules.function, error);
}

bool filter_options_finish(FilterOptions *filters, GError **error)
{
    if (filters->span && !span_finish(filters->span, error))
        return false;
    if (filters->slowest && !slowest_finish(filters->slowest, command_warn, error))
        return false;
    if (!filters->stage)
        return true;
    const Profile *source = profile_unfiltered(filter_stage_output(filters->stage));
    bool is_known = profile_weight(source) == 0 || check_effect(filters, source, error);
    return filter_stage_finish(filters->stage, is_known ? error : NULL) && is_known;
}
