#include "commands/stack/bound_table.h"

#include <inttypes.h>

#include "base/error.h"
#include "commands/stack/gate.h"
#include "elf/source.h"

static const TableColumn STACK_COLUMNS[] = {
    { "index", "#", ALIGN_RIGHT },          { "name", "Stack", ALIGN_LEFT },
    { "kind", "Kind", ALIGN_LEFT },         { "size", "Size", ALIGN_RIGHT },
    { "bound", "Bound", ALIGN_RIGHT },      { "percent", "Share", ALIGN_RIGHT },
    { "path", "Deepest path", ALIGN_LEFT }, { "path_bytes", NULL, ALIGN_LEFT },
    { "task", NULL, ALIGN_LEFT },           { "unresolved", NULL, ALIGN_LEFT },
};

static const TableColumn CAUSE_COLUMNS[] = {
    { "stacks", "No bound for", ALIGN_LEFT },
    { "cause", "Because of", ALIGN_LEFT },
};

static const char *const KIND_NAMES[] = {
    [BOUND_MAIN] = "main", [BOUND_HANDLER] = "handler", [BOUND_TASK] = "task"
};

enum { MAX_CAUSES_SHOWN = 40, MAX_NAMES_SHOWN = 3, MAX_OPTIONS_SHOWN = 12 };

typedef struct {
    const Image *image;
    const Labels *labels;
} Naming;

static const StackBound *stack_at(const Bounds *bounds, guint index)
{
    return &g_array_index(bounds->stacks, StackBound, index);
}

static json_t *bytes_to_json(int64_t bytes)
{
    return bytes == NO_BOUND ? json_null() : json_integer(bytes);
}

static json_t *sentences_to_json(const GPtrArray *sentences)
{
    json_t *array = json_array();
    for (guint i = 0; i < sentences->len; i++)
        json_array_append_new(array, json_string(sentences->pdata[i]));
    return array;
}

static bool is_interrupt(const GArray *path, guint index)
{
    return g_str_equal(g_array_index(path, PathStep, index).name, "[interrupt]");
}

static ProfileFrame frame_of(const Image *image, const PathStep *step)
{
    ProfileFrame frame = { .name = step->name };
    if (step->is_function)
        frame.definition = image_definition_at(image, step->entry, 0);
    return frame;
}

/* All that the table names. */
static Profile *collect_names(const Bounds *bounds, const Image *image)
{
    Profile *names = profile_new();
    for (guint i = 0; i < bounds->stacks->len; i++) {
        const StackBound *stack = stack_at(bounds, i);
        if (stack->path->len == 0)
            profile_intern_frame(names, (ProfileFrame){ .name = stack->name });
        for (guint j = 0; j < stack->path->len; j++)
            profile_intern_frame(names, frame_of(image, &g_array_index(stack->path, PathStep, j)));
    }
    return names;
}

static const char *label_of(const Naming *naming, const PathStep *step)
{
    ProfileFrame frame = frame_of(naming->image, step);
    return labels_of_frame(naming->labels, &frame);
}

/* A stack that is named after its first function has that one's label. */
static const char *stack_label(const Naming *naming, const StackBound *stack)
{
    for (guint i = 0; i < stack->path->len; i++) {
        const PathStep *step = &g_array_index(stack->path, PathStep, i);
        if (stack->kind != BOUND_MAIN && g_str_equal(step->name, stack->name))
            return label_of(naming, step);
    }
    return labels_get(naming->labels, stack->name);
}

/* The handlers on a main stack have rows of their own, so people get only their sum. */
static void add_path(Table *table, const Naming *naming, const StackBound *stack)
{
    json_t *names = json_array(), *sizes = json_array();
    g_autoptr(GString) text = g_string_new(NULL);
    int64_t nested = 0;
    unsigned handlers = 0;
    for (guint i = 0; i < stack->path->len; i++) {
        const PathStep *step = &g_array_index(stack->path, PathStep, i);
        json_array_append_new(names, json_string(step->name));
        json_array_append_new(sizes, json_integer(step->bytes));
        handlers += stack->kind == BOUND_MAIN && is_interrupt(stack->path, i);
        if (handlers)
            nested += step->bytes;
        else
            g_string_append_printf(text, "%s%s %" PRId64, i ? " > " : "", label_of(naming, step),
                                   step->bytes);
    }
    if (handlers)
        g_string_append_printf(text, " > [%u handler%s] %" PRId64, handlers,
                               handlers > 1 ? "s" : "", nested);
    table_cell(table, names, "%s", text->len ? text->str : "-");
    table_cell(table, sizes, "-");
}

