#include "output/profile_table.h"

#include <math.h>

#include "output/number.h"
#include "output/summary.h"
#include "output/wall_notes.h"
#include "output/writers.h"
#include "profile/call_costs.h"
#include "profile/tally.h"
#include "profile/view.h"

/* A long table keeps its first rows, and then those with these parts of the busy time. */
enum { MAX_WHOLE_ROWS = 20, FIRST_ROWS = 10 };
static const double MIN_SHARE = 0.01, MIN_CALLER_SHARE = 0.1;

/* What a share amounts to in time, where the run allows saying so. */
typedef struct {
    const char *key;
    const char *heading;
    double whole; /* for all of the weight */
    Number (*show)(double value);
} Amount;

typedef struct {
    TableStyle style;
    const Run *run;
    double weight;
    Amount amount;
    CallCosts *calls; /* NULL unless the run was counted */
    const Labels *labels;
    double busy_weight;
} Layout;

static Number show_whole(double value)
{
    return number_grouped(round(value));
}

static guint count_cores(const Profile *profile)
{
    guint cores = 0;
    for (FrameId id = 0; id < profile_frame_count(profile); id++)
        cores += profile_frame(profile, id)->role == ROLE_CORE;
    return MAX(cores, 1);
}

static Amount choose_amount(const Profile *profile)
{
    const Run *run = profile_run(profile);
    const Profile *whole = profile_unfiltered(profile);
    double part = profile_share_base(profile) / profile_cpu_weight(whole);
    if (run->from && run->costed_passes > 0)
        return (Amount){ "self_per_pass", run->unit == UNIT_CYCLES ? "Cycles/pass" : "Instr./pass",
                         part * run_pass_length(run), show_whole };
    /* Samples cover the whole run only if sleep and the time between passes have theirs. */
    if (!run->from && run->sleep_visible && run->mode != MODE_UNKNOWN && run->seconds > 0)
        return (Amount){ "self_seconds", "Time", part * run->seconds * count_cores(whole),
                         number_duration };
    return (Amount){ .show = show_whole };
}

static Table *begin_table(const Layout *layout, const char *key, const char *heading, bool lines)
{
    bool calls = layout->calls && (g_str_equal(key, "functions") || g_str_equal(key, "interrupts"));
    const TableColumn columns[] = {
        { "self_percent", "Self", ALIGN_RIGHT },
        { "total_percent", "Total", ALIGN_RIGHT },
        { "self", summary_weight_heading(layout->run), ALIGN_RIGHT },
        { "total", NULL, ALIGN_RIGHT },
        { layout->amount.key, layout->amount.heading, ALIGN_RIGHT },
        { calls ? "calls" : NULL, calls ? "Calls" : NULL, ALIGN_RIGHT },
        { calls ? "total_per_call" : NULL, calls ? "Per call" : NULL, ALIGN_RIGHT },
        { "self_idle", NULL, ALIGN_RIGHT },
        { "name", heading, ALIGN_LEFT },
        { lines ? "file" : NULL, lines ? "Line" : NULL, ALIGN_LEFT },
        { lines ? "line" : NULL, NULL, ALIGN_RIGHT },
    };
    return table_new(key, columns, G_N_ELEMENTS(columns));
}

/* What the idle task calls would otherwise pass for the hottest code. */
static void add_name(Table *table, const Layout *layout, const Tally *tally)
{
    const ProfileFrame *frame = tally->frame;
    bool marked = frame->idle || (tally->idle > 0 && frame->role != ROLE_SLEEP);
    const char *label = labels_get(layout->labels, frame->name);
    if (!marked)
        table_name(table, layout->labels, frame->name);
    else if (tally->idle == tally->self)
        table_cell(table, json_string(frame->name), "%s (idle)", label);
    else
        table_cell(table, json_string(frame->name), "%s (%.0f%% idle)", label,
                   CLAMP(100 * tally->idle / tally->self, 1, 99));
}

static void add_calls(Table *table, const Layout *layout, const char *name)
{
    CallCost cost = layout->calls ? call_costs_of(layout->calls, name) : (CallCost){ 0 };
    double each = cost.calls > 0 ? cost.total / cost.calls : NAN;
    table_cell(table, number_json(cost.calls), "%s",
               cost.calls > 0 ? number_grouped(cost.calls).text : "-");
    table_cell(table, number_json(each), "%s",
               cost.calls > 0 ? number_grouped(round(10 * each) / 10).text : "-");
}

