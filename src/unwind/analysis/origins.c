#include "unwind/analysis/origins.h"

enum { MAX_START_UP_JUMPS = 16 };

typedef struct {
    Range zone; /* from the last variable below the initial sp up to that sp */
    uint32_t top;
} MainStack;

struct Origins {
    const Image *image;
    const CallGraph *graph;
    const CallNode *nodes;
    size_t count;
    Origin *origins;        /* parallel to `nodes` */
    MainStack *main_stacks; /* for each file */
};

static Origin *origin_of(const Origins *origins, const CallNode *node)
{
    return node ? &origins->origins[node - origins->nodes] : NULL;
}

Origin *origins_at(const Origins *origins, uint32_t address)
{
    return origin_of(origins, call_graph_node_at(origins->graph, address));
}

static MainStack find_main_stack(const Image *image, uint32_t initial_sp)
{
    size_t count;
    const Symbol *symbols = image_symbols(image, &count);
    uint32_t floor = 0, top = initial_sp;
    for (const Symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        uint32_t end = symbol->range.address + symbol->range.size;
        if (symbol->range.size && end < initial_sp)
            floor = MAX(floor, end);
        else if (symbol->range.size && symbol->range.address < initial_sp)
            top = MAX(top, end & ~3u);
    }
    return (MainStack){ { floor + 1, initial_sp - floor }, top };
}

static void read_vectors(Origins *origins, size_t index)
{
    const ImageFile *file = image_file(origins->image, index);
    Origin *origin = file->entry ? origins_at(origins, file->entry) : NULL;
    if (origin)
        origin->is_entry = true;
    if (!file->vectors)
        return;
    for (size_t number = VECTOR_RESET + 1; number < file->vectors->count; number++) {
        uint32_t handler = file->vectors->handlers[number];
        origin =
            handler ? origin_of(origins, call_graph_pointee(origins->graph, handler | 1)) : NULL;
        if (origin)
            origin->is_handler = true;
    }
    origins->main_stacks[index] = find_main_stack(origins->image, file->vectors->initial_sp);
}

Origins *origins_new(const Image *image, const CallGraph *graph)
{
    Origins *origins = g_new(Origins, 1);
    *origins = (Origins){ .image = image,
                          .graph = graph,
                          .main_stacks = g_new0(MainStack, image_file_count(image)) };
    origins->nodes = call_graph_nodes(graph, &origins->count);
    origins->origins = g_new0(Origin, origins->count + 1);
    for (size_t i = 0; i < image_file_count(image); i++)
        read_vectors(origins, i);
    return origins;
}

void origins_free(Origins *origins)
{
    g_free(origins->main_stacks);
    g_free(origins->origins);
    g_free(origins);
}

static uint32_t find_sole_caller(const CallNode *node)
{
    if (!node->in || node->in->next || node->is_address_taken || !node->function->is_sized)
        return 0;
    const CallEdge *edge = node->in->data;
    return edge->kind == EDGE_CALL && !edge->enters_midway ? edge->return_address : 0;
}

/* A C library's start-up code is a row of small entries, each of which jumps or runs on into the
 * next. All of them have the caller of the first. */
static uint32_t find_start_up_caller(const CallNode *node)
{
    for (int hops = 0; hops < MAX_START_UP_JUMPS; hops++) {
        if (!node->in || node->in->next || node->is_address_taken)
            return 0;
        const CallEdge *edge = node->in->data;
        if (edge->kind == EDGE_CALL)
            return edge->enters_midway ? 0 : edge->return_address;
        if (edge->switches_stack)
            return 0;
        node = edge->from;
    }
    return 0;
}

/* To jump to a function that loses its caller is to lose one's own. */
static void spread_lost_caller(const Origins *origins, const CallNode *node, int hops)
{
    for (const GSList *link = node->in; link && hops < MAX_START_UP_JUMPS; link = link->next) {
        const CallEdge *edge = link->data;
        Origin *from = origin_of(origins, edge->from);
        if (edge->kind == EDGE_JUMP && !from->loses_caller) {
            from->loses_caller = true;
            spread_lost_caller(origins, edge->from, hops + 1);
        }
    }
}

static bool raise_flag(bool *flag, bool is_due)
{
    bool is_new = is_due && !*flag;
    *flag |= is_due;
    return is_new;
}

/* Returns whether that told anything new of the edge's target. */
static bool pass_along(const Origins *origins, const CallEdge *edge)
{
    const Origin *from = origin_of(origins, edge->from);
    Origin *to = origin_of(origins, edge->to);
    bool is_call = edge->kind == EDGE_CALL, is_jump = edge->kind == EDGE_JUMP;
    bool is_new = raise_flag(&to->is_called, is_call || (is_jump && from->is_called));
    is_new |= raise_flag(&to->follows_reset, !is_call && (from->is_entry || from->follows_reset));
    is_new |=
        raise_flag(&to->starts_stack, edge->switches_stack || (is_jump && from->starts_stack));
    is_new |=
        raise_flag(&to->is_start_up, to->follows_reset || (from->is_start_up && to->loses_caller));
    return is_new;
}

/* Other code can call the same function, and then has frames above it. */
static bool withdraw_start_up(const Origins *origins, const CallEdge *edge)
{
    Origin *to = origin_of(origins, edge->to);
    if (!to->is_start_up || to->is_entry || origin_of(origins, edge->from)->is_start_up)
        return false;
    to->is_start_up = false;
    return true;
}

static void propagate(const Origins *origins, bool (*update)(const Origins *, const CallEdge *))
{
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(const CallNode *));
    for (const CallNode *node = origins->nodes; node < origins->nodes + origins->count; node++)
        g_array_append_val(pending, node);
    for (size_t i = 0; i < pending->len; i++) {
        const CallNode *node = g_array_index(pending, const CallNode *, i);
        for (const GSList *link = node->out; link; link = link->next) {
            const CallEdge *edge = link->data;
            if (update(origins, edge))
                g_array_append_val(pending, edge->to);
        }
    }
}

void origins_settle(Origins *origins)
{
    for (size_t i = 0; i < origins->count; i++) {
        origins->origins[i].sole_caller = find_sole_caller(&origins->nodes[i]);
        origins->origins[i].is_start_up = origins->origins[i].is_entry;
        if (origins->origins[i].loses_caller)
            spread_lost_caller(origins, &origins->nodes[i], 0);
    }
    propagate(origins, pass_along);
    propagate(origins, withdraw_start_up);
    for (size_t i = 0; i < origins->count; i++) {
        Origin *origin = &origins->origins[i];
        if (origin->is_start_up && !origin->sole_caller)
            origin->sole_caller = find_start_up_caller(&origins->nodes[i]);
        const Origin *caller =
            origin->sole_caller ? origins_at(origins, origin->sole_caller - 1) : NULL;
        origin->may_be_cleared = origin->never_returns && caller && caller->is_start_up;
    }
}

bool origins_is_task_stack(const Origins *origins, uint32_t sp)
{
    bool has_main_stack = false;
    for (size_t i = 0; i < image_file_count(origins->image); i++) {
        if (range_contains(origins->main_stacks[i].zone, sp))
            return false;
        has_main_stack |= origins->main_stacks[i].top != 0;
    }
    return has_main_stack;
}

uint32_t origins_main_top(const Origins *origins, size_t file)
{
    return origins->main_stacks[file].top;
}
