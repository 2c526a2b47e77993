#include "output/flame.h"

#include <math.h>
#include <string.h>

#include "os/host.h"
#include "output/display.h"
#include "output/flame_layout.h"
#include "output/labels.h"
#include "output/number.h"
#include "output/summary.h"
#include "output/writers.h"

HOST_EMBED_TEXT(flame_script, "src/output/flame.js");

/* In pixels. The script stretches the width to the window's. */
enum { WIDTH = 1200, MARGIN = 12, HEADER = 84, FOOTER = 36, ROW = 20, LABEL_PADDING = 4 };
enum { LEGEND_Y = 58, SWATCH = 12 };
static const double CHARACTER_WIDTH = 7.3;

enum { MIN_LABEL_COLUMNS = 4 };

/* The part of the width that idle time gets while it is folded. */
static const double FOLD_WIDTH = 0.12;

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

typedef struct {
    double red, green, blue;
} Colour;

typedef enum {
    KIND_USER,
    KIND_HANDLER,
    KIND_LIBRARY,
    KIND_IDLE,
    KIND_WAITING,
    KIND_READY,
    KIND_MARKER,
    KIND_ROSE,
    KIND_FELL,
    KIND_UNCHANGED,
    KIND_COUNT
} Kind;

/* A box's colour lies between the two of its kind. */
static const struct {
    const char *legend;
    Colour from, to;
} KINDS[KIND_COUNT] = {
    [KIND_USER] = { "your code", { 248, 140, 96 }, { 253, 190, 104 } },
    [KIND_HANDLER] = { "your handlers", { 190, 160, 240 }, { 226, 190, 240 } },
    [KIND_LIBRARY] = { "libraries", { 206, 202, 166 }, { 226, 222, 192 } },
    [KIND_IDLE] = { "idle", { 196, 222, 240 }, { 196, 222, 240 } },
    [KIND_WAITING] = { "waiting", { 150, 184, 232 }, { 150, 184, 232 } },
    [KIND_READY] = { "ready", { 164, 216, 168 }, { 164, 216, 168 } },
    [KIND_MARKER] = { NULL, { 226, 228, 232 }, { 226, 228, 232 } },
    [KIND_ROSE] = { "rose", { 240, 196, 192 }, { 250, 104, 92 } },
    [KIND_FELL] = { "fell", { 188, 210, 238 }, { 92, 160, 250 } },
    [KIND_UNCHANGED] = { "within the margin", { 226, 228, 232 }, { 226, 228, 232 } },
};

typedef struct {
    const FlameChange *change; /* NULL for one profile */
    const char *title;
    const char *subtitle;
    const Run *run;
    const Labels *labels;
    const FlameLayout *layout;
    double folded_share; /* of the idle time; 0 if that is not folded */
} Graph;

static const Box *box_at(const Graph *graph, size_t index)
{
    return &g_array_index(graph->layout->boxes, Box, index);
}

static double share_of(const Graph *graph, double weight)
{
    return weight > 0 ? weight / box_width(box_at(graph, 0)) : 0;
}

/* From 0 at the left edge to 1 at the right. The script has the inverse. */
static double place(const Graph *graph, double weight)
{
    double share = share_of(graph, weight), busy = 1 - graph->folded_share;
    if (graph->folded_share == 0)
        return share;
    return share <= busy ? share / busy * (1 - FOLD_WIDTH)
                         : 1 - (1 - share) / graph->folded_share * FOLD_WIDTH;
}

static double margin_of(const Graph *graph, const Box *box)
{
    return graph->change->margin(graph->change->data, box->stacks, box->stack_count);
}

static Kind kind_of_change(const Graph *graph, const Box *box)
{
    static const double ROUNDING = 1e-9;
    double rise = box->after - box->before;
    return fabs(rise) <= margin_of(graph, box) + ROUNDING ? KIND_UNCHANGED
           : rise > 0                                     ? KIND_ROSE
                                                          : KIND_FELL;
}

static Kind kind_of(const Graph *graph, const Box *box)
{
    if (graph->change)
        return kind_of_change(graph, box);
    if (box->idle)
        return KIND_IDLE;
    if (box->frame->role == ROLE_WAITING)
        return KIND_WAITING;
    if (box->frame->role == ROLE_READY)
        return KIND_READY;
    if (box->frame->role != ROLE_FUNCTION)
        return KIND_MARKER;
    if (labels_is_library(graph->labels, box->frame->name))
        return KIND_LIBRARY;
    return box->in_handler ? KIND_HANDLER : KIND_USER;
}

