#include "output/flame.h"

#include <math.h>
#include <string.h>

#include "os/host.h"
#include "output/display.h"
#include "output/number.h"
#include "output/summary.h"
#include "output/writers.h"
#include "profile/view.h"

HOST_EMBED_TEXT(flame_script, "src/output/flame.js");

/* In pixels. The script stretches the width to the window's. */
enum { WIDTH = 1200, MARGIN = 12, HEADER = 64, FOOTER = 36, ROW = 20, LABEL_PADDING = 4 };
static const double CHARACTER_WIDTH = 7.3;

/* Boxes are left out below this part of the whole, or to keep a browser quick. */
static const double MIN_BOX_SHARE = 1e-5;
enum { MAX_BOXES = 20000 };

static const char STYLE[] = "text { font: 12px 'DejaVu Sans Mono', Menlo, Consolas, monospace; "
                            "fill: #1f2328; white-space: pre }\n"
                            "#title { font: bold 17px system-ui, sans-serif }\n"
                            "#subtitle, #details, #matched { font: 13px system-ui, sans-serif; "
                            "fill: #59636e }\n"
                            ".frame { cursor: pointer }\n"
                            ".frame rect { stroke: #fff; stroke-width: 0.6 }\n"
                            ".frame:hover rect { stroke: #1f2328; stroke-width: 1 }\n"
                            ".caller { opacity: 0.55 }\n"
                            ".match rect { fill: #5ee08b }\n"
                            ".hidden { display: none }\n";

/* A frame with all that it calls. Without a change, `before` and `after` are equal. */
typedef struct {
    const ProfileFrame *frame;
    size_t level;
    double start;
    double before;
    double after;
    bool in_handler;
    bool idle;
} Box;

static const ProfileFrame EVERYTHING = { .name = "all", .role = ROLE_CORE };

static double width_of(const Box *box)
{
    return (box->before + box->after) / 2;
}

static size_t shared_depth(const ProfileStack *a, const ProfileStack *b)
{
    size_t depth = 0;
    while (depth < a->depth && depth < b->depth && a->frames[depth] == b->frames[depth])
        depth++;
    return depth;
}

static int compare_stacks(gconstpointer left, gconstpointer right, gpointer data)
{
    const Profile *profile = ((const FlameChange *)data)->stacks;
    const ProfileStack *a = profile_stack(profile, *(const StackId *)left);
    const ProfileStack *b = profile_stack(profile, *(const StackId *)right);
    size_t depth = shared_depth(a, b);
    if (depth == a->depth || depth == b->depth)
        return (a->depth < b->depth) - (a->depth > b->depth);
    return strcmp(profile_frame(profile, a->frames[depth])->name,
                  profile_frame(profile, b->frames[depth])->name);
}

static GArray *sorted_stacks(FlameChange graph)
{
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(StackId));
    for (StackId id = 0; id < profile_stack_count(graph.stacks); id++)
        g_array_append_val(ids, id);
    g_array_sort_with_data(ids, compare_stacks, &graph);
    return ids;
}

static Box *box_at(const GArray *boxes, size_t index)
{
    return &g_array_index(boxes, Box, index);
}

static void open_box(GArray *open, const ProfileFrame *frame)
{
    const Box *parent = box_at(open, open->len - 1);
    bool interrupt = frame->role == ROLE_INTERRUPT;
    Box box = {
        .frame = frame,
        .level = open->len,
        .start = width_of(box_at(open, 0)),
        .in_handler = parent->in_handler || interrupt,
        .idle = (parent->idle && !interrupt) || frame->idle || frame->role == ROLE_SLEEP,
    };
    g_array_append_val(open, box);
}

static void close_boxes(GArray *open, size_t kept, double min_width, GArray *closed)
{
    for (size_t i = open->len; i-- > kept;)
        if (width_of(box_at(open, i)) > min_width)
            g_array_append_val(closed, *box_at(open, i));
    g_array_set_size(open, kept);
}

