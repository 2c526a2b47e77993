#include "profile/filter.h"

#include "base/text.h"
#include "profile/names.h"

static const char *const OPTION_NAMES[] = { "--focus", "--ignore", "--hide" };

/* A frame's marks: a bit for each PatternKind that matches it, and these. */
enum {
    MARK_FOCUS = 1 << PATTERN_FOCUS,
    MARK_IGNORE = 1 << PATTERN_IGNORE,
    MARK_HIDE = 1 << PATTERN_HIDE,
    MARK_FUNCTION = 1 << PATTERN_KINDS,
    MARK_KNOWN = MARK_FUNCTION << 1
};

typedef struct {
    PatternKind kind;
    const char *text;
    GRegex *regex;
    bool has_matched;
} Pattern;

struct Filter {
    FilterRules rules;
    GArray *patterns;
    unsigned kinds; /* the marks that a frame can get */
    GString *text;
};

typedef struct {
    double weight;
    uint64_t calls;
} Sum;

struct FilterMap {
    Filter *filter;
    const Profile *source;
    Profile *shown;
    GArray *marks;  /* uint8_t, by FrameId */
    GArray *stacks; /* FilteredStack, by StackId; with no fate until it is asked for */
    GArray *sums;   /* by StackId, of the samples that wait for the flush */
};

static void clear_pattern(void *pattern)
{
    g_regex_unref(((Pattern *)pattern)->regex);
}

static void describe(Filter *filter, const char *option, const char *value)
{
    g_autofree char *words = g_strjoin(" ", option, value, NULL);
    g_autofree char *printable = text_printable(words);
    g_string_append_printf(filter->text, "%s%s", filter->text->len ? " " : "", printable);
}

static bool add_pattern(Filter *filter, PatternKind kind, const char *text, GError **error)
{
    /* As a set of letters, [task dsp] would match nearly everything. */
    bool is_marker = frame_role_of_name(text) != ROLE_FUNCTION && !strpbrk(text + 1, "[|*\\");
    g_autofree char *literal = is_marker ? g_regex_escape_string(text, -1) : NULL;
    g_autoptr(GError) cause = NULL;
    Pattern pattern = { kind, text, g_regex_new(literal ? literal : text, 0, 0, &cause), false };
    if (!pattern.regex)
        return fail(error, FAILURE_INPUT,
                    "%s needs a regular expression: %s\n"
                    "hint: write 'a|b' for either name, and a backslash before a literal ( [ * +",
                    OPTION_NAMES[kind], cause->message);
    g_array_append_val(filter->patterns, pattern);
    filter->kinds |= 1u << kind;
    describe(filter, OPTION_NAMES[kind], text);
    return true;
}

Filter *filter_new(FilterRules rules, GError **error)
{
    g_autoptr(Filter) filter = g_new(Filter, 1);
    *filter = (Filter){ rules, g_array_new(FALSE, FALSE, sizeof(Pattern)),
                        rules.function ? MARK_FUNCTION : 0, g_string_new(NULL) };
    g_array_set_clear_func(filter->patterns, clear_pattern);
    /* As in pprof, an empty pattern is none: a script's variable may be unset. */
    for (PatternKind kind = 0; kind < PATTERN_KINDS; kind++)
        for (char **text = rules.patterns[kind]; text && *text; text++)
            if (**text && !add_pattern(filter, kind, *text, error))
                return NULL;
    if (rules.no_idle)
        describe(filter, "--no-idle", NULL);
    if (rules.function)
        describe(filter, "--callers", rules.function);
    return g_steal_pointer(&filter);
}

void filter_free(Filter *filter)
{
    if (!filter)
        return;
    g_array_unref(filter->patterns);
    g_string_free(filter->text, TRUE);
    g_free(filter);
}

const char *filter_text(const Filter *filter)
{
    return filter->text->len ? filter->text->str : NULL;
}

void filter_warn_of_unmatched(const Filter *filter, void (*warn)(const char *format, ...))
{
    for (guint i = 0; i < filter->patterns->len; i++) {
        const Pattern *pattern = &g_array_index(filter->patterns, Pattern, i);
        if (!pattern->has_matched)
            warn("%s '%s' matches no frame of any sample\n"
                 "hint: it is a regular expression for a part of a name, as folded output has it",
                 OPTION_NAMES[pattern->kind], pattern->text);
    }
}

FilterMap *filter_map_new(Filter *filter, const Profile *source, Profile *shown)
{
    FilterMap *map = g_new(FilterMap, 1);
    *map = (FilterMap){ filter,
                        source,
                        shown,
                        g_array_new(FALSE, TRUE, sizeof(uint8_t)),
                        g_array_new(FALSE, TRUE, sizeof(FilteredStack)),
                        g_array_new(FALSE, TRUE, sizeof(Sum)) };
    return map;
}

void filter_map_free(FilterMap *map)
{
    if (!map)
        return;
    g_array_unref(map->marks);
    g_array_unref(map->stacks);
    g_array_unref(map->sums);
    g_free(map);
}