static void add_stack(Table *table, const Naming *naming, guint index, const StackBound *stack)
{
    table_integer(table, index);
    table_cell(table, json_string(stack->name), stack->task ? "%s (%s)" : "%s",
               stack_label(naming, stack), stack->task);
    table_text(table, KIND_NAMES[stack->kind]);
    if (stack->size)
        table_integer(table, stack->size);
    else
        table_text(table, NULL);
    if (stack->bound == NO_BOUND)
        table_cell(table, json_null(), "none");
    else
        table_integer(table, stack->bound);
    if (stack->size && stack->bound != NO_BOUND)
        table_percent(table, 100 * (double)stack->bound / stack->size);
    else
        table_text(table, NULL);
    add_path(table, naming, stack);
    table_text(table, stack->task);
    table_cell(table, sentences_to_json(stack->unresolved), "-");
    if (stack->size && stack->bound > stack->size)
        table_tone(table, TONE_BAD);
}

static void add_cause(Table *table, const Bounds *bounds, const char *cause)
{
    g_autoptr(GString) names = g_string_new(NULL);
    json_t *indices = json_array();
    for (guint i = 0; i < bounds->stacks->len; i++) {
        const StackBound *stack = stack_at(bounds, i);
        if (!g_ptr_array_find_with_equal_func(stack->unresolved, cause, g_str_equal, NULL))
            continue;
        json_array_append_new(indices, json_integer(i));
        if (json_array_size(indices) <= MAX_NAMES_SHOWN)
            g_string_append_printf(names, "%s%u", names->len ? ", " : "#", i);
    }
    if (json_array_size(indices) > MAX_NAMES_SHOWN)
        g_string_append_printf(names, " and %zu more", json_array_size(indices) - MAX_NAMES_SHOWN);
    table_cell(table, indices, "%s", names->str);
    table_text(table, cause);
}

static void note_options(Table *table, const GArray *wanted)
{
    static const char *const FORMS[][2] = {
        [CLAIM_CALLS] = { "--calls", "CALLEE,..." },
        [CLAIM_RECURSION] = { "--recursion", "N" },
        [CLAIM_DEPTH] = { "--assume", "BYTES" },
    };
    g_autoptr(GString) options = g_string_new(NULL);
    for (guint i = 0; i < MIN(wanted->len, MAX_OPTIONS_SHOWN); i++) {
        const Claim *claim = &g_array_index(wanted, Claim, i);
        g_autofree char *value = g_strdup_printf("%s=%s", claim->function, FORMS[claim->kind][1]);
        g_autofree char *quoted = g_shell_quote(value);
        g_string_append_printf(options, " %s %s", FORMS[claim->kind][0], quoted);
    }
    if (wanted->len > MAX_OPTIONS_SHOWN)
        g_string_append_printf(options, " and %u more", wanted->len - MAX_OPTIONS_SHOWN);
    table_note(table, "Say what the ELF does not show by adding:%s", options->str);
}

/* Each once, however many stacks it concerns. */
static Table *causes_table_new(const Bounds *bounds)
{
    Table *causes = table_new("causes", CAUSE_COLUMNS, G_N_ELEMENTS(CAUSE_COLUMNS));
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < bounds->stacks->len; i++) {
        const GPtrArray *unresolved = stack_at(bounds, i)->unresolved;
        for (guint j = 0; j < unresolved->len; j++)
            if (g_hash_table_add(seen, unresolved->pdata[j]) &&
                g_hash_table_size(seen) <= MAX_CAUSES_SHOWN)
                add_cause(causes, bounds, unresolved->pdata[j]);
    }
    if (g_hash_table_size(seen) > MAX_CAUSES_SHOWN)
        table_note(causes, "There are %u causes in all, which JSON has in `unresolved`.",
                   g_hash_table_size(seen));
    if (bounds->wanted->len)
        note_options(causes, bounds->wanted);
    return causes;
}