static void add_row(Table *table, const Layout *layout, const Tally *tally)
{
    const ProfileFrame *frame = tally->frame;
    double share = tally->self / layout->weight;
    double amount = share * layout->amount.whole;
    table_percent(table, 100 * share);
    table_percent(table, 100 * (tally->total / layout->weight));
    table_cell(table, number_json(tally->self), "%s", number_grouped(tally->self).text);
    table_cell(table, number_json(tally->total), "%s", "");
    table_cell(table, json_real(amount), "%s", amount > 0 ? layout->amount.show(amount).text : "-");
    add_calls(table, layout, frame->name);
    table_cell(table, number_json(tally->idle), "%s", "");
    add_name(table, layout, tally);
    table_place(table, frame->file, frame->line);
}

static bool matters(const Layout *layout, const Tally *tally)
{
    double sorted_by = layout->style.by_total ? tally->total : tally->self;
    return sorted_by >= MIN_SHARE * layout->busy_weight ||
           tally->total >= MIN_CALLER_SHARE * layout->busy_weight;
}

/* Frees `tallies`. */
static Table *tabulate(const Layout *layout, const char *key, const char *heading, GArray *tallies)
{
    bool lines = g_str_equal(key, "lines");
    Table *table = begin_table(layout, key, heading, lines);
    if (layout->style.by_total)
        tally_sort_by_total(tallies);
    bool trim = layout->style.trim && tallies->len > MAX_WHOLE_ROWS &&
                (lines || g_str_equal(key, "functions"));
    size_t max_rows = layout->style.max_rows ? layout->style.max_rows : SIZE_MAX;
    size_t rows = 0, left_out = 0;
    double left_out_weight = 0;
    for (guint i = 0; i < tallies->len; i++) {
        const Tally *tally = &g_array_index(tallies, Tally, i);
        if (lines && tally->self == 0 && !layout->style.by_total)
            continue;
        if (rows < max_rows && (!trim || rows < FIRST_ROWS || matters(layout, tally))) {
            add_row(table, layout, tally);
            rows++;
        } else {
            left_out++;
            left_out_weight += tally->self;
        }
    }
    table_note_left_out(table, left_out, 100 * left_out_weight / layout->weight);
    g_array_unref(tallies);
    return table;
}

static Table *tabulate_lines(const Layout *layout, const Profile *profile)
{
    Detail detail = table_style_detail(layout->style);
    detail.lines = true;
    g_autoptr(Profile) view = view_new(profile, detail);
    GArray *tallies = tally_lines(view);
    bool unknown = tallies->len == 0 && layout->weight > 0;
    Table *table = tabulate(layout, "lines", "Function", tallies);
    if (unknown)
        table_note(table, "No source lines are known. They need firmware built with -g, and a "
                          "recording rather than a folded file.");
    return table;
}

/* Or all of it, if the core was never busy. */
static double busy_weight(const Profile *profile)
{
    double busy = 0;
    for (StackId id = 0; id < profile_stack_count(profile); id++) {
        const ProfileStack *stack = profile_stack(profile, id);
        busy += stack->idle || stack->off_cpu ? 0 : stack->weight;
    }
    return busy > 0 ? busy : profile_weight(profile);
}

Table *profile_table_new(const Profile *profile, TableStyle style)
{
    g_autoptr(Profile) view = view_new(profile, table_style_detail(style));
    g_autoptr(Labels) labels = labels_new(profile, table_style_detail(style));
    const Run *run = profile_run(profile);
    double weight = profile_share_base(profile);
    Detail real_calls = { .inlines = true, .inline_marks = true, .qualify = style.qualify };
    g_autoptr(Profile) counted = run->mode == MODE_COUNT ? view_new(profile, real_calls) : NULL;
    g_autoptr(CallCosts) calls = counted ? call_costs_new() : NULL;
    if (calls)
        call_costs_add(calls, counted);
    Layout layout = {
        style, run, weight, choose_amount(profile), calls, labels, busy_weight(view)
    };

    Table *table = tabulate(&layout, "functions", "Function", tally_functions(view));
    g_autofree char *title = summary_title(run);
    g_autofree char *summary = summary_line(profile);
    table_caption(table, "%s: %s", title, summary);
    if (run->wall)
        wall_notes_add(table, profile);
    table_set(table, "run", summary_to_json(profile));

    table_append(table, tabulate(&layout, "interrupts", "Interrupt", tally_interrupts(view)));
    table_append(table, tabulate(&layout, "tasks", "Task", tally_roots(view, ROLE_TASK)));
    table_append(table, tabulate(&layout, "cores", "Core", tally_roots(view, ROLE_CORE)));
    if (style.lines)
        table_append(table, tabulate_lines(&layout, profile));
    return table;
}

void profile_table_write(const WriteRequest *request, FILE *stream)
{
    TableStyle style = request->style;
    /* Waiting is in no function's self. */
    style.by_total = profile_run(request->profile)->wall;
    g_autoptr(Table) table = profile_table_new(request->profile, style);
    table_write(table, request->format, stream);
}