static unsigned match_frame(Filter *filter, const ProfileFrame *frame)
{
    const char *name = frame->name, *function = filter->rules.function;
    unsigned marks = function && frame_answers_to(frame, function) ? MARK_FUNCTION : 0;
    for (guint i = 0; i < filter->patterns->len; i++) {
        Pattern *pattern = &g_array_index(filter->patterns, Pattern, i);
        /* A name that was pasted, such as f(int), does not match itself as an expression. */
        if (g_str_equal(pattern->text, name) || g_regex_match(pattern->regex, name, 0, NULL)) {
            marks |= 1u << pattern->kind;
            pattern->has_matched = true;
        }
    }
    return marks;
}

static unsigned marks_of(FilterMap *map, FrameId id)
{
    if (id >= map->marks->len)
        g_array_set_size(map->marks, profile_frame_count(map->source));
    uint8_t *marks = &g_array_index(map->marks, uint8_t, id);
    if (!*marks)
        *marks = MARK_KNOWN | match_frame(map->filter, profile_frame(map->source, id));
    return *marks;
}

static FilteredStack judge(FilterMap *map, const ProfileStack *stack)
{
    unsigned marks = 0;
    for (size_t i = 0; i < stack->depth; i++)
        marks |= marks_of(map, stack->frames[i]);
    if (marks & MARK_IGNORE || (stack->idle && map->filter->rules.no_idle))
        return (FilteredStack){ .fate = FATE_IGNORED };
    if (map->filter->kinds & (MARK_FOCUS | MARK_FUNCTION) & ~marks)
        return (FilteredStack){ FATE_UNFOCUSED, .is_doubtful = stack->truncated };
    return (FilteredStack){ FATE_KEPT,
                            .is_doubtful = stack->truncated && map->filter->kinds & MARK_IGNORE };
}

static void show_frames(FilterMap *map, const ProfileStack *stack, FilteredStack *filtered)
{
    g_autofree FrameId *frames = g_new(FrameId, stack->depth);
    size_t depth = 0;
    for (size_t i = 0; i < stack->depth; i++) {
        const ProfileFrame *frame = profile_frame(map->source, stack->frames[i]);
        bool is_shown = !(marks_of(map, stack->frames[i]) & MARK_HIDE);
        if (is_shown)
            frames[depth++] = profile_intern_frame(map->shown, *frame);
        if (!frame->inlined)
            filtered->keeps_calls = is_shown;
    }
    if (depth == 0)
        frames[depth++] = profile_intern_frame(
            map->shown, (ProfileFrame){ .name = "[hidden]", .role = ROLE_UNKNOWN });
    filtered->stack = profile_intern_stack(map->shown, frames, depth);
}

FilteredStack filter_map_stack(FilterMap *map, StackId id)
{
    if (id >= map->stacks->len)
        g_array_set_size(map->stacks, profile_stack_count(map->source));
    FilteredStack *filtered = &g_array_index(map->stacks, FilteredStack, id);
    if (!filtered->fate) {
        const ProfileStack *stack = profile_stack(map->source, id);
        *filtered = judge(map, stack);
        if (filtered->fate == FATE_KEPT)
            show_frames(map, stack, filtered);
    }
    return *filtered;
}

static void show_sample(FilterMap *map, ProfileSample sample)
{
    FilteredStack filtered = filter_map_stack(map, sample.stack);
    sample.stack = filtered.stack;
    sample.calls = filtered.keeps_calls ? sample.calls : 0;
    if (filtered.fate == FATE_KEPT)
        profile_add_sample(map->shown, sample);
}

void filter_map_add(FilterMap *map, const ProfileSample *sample)
{
    /* Once there are sums, that has been asked. */
    if (map->sums->len == 0 && profile_wants_each_sample(map->shown)) {
        show_sample(map, *sample);
        return;
    }
    if (sample->stack >= map->sums->len)
        g_array_set_size(map->sums, profile_stack_count(map->source));
    Sum *sum = &g_array_index(map->sums, Sum, sample->stack);
    /* Patterns are known to have matched as soon as a stack has come. */
    if (sum->weight == 0)
        filter_map_stack(map, sample->stack);
    sum->weight += sample->weight;
    sum->calls += sample->calls;
}

void filter_map_flush(FilterMap *map)
{
    for (StackId id = 0; id < map->sums->len; id++) {
        Sum sum = g_array_index(map->sums, Sum, id);
        if (sum.weight > 0 || sum.calls > 0)
            show_sample(map, (ProfileSample){ id, .weight = sum.weight, .calls = sum.calls });
    }
    g_array_set_size(map->sums, 0);
}

Profile *filter_view(Filter *filter, const Profile *source)
{
    Profile *view = profile_new_excerpt(source, EXCERPT_STACKS, filter_text(filter));
    g_autoptr(FilterMap) map = filter_map_new(filter, source, view);
    for (StackId id = 0; id < profile_stack_count(source); id++) {
        const ProfileStack *stack = profile_stack(source, id);
        show_sample(map, (ProfileSample){ id, .weight = stack->weight, .calls = stack->calls });
    }
    run_copy(profile_edit_run(view), profile_run(source));
    return view;
}
