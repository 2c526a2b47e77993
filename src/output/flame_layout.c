#include "output/flame_layout.h"

#include <string.h>

/* Boxes are left out below this part of the busy time, or to keep a browser quick. */
static const double MIN_BOX_SHARE = 1e-5;
enum { MAX_BOXES = 20000 };

static const ProfileFrame EVERYTHING = { .name = "all", .role = ROLE_CORE };

typedef struct {
    const Profile *profile;
    bool idle_last;
} Order;

static size_t shared_depth(const ProfileStack *a, const ProfileStack *b)
{
    size_t depth = 0;
    while (depth < a->depth && depth < b->depth && a->frames[depth] == b->frames[depth])
        depth++;
    return depth;
}

static int compare_stacks(gconstpointer left, gconstpointer right, gpointer data)
{
    const Order *order = data;
    const ProfileStack *a = profile_stack(order->profile, *(const StackId *)left);
    const ProfileStack *b = profile_stack(order->profile, *(const StackId *)right);
    if (order->idle_last && a->idle != b->idle)
        return a->idle - b->idle;
    size_t depth = shared_depth(a, b);
    if (depth == a->depth || depth == b->depth)
        return (a->depth < b->depth) - (a->depth > b->depth);
    return strcmp(profile_frame(order->profile, a->frames[depth])->name,
                  profile_frame(order->profile, b->frames[depth])->name);
}

static GArray *sorted_stacks(Order order, const double *before, const double *after)
{
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(StackId));
    for (StackId id = 0; id < profile_stack_count(order.profile); id++)
        if (before[id] > 0 || after[id] > 0)
            g_array_append_val(ids, id);
    g_array_sort_with_data(ids, compare_stacks, &order);
    return ids;
}

static Box *box_at(const GArray *boxes, size_t index)
{
    return &g_array_index(boxes, Box, index);
}

static void open_box(GArray *open, const ProfileFrame *frame, const StackId *first, bool in_fold)
{
    const Box *parent = box_at(open, open->len - 1);
    bool interrupt = frame->role == ROLE_INTERRUPT;
    Box box = {
        .frame = frame,
        .level = open->len,
        .start = box_width(box_at(open, 0)),
        .stacks = first,
        .in_handler = parent->in_handler || interrupt,
        .idle = (parent->idle && !interrupt) || frame->idle || frame->role == ROLE_SLEEP,
        .in_fold = in_fold,
    };
    g_array_append_val(open, box);
}

static void close_boxes(GArray *open, size_t kept, double min_width, GArray *closed)
{
    for (size_t i = open->len; i-- > kept;)
        if (i == 0 || box_width(box_at(open, i)) > min_width)
            g_array_append_val(closed, *box_at(open, i));
    g_array_set_size(open, kept);
}

/* A caller comes before its callees. */
static int compare_widths(gconstpointer left, gconstpointer right)
{
    const Box *a = left, *b = right;
    if (box_width(a) != box_width(b))
        return box_width(a) > box_width(b) ? -1 : 1;
    return (a->level > b->level) - (a->level < b->level);
}

/* Sweeps the sorted stacks from left to right. */
FlameLayout flame_layout_new(const Profile *stacks, const double *before, const double *after,
                             bool idle_last)
{
    GArray *sorted = sorted_stacks((Order){ stacks, idle_last }, before, after);
    const StackId *ids = (const StackId *)sorted->data;
    double min_width = 0;
    for (StackId id = 0; id < profile_stack_count(stacks); id++)
        if (!profile_stack(stacks, id)->idle)
            min_width += (before[id] + after[id]) / 2 * MIN_BOX_SHARE;

    GArray *closed = g_array_new(FALSE, FALSE, sizeof(Box));
    g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(Box));
    g_array_append_vals(open, &(Box){ .frame = &EVERYTHING, .stacks = ids }, 1);
    const ProfileStack *previous = &(ProfileStack){ 0 };
    for (guint i = 0; i < sorted->len; i++) {
        const ProfileStack *stack = profile_stack(stacks, ids[i]);
        close_boxes(open, 1 + shared_depth(previous, stack), min_width, closed);
        while (open->len <= stack->depth)
            open_box(open, profile_frame(stacks, stack->frames[open->len - 1]), &ids[i],
                     idle_last && stack->idle);
        for (guint level = 0; level < open->len; level++) {
            box_at(open, level)->before += before[ids[i]];
            box_at(open, level)->after += after[ids[i]];
            box_at(open, level)->stack_count++;
        }
        previous = stack;
    }
    close_boxes(open, 0, min_width, closed);
    g_array_sort(closed, compare_widths);

    FlameLayout layout = { g_array_set_size(closed, MIN(closed->len, MAX_BOXES)), sorted, 0 };
    for (guint i = 0; i < closed->len; i++)
        layout.rows = MAX(layout.rows, box_at(closed, i)->level + 1);
    return layout;
}

void flame_layout_clear(FlameLayout *layout)
{
    g_array_unref(layout->boxes);
    g_array_unref(layout->stacks);
}
