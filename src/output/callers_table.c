#include "output/callers_table.h"

#include "output/named_functions.h"
#include "output/number.h"
#include "output/summary.h"
#include "profile/callers.h"
#include "profile/names.h"
#include "profile/origin.h"

typedef struct {
    const Profile *profile;
    const Labels *labels;
    size_t max_rows;
    double weight; /* of the function, with what it calls */
} Layout;

typedef struct {
    const char *key;
    const char *heading;
    const char *no_frame; /* the name of that row */
    bool lines;
} Side;

static double percent_of_all(const Layout *layout, double weight)
{
    return weight > 0 ? 100 * weight / profile_cpu_weight(profile_unfiltered(layout->profile)) : 0;
}

static Table *begin_table(const Run *run, Side side)
{
    bool calls = run->mode == MODE_COUNT;
    const TableColumn columns[] = {
        { "percent", "Share", ALIGN_RIGHT },
        { "percent_of_all", "Of all", ALIGN_RIGHT },
        { "total", summary_weight_heading(run), ALIGN_RIGHT },
        { calls ? "calls" : NULL, calls ? "Calls" : NULL, ALIGN_RIGHT },
        { "name", side.heading, ALIGN_LEFT },
        { side.lines ? "file" : NULL, side.lines ? "Line" : NULL, ALIGN_LEFT },
        { side.lines ? "line" : NULL, NULL, ALIGN_RIGHT },
    };
    return table_new(side.key, columns, G_N_ELEMENTS(columns));
}

static void add_row(Table *table, const Layout *layout, Side side, const Neighbour *neighbour)
{
    ProfileFrame frame =
        neighbour->frame ? *neighbour->frame : (ProfileFrame){ .name = side.no_frame };
    table_percent(table, 100 * neighbour->weight / layout->weight);
    table_percent(table, percent_of_all(layout, neighbour->weight));
    table_cell(table, number_json(neighbour->weight), "%s", number_grouped(neighbour->weight).text);
    table_cell(table, number_json(neighbour->calls), "%s",
               neighbour->calls > 0 ? number_grouped(neighbour->calls).text : "-");
    table_name(table, layout->labels, frame.name);
    table_place(table, frame.file, frame.line);
}

static Table *tabulate(const Layout *layout, Side side, const GArray *neighbours)
{
    Table *table = begin_table(profile_run(layout->profile), side);
    size_t rows = layout->max_rows ? MIN(layout->max_rows, neighbours->len) : neighbours->len;
    double left_out = 0;
    for (size_t i = 0; i < neighbours->len; i++) {
        const Neighbour *neighbour = &g_array_index(neighbours, Neighbour, i);
        if (i < rows)
            add_row(table, layout, side, neighbour);
        else
            left_out += neighbour->weight;
    }
    table_note_left_out(table, neighbours->len - rows, 100 * left_out / layout->weight);
    return table;
}

static void add_captions(Table *table, const Layout *layout, const char *typed)
{
    const Run *run = profile_run(layout->profile);
    g_autofree char *title = summary_title(run);
    g_autofree char *summary = summary_line(layout->profile);
    table_caption(table, "%s: %s", title, summary);
    table_caption(table, "%s: %s %s with what it calls, %.1f%% of all. Shares are of these.", typed,
                  number_grouped(layout->weight).text, run_weight_name(run),
                  percent_of_all(layout, layout->weight));
    table_set(table, "run", summary_to_json(layout->profile));
}

static void explain(Table *table, const Layout *layout, const GPtrArray *names)
{
    json_t *functions = json_array();
    for (guint i = 0; i < names->len; i++) {
        json_array_append_new(functions, json_string(names->pdata[i]));
        if (names->len > 1)
            table_note(table, "Taken as one function: %s", (const char *)names->pdata[i]);
    }
    table_set(table, "names", functions);
    if (layout->weight == 0)
        table_note(table, "The function has no frames of its own after --hide or --no-inline.");
    if (profile_run(layout->profile)->mode == MODE_PC)
        table_note(table, "--mode pc sees no callers, only where code was inlined.");
}

/* Then it would lose frames if helpers and closures counted as their callers. */
static bool is_helper(const Profile *profile, const Labels *labels, GPtrArray *names)
{
    for (FrameId id = 0; id < profile_frame_count(profile); id++) {
        const ProfileFrame *frame = profile_frame(profile, id);
        if (frame->inlined &&
            g_ptr_array_find_with_equal_func(names, labels_whole_name(labels, frame), g_str_equal,
                                             NULL) &&
            (frame_is_helper(frame) || closure_parent_length(frame->name, strlen(frame->name))))
            return true;
    }
    return false;
}

/* JSON has namesakes as one, unless the user has chosen among them. */
static bool needs_qualifier(const Profile *profile, const char *typed)
{
    for (FrameId id = 0; id < profile_frame_count(profile); id++)
        if (name_answers_to(profile_frame(profile, id)->name, typed))
            return false;
    return true;
}

static GPtrArray *whole_names(const Profile *profile, const Labels *labels, const char *typed)
{
    GPtrArray *names = named_functions(profile, labels, typed);
    for (guint i = 0; i < names->len; i++)
        names->pdata[i] = (void *)(uintptr_t)labels_whole_name(labels, names->pdata[i]);
    return names;
}

void callers_table_write(const WriteRequest *request, const char *typed, FILE *stream)
{
    const Profile *profile = request->profile, *whole = profile_unfiltered(profile);
    TableStyle style = request->style;
    style.qualify = style.qualify || needs_qualifier(whole, typed);
    g_autoptr(Labels) usual = labels_new(
        whole, (Detail){ .inlines = true, .fold_helpers = true, .qualify = style.qualify });
    g_autoptr(GPtrArray) names = whole_names(whole, usual, typed);

    Detail detail = table_style_detail(style);
    detail.inline_marks = true;
    detail.lines = style.lines;
    detail.fold_helpers = detail.fold_helpers && !is_helper(whole, usual, names);
    g_autoptr(Profile) view = view_new(profile, detail);
    g_autoptr(Labels) labels = labels_new(whole, detail);
    g_auto(Neighbours) neighbours = neighbours_find(view, names);

    Layout layout = { profile, labels, style.max_rows, neighbours.weight };
    g_autoptr(Table) table =
        tabulate(&layout, (Side){ "callers", "Caller", "[none]", style.lines }, neighbours.callers);
    Table *callees =
        tabulate(&layout, (Side){ "callees", "Callee", "[self]", false }, neighbours.callees);
    add_captions(table, &layout, typed);
    explain(callees, &layout, names);
    table_append(table, callees);
    table_write(table, request->format, stream);
}