/* Without a change, a function has the same shade in every graph. */
static double shade_of(const Graph *graph, const Box *box)
{
    if (graph->change)
        return fmin(fabs(box->after - box->before) / graph->change->strong_change, 1);
    return (g_str_hash(box->frame->name) * 0x9E3779B1u >> 24) / 255.0;
}

/* As 0xRRGGBB. */
static unsigned colour_of(Kind kind, double shade)
{
    Colour from = KINDS[kind].from, to = KINDS[kind].to;
    return (unsigned)(from.red + (to.red - from.red) * shade) << 16 |
           (unsigned)(from.green + (to.green - from.green) * shade) << 8 |
           (unsigned)(from.blue + (to.blue - from.blue) * shade);
}

/* The script finds the end of the name at the last " (". */
static char *describe(const Graph *graph, const Box *box)
{
    if (!graph->change)
        return g_strdup_printf("%s (%s %s, %.2f%%)", box->frame->name,
                               number_grouped(box->after).text, run_weight_name(graph->run),
                               100 * share_of(graph, box->after));
    return g_strdup_printf("%s (%.2f%% \u2192 %.2f%% of the base total, %+.2f points \u00b1%.2f)",
                           box->frame->name, box->before, box->after, box->after - box->before,
                           margin_of(graph, box));
}

/* What follows a label where there is room. */
static char *figure_of(const Graph *graph, const Box *box, Kind kind)
{
    if (box->level == 0 && !graph->change)
        return g_strdup("");
    if (!graph->change)
        return g_strdup_printf(" %.1f%%", 100 * share_of(graph, box->after));
    return kind == KIND_UNCHANGED ? g_strdup("")
                                  : g_strdup_printf(" %+.1f", box->after - box->before);
}

/* What is left of a label without its scopes, or of [task NAME] without its first word. */
static const char *useful_end(const char *label)
{
    const char *end = label;
    int depth = 0;
    for (const char *at = label; *at && !(depth == 0 && g_str_has_prefix(at, "::{")); at++) {
        depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
        if (depth == 0 && g_str_has_prefix(at, "::"))
            end = at + strlen("::");
        else if (*label == '[' && *at == ' ')
            end = at + 1;
    }
    return *end ? end : label;
}

/* The script does the same for other widths. */
static char *fit_label(const char *label, const char *figure, double pixels)
{
    size_t room = (size_t)fmax((pixels - 2 * LABEL_PADDING) / CHARACTER_WIDTH, 0);
    const char *end = useful_end(label);
    if (columns_of(label) <= room)
        return g_strconcat(label, columns_of(label) + strlen(figure) <= room ? figure : "", NULL);
    if (columns_of(end) < room)
        return g_strconcat("\u2026", end, NULL);
    if (room < MIN_LABEL_COLUMNS)
        return g_strdup("");
    g_autofree char *start = g_strndup(end, columns_fit(end, room - 1));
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

static void write_box(const Graph *graph, const Box *box, Kind kind, FILE *stream)
{
    double x = place(graph, box->start), width = place(graph, box->start + box_width(box)) - x;
    size_t y = (graph->layout->rows - 1 - box->level) * ROW;
    const char *label = labels_get(graph->labels, box->frame->name);
    g_autofree char *tooltip = describe(graph, box);
    g_autofree char *figure = figure_of(graph, box, kind);
    g_autofree char *text = fit_label(label, figure, width * (WIDTH - 2 * MARGIN));
    write_markup(stream, "<g class='frame%s' data-label='%s' data-end='%s' data-figure='%s'>",
                 !box->in_fold     ? ""
                 : box->level == 1 ? " fold"
                                   : " folded hidden",
                 label, useful_end(label), figure);
    write_markup(stream,
                 "<title>%s</title>"
                 "<rect x='%.6f%%' y='%zu' width='%.6f%%' height='%d' rx='2' fill='#%06x'/>"
                 "<text x='%.3f%%' dx='%d' y='%zu'>%s</text></g>\n",
                 tooltip, 100 * x, y, 100 * width, ROW - 1, colour_of(kind, shade_of(graph, box)),
                 100 * x, LABEL_PADDING, y + ROW - 6, text);
}

static void write_legend(const bool *used, FILE *stream)
{
    double x = MARGIN;
    fputs("<g id='legend'>", stream);
    for (Kind kind = 0; kind < KIND_COUNT; kind++) {
        if (!used[kind] || !KINDS[kind].legend)
            continue;
        fprintf(stream,
                "<rect x='%.0f' y='%d' width='%d' height='%d' rx='2' fill='#%06x'/>"
                "<text x='%.0f' y='%d'>%s</text>",
                x, LEGEND_Y, SWATCH, SWATCH, colour_of(kind, 0.5), x + SWATCH + LABEL_PADDING,
                LEGEND_Y + SWATCH - 2, KINDS[kind].legend);
        x += 3 * SWATCH + (double)strlen(KINDS[kind].legend) * CHARACTER_WIDTH;
    }
    fputs("</g>\n", stream);
}

static void write_graph(const Graph *graph, FILE *stream)
{
    size_t height = HEADER + graph->layout->rows * ROW + FOOTER;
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
                 "<svg id='frames' x='%d' y='%d' width='%d' data-idle='%.9f'>\n",
                 MARGIN, graph->title, MARGIN, graph->subtitle, MARGIN, height - MARGIN, MARGIN,
                 HEADER, WIDTH - 2 * MARGIN, 100 * graph->folded_share);
    bool used[KIND_COUNT] = { 0 };
    for (guint i = 0; i < graph->layout->boxes->len; i++) {
        Kind kind = kind_of(graph, box_at(graph, i));
        write_box(graph, box_at(graph, i), kind, stream);
        used[kind] = true;
    }
    fputs("</svg>\n", stream);
    write_legend(used, stream);
    fprintf(stream, "<script><![CDATA[\n%s]]></script>\n</svg>\n", flame_script);
}

