#include "output/call_table.h"

#include <math.h>
#include <string.h>

#include "output/number.h"
#include "output/summary.h"
#include "profile/tally.h"
#include "profile/view.h"

static Table *begin_table(const Run *run)
{
    bool counts = run->mode == MODE_COUNT;
    const TableColumn columns[] = {
        { "self_percent", "Self", ALIGN_RIGHT },
        { "total_percent", "Total", ALIGN_RIGHT },
        { "calls", "Calls", ALIGN_RIGHT },
        { "self", counts ? "Self instr." : "Self cycles", ALIGN_RIGHT },
        { "total", counts ? "Total instr." : "Total cycles", ALIGN_RIGHT },
        { "timed_calls", NULL, ALIGN_RIGHT },
        { "least", "Min", ALIGN_RIGHT },
        { "mean", "Mean", ALIGN_RIGHT },
        { "greatest", "Max", ALIGN_RIGHT },
        { "name", "Function", ALIGN_LEFT },
    };
    return table_new("functions", columns, G_N_ELEMENTS(columns));
}

/* NAN for a figure that is not known. */
static void add_number(Table *table, double value)
{
    table_cell(table, number_json(value), "%s",
               isnan(value) ? "-" : number_grouped(round(value)).text);
}

static void add_row(Table *table, const Labels *labels, const char *name, const Tally *tally,
                    CallCounts counts, double weight)
{
    bool is_timed = counts.timed > 0;
    table_percent(table, 100 * tally->self / fmax(weight, 1));
    table_percent(table, 100 * tally->total / fmax(weight, 1));
    add_number(table, (double)counts.calls);
    add_number(table, tally->self);
    add_number(table, tally->total);
    add_number(table, (double)counts.timed);
    add_number(table, is_timed ? (double)counts.min : NAN);
    add_number(table, is_timed ? (double)counts.sum / (double)counts.timed : NAN);
    add_number(table, is_timed ? (double)counts.max : NAN);
    table_name(table, labels, name);
}

static CallCounts counts_of(GHashTable *sums, const char *name)
{
    const CallCounts *counts = g_hash_table_lookup(sums, name);
    return counts ? *counts : (CallCounts){ 0 };
}

/* A new table, from the whole name of each function that was called to its CallCounts. */
static GHashTable *sum_calls(const Profile *profile, const Calls *calls, const Labels *labels)
{
    GHashTable *sums = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    for (FrameId id = 0; id < profile_frame_count(profile); id++) {
        const char *name = labels_whole_name(labels, profile_frame(profile, id));
        CallCounts sum = counts_of(sums, name);
        if (calls_add_up(calls, id, &sum))
            g_hash_table_insert(sums, (void *)(uintptr_t)name, g_memdup2(&sum, sizeof sum));
    }
    return sums;
}

/* Adds the functions of `shown` that took less than a tick, or whose time has gone to their
 * callers. */
static void add_untimed(GArray *tallies, const Profile *shown, GHashTable *sums)
{
    g_autoptr(GHashTable) missing = g_hash_table_new(g_str_hash, g_str_equal);
    for (FrameId id = 0; id < profile_frame_count(shown); id++) {
        const ProfileFrame *frame = profile_frame(shown, id);
        g_hash_table_insert(missing, (void *)(uintptr_t)frame->name, (void *)(uintptr_t)frame);
    }
    for (guint i = 0; i < tallies->len; i++)
        g_hash_table_remove(missing, g_array_index(tallies, Tally, i).frame->name);
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(sums), (GCompareFunc)strcmp);
    for (const GList *name = names; name; name = name->next) {
        Tally tally = { .frame = g_hash_table_lookup(missing, name->data) };
        if (tally.frame)
            g_array_append_val(tallies, tally);
    }
}

Table *call_table_new(const Profile *profile, Calls *calls, TableStyle style)
{
    Detail detail = table_style_detail(style);
    g_autoptr(Profile) view = view_new(profile, detail);
    g_autoptr(GArray) tallies = tally_functions(view);
    /* Functions that --no-inline merges keep their counts of calls, but helpers go. */
    detail.inlines = true;
    g_autoptr(Profile) shown = view_new(profile, detail);
    g_autoptr(Labels) labels = labels_new(profile, detail);
    g_autoptr(GHashTable) sums = sum_calls(profile, calls, labels);
    add_untimed(tallies, shown, sums);
    Table *table = begin_table(profile_run(profile));
    size_t rows = style.max_rows ? MIN(style.max_rows, tallies->len) : tallies->len;
    double weight = profile_weight(profile), left_out = 0;
    for (guint i = 0; i < tallies->len; i++) {
        const Tally *tally = &g_array_index(tallies, Tally, i);
        const char *name = tally->frame->name;
        if (i < rows)
            add_row(table, labels, name, tally, counts_of(sums, name), weight);
        else
            left_out += tally->self;
    }
    table_note_left_out(table, tallies->len - rows, 100 * left_out / fmax(weight, 1));

    g_autofree char *title = summary_title(profile_run(profile));
    g_autofree char *summary = summary_line(profile);
    table_caption(table, "%s: %s", title, summary);
    table_set(table, "run", summary_to_json(profile));
    return table;
}