/* A caller comes before its callees. */
static int compare_widths(gconstpointer left, gconstpointer right)
{
    const Box *a = left, *b = right;
    if (width_of(a) != width_of(b))
        return width_of(a) > width_of(b) ? -1 : 1;
    return (a->level > b->level) - (a->level < b->level);
}

/* Sweeps the sorted stacks from left to right. Returns the boxes widest first, and so the root. */
static GArray *lay_out(const FlameChange *graph)
{
    g_autoptr(GArray) ids = sorted_stacks(*graph);
    double min_width = 0;
    for (StackId id = 0; id < ids->len; id++)
        min_width += (graph->before[id] + graph->after[id]) / 2 * MIN_BOX_SHARE;

    GArray *closed = g_array_new(FALSE, FALSE, sizeof(Box));
    g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(Box));
    g_array_append_vals(open, &(Box){ .frame = &EVERYTHING }, 1);
    const ProfileStack *previous = &(ProfileStack){ 0 };
    for (guint i = 0; i < ids->len; i++) {
        StackId id = g_array_index(ids, StackId, i);
        const ProfileStack *stack = profile_stack(graph->stacks, id);
        close_boxes(open, 1 + shared_depth(previous, stack), min_width, closed);
        while (open->len <= stack->depth)
            open_box(open, profile_frame(graph->stacks, stack->frames[open->len - 1]));
        for (guint level = 0; level < open->len; level++) {
            box_at(open, level)->before += graph->before[id];
            box_at(open, level)->after += graph->after[id];
        }
        previous = stack;
    }
    close_boxes(open, 0, min_width, closed);
    g_array_sort(closed, compare_widths);
    return g_array_set_size(closed, MIN(closed->len, MAX_BOXES));
}

typedef struct {
    double red, green, blue;
} Colour;

static Colour blend(Colour from, Colour to, double part)
{
    return (Colour){ from.red + (to.red - from.red) * part,
                     from.green + (to.green - from.green) * part,
                     from.blue + (to.blue - from.blue) * part };
}

static const Colour NEUTRAL = { 226, 228, 232 };

/* A function has the same shade in every graph. */
static Colour colour_of_kind(const Box *box)
{
    double shade = (g_str_hash(box->frame->name) * 0x9E3779B1u >> 24) / 255.0;
    if (box->idle)
        return (Colour){ 196, 222, 240 };
    if (box->frame->role == ROLE_WAITING)
        return (Colour){ 150, 184, 232 };
    if (box->frame->role == ROLE_READY)
        return (Colour){ 164, 216, 168 };
    if (box->frame->role != ROLE_FUNCTION)
        return NEUTRAL;
    if (box->in_handler)
        return blend((Colour){ 190, 160, 240 }, (Colour){ 226, 190, 240 }, shade);
    return blend((Colour){ 248, 140, 96 }, (Colour){ 254, 216, 110 }, shade);
}

static Colour colour_of_change(const Box *box, double strong_change)
{
    double change = box->after - box->before;
    Colour strong = change > 0 ? (Colour){ 250, 104, 92 } : (Colour){ 92, 160, 250 };
    return blend(NEUTRAL, strong, fmin(fabs(change) / strong_change, 1));
}

/* The script finds the end of the name at the last " (". */
static char *describe(const FlameChange *graph, const Box *box, double whole)
{
    if (graph->before == graph->after)
        return g_strdup_printf(
            "%s (%s %s, %.2f%%)", box->frame->name, number_grouped(box->after).text,
            run_weight_name(profile_run(graph->stacks)), 100 * box->after / whole);
    return g_strdup_printf("%s (%.2f%% \u2192 %.2f%% of the base total, %+.2f points)",
                           box->frame->name, box->before, box->after, box->after - box->before);
}

