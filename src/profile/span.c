#include "profile/span.h"

#include <math.h>

#include "profile/filter.h"

struct TimeSpan {
    const Profile *source;
    Profile *part;
    Filter *everything;
    FilterMap *map;
    double from, until; /* as asked for */
    double start, end;  /* as they turn out */
    double latest;      /* the time of the latest sample */
    bool has_begun;
    bool has_open_pass; /* a sample has come since the last pass */
};

/* A sample's time is a sum of microseconds, and rounding must not move it across an end. */
static int compare_with_span(const TimeSpan *span, double time)
{
    time += 0.5e-6;
    return (time >= span->until) - (time < span->from);
}

/* Counts are stored in steps, each with the time of its start, so the span is of whole steps. */
static bool is_counted(const TimeSpan *span)
{
    return profile_run(span->source)->mode == MODE_COUNT;
}

static void begin(TimeSpan *span)
{
    if (span->has_begun)
        return;
    run_merge_settings(profile_edit_run(span->part), profile_run(span->source), true);
    span->start = is_counted(span) ? span->latest : span->from;
    span->has_begun = true;
}

static void take_sample(void *data, const ProfileSample *sample)
{
    TimeSpan *span = data;
    int place = compare_with_span(span, sample->time);
    span->latest = sample->time;
    if (place > 0)
        span->end = MIN(span->end, is_counted(span) ? sample->time : span->until);
    if (place != 0)
        return;
    begin(span);
    ProfileSample moved = *sample;
    moved.time = MAX(sample->time - span->start, 0);
    filter_map_add(span->map, &moved);
    span->has_open_pass = true;
}

/* A pass belongs to the span that it begins in. */
static void take_pass(void *data, const ProfilePass *pass)
{
    TimeSpan *span = data;
    double start = pass->end > 0 && !is_counted(span) ? pass->start : span->latest;
    bool belongs = compare_with_span(span, start) == 0;
    if (!belongs && !span->has_open_pass)
        return;
    begin(span);
    ProfilePass moved = belongs ? *pass : (ProfilePass){ .kind = PASS_CUT };
    moved.start = MAX(pass->start - span->start, 0);
    moved.end = MAX(pass->end - span->start, 0);
    profile_edit_run(span->part)->passes += moved.kind != PASS_CUT;
    profile_add_pass(span->part, moved);
    span->has_open_pass = false;
}

TimeSpan *span_new(Profile *source, double from, double until, const char *text)
{
    TimeSpan *span = g_new(TimeSpan, 1);
    *span = (TimeSpan){ .source = source,
                        .part = profile_new_excerpt(source, EXCERPT_TIME, text),
                        .everything = filter_new((FilterRules){ .function = NULL }, NULL),
                        .from = from,
                        .until = until,
                        .end = INFINITY };
    span->map = filter_map_new(span->everything, source, span->part);
    profile_listen(source, (ProfileListener){ take_sample, take_pass, .data = span });
    return span;
}

void span_free(TimeSpan *span)
{
    if (!span)
        return;
    filter_map_free(span->map);
    filter_free(span->everything);
    profile_free(span->part);
    g_free(span);
}

Profile *span_output(const TimeSpan *span)
{
    return span->part;
}

/* What the summary counts without a time, such as resets, stays that of the whole run. */
static void summarize(TimeSpan *span)
{
    const Run *whole = profile_run(span->source);
    Run *run = profile_edit_run(span->part);
    uint64_t passes = run->passes;
    run_merge_settings(run, whole, true);
    run_merge_summary(run, whole, true);
    run->passes = passes;
    double end = is_counted(span) ? span->end : span->until;
    run->seconds = MAX(MIN(whole->seconds, end) - span->start, 0);
    run->halted_seconds *= whole->seconds > 0 ? run->seconds / whole->seconds : 0;
    run->halts_timed = run->start_to_exit = run->all_calls_timed = false;
}

bool span_finish(TimeSpan *span, GError **error)
{
    const char *text = profile_filter_text(span->part);
    filter_map_flush(span->map);
    summarize(span);
    if (profile_weight(span->source) == 0)
        return true;
    if (profile_run(span->source)->mode == MODE_UNKNOWN)
        return fail(error, FAILURE_INPUT,
                    "%s needs times, which a folded file or a merge of unlike runs lacks\n"
                    "hint: give one recording, from `fpprof sample --save FILE`",
                    text);
    if (profile_weight(span->part) > 0)
        return true;
    return fail(error, FAILURE_NO_DATA, "%s has no samples\nhint: %sthe last is at %.6g s", text,
                is_counted(span) ? "counts come in steps of a pass, or of 0.1 s or more, and " : "",
                span->latest);
}