void flame_write_change(const FlameChange *change, FILE *stream)
{
    g_autoptr(Labels) labels = labels_new(change->stacks, (Detail){ .inlines = true });
    g_auto(FlameLayout) layout =
        flame_layout_new(change->stacks, change->before, change->after, false);
    write_graph(&(Graph){ change, change->title, change->subtitle, NULL, labels, &layout, 0 },
                stream);
}

/* Or 0: a little idle time is best seen in place, and under --wall waiting is the subject. */
static double share_to_fold(const Profile *profile)
{
    double idle = 0, busy = 0;
    for (StackId id = 0; id < profile_stack_count(profile); id++)
        *(profile_stack(profile, id)->idle ? &idle : &busy) += profile_stack(profile, id)->weight;
    bool folds = busy > 0 && idle > FOLD_WIDTH * (idle + busy) && !profile_run(profile)->wall;
    return folds ? idle / (idle + busy) : 0;
}

/* Moves the weight of each idle stack to a copy that stands on one new frame. */
static void gather_idle(Profile *view, GArray *weights)
{
    FrameId fold = profile_intern_frame(view, (ProfileFrame){ "[idle]", .role = ROLE_SLEEP });
    for (StackId id = 0, count = weights->len; id < count; id++) {
        const ProfileStack *stack = profile_stack(view, id);
        if (!stack->idle)
            continue;
        g_autofree FrameId *frames = g_new(FrameId, stack->depth + 1);
        frames[0] = fold;
        memcpy(frames + 1, stack->frames, stack->depth * sizeof *frames);
        StackId copy = profile_intern_stack(view, frames, stack->depth + 1);
        g_array_set_size(weights, profile_stack_count(view));
        g_array_index(weights, double, copy) = stack->weight;
        g_array_index(weights, double, id) = 0;
    }
}

void flame_write(const WriteRequest *request, FILE *stream)
{
    const Profile *profile = request->profile;
    Detail detail = table_style_detail(request->style);
    g_autoptr(Profile) view = view_new(profile, detail);
    g_autoptr(GArray) weights = g_array_new(FALSE, TRUE, sizeof(double));
    for (StackId id = 0; id < profile_stack_count(view); id++)
        g_array_append_vals(weights, &profile_stack(view, id)->weight, 1);
    double folded_share = share_to_fold(view);
    if (folded_share > 0)
        gather_idle(view, weights);

    const double *widths = (const double *)weights->data;
    g_auto(FlameLayout) layout = flame_layout_new(view, widths, widths, folded_share > 0);
    g_autoptr(Labels) labels = labels_new(profile, detail);
    g_autofree char *title = summary_title(profile_run(profile));
    g_autofree char *subtitle = summary_line(profile);
    write_graph(
        &(Graph){ NULL, title, subtitle, profile_run(profile), labels, &layout, folded_share },
        stream);
}