static char *fit_label(const char *name, double pixels)
{
    double room = (pixels - 2 * LABEL_PADDING) / CHARACTER_WIDTH;
    if (room < 3)
        return g_strdup("");
    if (columns_of(name) <= (size_t)room)
        return g_strdup(name);
    g_autofree char *start = g_strndup(name, columns_fit(name, (size_t)room - 1));
    return g_strconcat(start, "\u2026", NULL);
}

/* Text among the arguments is escaped. */
G_GNUC_PRINTF(2, 3) static void write_markup(FILE *stream, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *markup = g_markup_vprintf_escaped(format, arguments);
    va_end(arguments);
    fputs(markup, stream);
}

static void write_box(const FlameChange *graph, const Box *box, double whole, size_t rows,
                      FILE *stream)
{
    double x = box->start / whole, width = width_of(box) / whole;
    size_t y = (rows - 1 - box->level) * ROW;
    Colour fill = graph->before == graph->after ? colour_of_kind(box)
                                                : colour_of_change(box, graph->strong_change);
    g_autofree char *tooltip = describe(graph, box, whole);
    g_autofree char *brief = brief_name(box->frame->name);
    g_autofree char *label = fit_label(brief, width * (WIDTH - 2 * MARGIN));
    write_markup(stream, "<g class='frame'");
    if (!g_str_equal(brief, box->frame->name))
        write_markup(stream, " data-brief='%s'", brief);
    write_markup(stream,
                 "><title>%s</title>"
                 "<rect x='%.6f%%' y='%zu' width='%.6f%%' height='%d' rx='2' fill='#%02x%02x%02x'/>"
                 "<text x='%.3f%%' dx='%d' y='%zu'>%s</text></g>\n",
                 tooltip, 100 * x, y, 100 * width, ROW - 1, (int)fill.red, (int)fill.green,
                 (int)fill.blue, 100 * x, LABEL_PADDING, y + ROW - 6, label);
}

void flame_write_change(const FlameChange *change, FILE *stream)
{
    g_autoptr(GArray) boxes = lay_out(change);
    size_t rows = 0;
    for (guint i = 0; i < boxes->len; i++)
        rows = MAX(rows, box_at(boxes, i)->level + 1);
    size_t height = HEADER + rows * ROW + FOOTER;

    write_markup(
        stream,
        "<?xml version='1.0' encoding='UTF-8'?>\n"
        "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%zu' viewBox='0 0 %d %zu'>\n",
        WIDTH, height, WIDTH, height);
    fprintf(stream, "<style>\n%s</style>\n", STYLE);
    write_markup(stream,
                 "<rect id='background' width='100%%' height='100%%' fill='#fff'/>\n"
                 "<text id='title' x='%d' y='26'>%s</text>\n"
                 "<text id='subtitle' x='%d' y='47'>%s</text>\n"
                 "<text id='details' x='%d' y='%zu'/>\n"
                 "<svg id='frames' x='%d' y='%d' width='%d'>\n",
                 MARGIN, change->title, MARGIN, change->subtitle, MARGIN, height - MARGIN, MARGIN,
                 HEADER, WIDTH - 2 * MARGIN);
    for (guint i = 0; i < boxes->len; i++)
        write_box(change, box_at(boxes, i), width_of(box_at(boxes, 0)), rows, stream);
    fprintf(stream, "</svg>\n<script><![CDATA[\n%s]]></script>\n</svg>\n", flame_script);
}

void flame_write(const WriteRequest *request, FILE *stream)
{
    const Profile *profile = request->profile;
    g_autoptr(Profile) view = view_new(profile, (Detail){ .inlines = request->inlines });
    g_autofree double *weights = g_new0(double, profile_stack_count(view));
    for (StackId id = 0; id < profile_stack_count(view); id++)
        weights[id] = profile_stack(view, id)->weight;
    g_autofree char *title = summary_title(profile_run(profile));
    g_autofree char *subtitle = summary_line(profile);
    flame_write_change(&(FlameChange){ view, weights, weights, 0, title, subtitle }, stream);
}