static json_t *functions_to_json(const GArray *functions)
{
    json_t *array = json_array();
    for (guint i = 0; i < functions->len; i++) {
        const FunctionBound *function = &g_array_index(functions, FunctionBound, i);
        json_array_append_new(array, json_pack("{ss sI so so}", "name", function->name, "address",
                                               (json_int_t)function->entry, "frame",
                                               bytes_to_json(function->frame), "bound",
                                               bytes_to_json(function->bound)));
    }
    return array;
}

Table *bound_table_new(const Bounds *bounds, const Image *image)
{
    g_autoptr(Profile) names = collect_names(bounds, image);
    g_autoptr(Labels) labels = labels_new(names, (Detail){ .qualify = true });
    Table *table = table_new("stacks", STACK_COLUMNS, G_N_ELEMENTS(STACK_COLUMNS));
    for (guint i = 0; i < bounds->stacks->len; i++)
        add_stack(table, &(Naming){ image, labels }, i, stack_at(bounds, i));
    Table *causes = causes_table_new(bounds);
    table_append(table, causes);
    for (guint i = 0; i < bounds->unlisted->len; i++)
        table_note(causes, "Tasks may be missing: %s. Name them with --task.",
                   (const char *)bounds->unlisted->pdata[i]);
    for (guint i = 0; i < bounds->assumptions->len; i++)
        table_note(causes, "It is assumed that %s.", (const char *)bounds->assumptions->pdata[i]);
    table_set(table, "functions", functions_to_json(bounds->functions));
    return table;
}

/* A handler has no stack of its own, so only a limit that names it applies. */
static bool applies(const StackLimit *limit, const StackBound *stack)
{
    return limit->name_length ? stack_limit_names(limit, stack->name) ||
                                    (stack->task && stack_limit_names(limit, stack->task))
                              : stack->kind != BOUND_HANDLER;
}

static void judge(const StackLimit *limit, const StackBound *stack, GString *over,
                  GString *undecided)
{
    double max = limit->is_percent ? limit->max * stack->size / 100 : limit->max;
    if (stack->bound == NO_BOUND)
        g_string_append_printf(undecided, "\n  %s has no bound (--limit %s): %s", stack->name,
                               limit->text, (const char *)stack->unresolved->pdata[0]);
    else if (limit->is_percent && !stack->size)
        g_string_append_printf(undecided, "\n  %s has no known size (--limit %s)", stack->name,
                               limit->text);
    else if ((double)stack->bound > max)
        g_string_append_printf(over, "\n  %s may use %" PRId64 " bytes (--limit %s)", stack->name,
                               stack->bound, limit->text);
}

static bool judge_all(const StackLimit *limit, const Bounds *bounds, GString *over,
                      GString *undecided, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    bool matches = false;
    for (guint i = 0; i < bounds->stacks->len; i++) {
        g_string_append_printf(names, "%s%s", i ? ", " : "", stack_at(bounds, i)->name);
        if (applies(limit, stack_at(bounds, i))) {
            matches = true;
            judge(limit, stack_at(bounds, i), over, undecided);
        }
    }
    if (!limit->name_length && bounds->unlisted->len)
        g_string_append_printf(undecided, "\n  tasks that are not listed (--limit %s)",
                               limit->text);
    return matches || fail(error, FAILURE_INPUT, "--limit %s names no stack\nhint: there are %s",
                           limit->text, names->str);
}

bool bound_limits_hold(const GArray *limits, const Bounds *bounds, GError **error)
{
    g_autoptr(GString) over = g_string_new(NULL);
    g_autoptr(GString) undecided = g_string_new(NULL);
    for (guint i = 0; i < limits->len; i++)
        if (!judge_all(&g_array_index(limits, StackLimit, i), bounds, over, undecided, error))
            return false;
    if (over->len)
        return fail(error, FAILURE_GATE, "over the limit:%s", over->str);
    return !undecided->len || fail(error, FAILURE_NO_DATA,
                                   "these stacks could not be checked:%s\n"
                                   "hint: see the table; a size can be given as --task ENTRY=BYTES "
                                   "or --limit NAME=BYTES",
                                   undecided->str);
}
