#include "unwind/bound/graph.h"

/* Each takes a search, and nobody reads more. */
enum { MAX_CYCLES_SHOWN = 32 };

static void node_free(void *data)
{
    Node *node = data;
    g_free(node->name);
    g_array_unref(node->edges);
    g_ptr_array_unref(node->unresolved);
    g_ptr_array_unref(node->assumptions);
    g_free(node);
}

GPtrArray *graph_new(void)
{
    return g_ptr_array_new_with_free_func(node_free);
}

Node *graph_add(GPtrArray *graph, char *name, uint32_t entry, uint32_t frame)
{
    Node *node = g_new(Node, 1);
    *node = (Node){ .name = name,
                    .entry = entry,
                    .frame = frame,
                    .edges = g_array_new(FALSE, FALSE, sizeof(Edge)),
                    .unresolved = g_ptr_array_new_with_free_func(g_free),
                    .assumptions = g_ptr_array_new(),
                    .index = graph->len };
    g_ptr_array_add(graph, node);
    return node;
}

typedef bool EdgeTest(const Node *from, const Edge *edge);

static bool is_any(const Node *from G_GNUC_UNUSED, const Edge *edge G_GNUC_UNUSED)
{
    return true;
}

static bool is_limited(const Node *from, const Edge *edge)
{
    return edge->to->max_active && edge->to->component == from->component;
}

static bool is_unlimited(const Node *from, const Edge *edge)
{
    return !is_limited(from, edge);
}

static bool is_certain(const Node *from, const Edge *edge)
{
    return !is_limited(from, edge) && !edge->is_guess;
}

typedef struct {
    guint order, lowest; /* from 1 */
    guint next_edge;
} Visit;

/* Tarjan's algorithm, with no recursion. Returns a new number for each node's strongly connected
 * component, and a callee's is never the greater. */
static guint *find_components(const GPtrArray *graph, EdgeTest *test)
{
    guint *components = g_new0(guint, graph->len), count = 0, order = 0;
    g_autofree Visit *visits = g_new0(Visit, graph->len);
    g_autofree guint *path = g_new(guint, graph->len), *open = g_new0(guint, graph->len);
    for (guint first = 0, depth = 0, open_count = 0; first < graph->len; first++) {
        if (!visits[first].order)
            path[depth++] = first;
        while (depth) {
            const Node *node = graph->pdata[path[depth - 1]];
            Visit *visit = &visits[node->index];
            if (!visit->order) {
                visit->order = visit->lowest = ++order;
                open[open_count++] = node->index;
            }
            if (visit->next_edge < node->edges->len) {
                const Edge *edge = node_edge(node, visit->next_edge);
                guint to = edge->to->index;
                if (test(node, edge) && !visits[to].order) {
                    path[depth++] = to;
                    continue;
                }
                if (test(node, edge) && !components[to])
                    visit->lowest = MIN(visit->lowest, visits[to].lowest);
                visit->next_edge++;
                continue;
            }
            depth--;
            count += visit->lowest == visit->order;
            while (visit->lowest == visit->order && open_count && !components[node->index])
                components[open[--open_count]] = count;
        }
    }
    return components;
}

void graph_find_cycles(GPtrArray *graph)
{
    g_autofree guint *components = find_components(graph, is_any);
    for (guint i = 0; i < graph->len; i++)
        ((Node *)graph->pdata[i])->component = components[i];
}

/* A breadth-first search. Returns a new table from each node that it reached to the one before. */
static GHashTable *search(const Node *start, EdgeTest *test, GPtrArray *order)
{
    GHashTable *before = g_hash_table_new(NULL, NULL);
    g_hash_table_insert(before, (void *)(uintptr_t)start, NULL);
    g_ptr_array_add(order, (void *)(uintptr_t)start);
    for (guint i = 0; i < order->len; i++) {
        Node *node = order->pdata[i];
        for (guint j = 0; j < node->edges->len; j++) {
            const Edge *edge = node_edge(node, j);
            if (test(node, edge) && !g_hash_table_contains(before, edge->to)) {
                g_hash_table_insert(before, edge->to, node);
                g_ptr_array_add(order, edge->to);
            }
        }
    }
    return before;
}

GPtrArray *graph_reach(const Node *node)
{
    GPtrArray *order = g_ptr_array_new();
    g_hash_table_unref(search(node, is_any, order));
    return order;
}

/* The shortest way back to `node` from where `edge` leads. */
static void report_cycle(Node *node, const Edge *edge, EdgeTest *test)
{
    g_autoptr(GPtrArray) order = g_ptr_array_new();
    g_autoptr(GHashTable) before = search(edge->to, test, order);
    g_autoptr(GString) way = g_string_new(NULL);
    for (const Node *step = node; step; step = g_hash_table_lookup(before, step)) {
        g_string_prepend(way, step->name);
        g_string_prepend(way, " > ");
    }
    g_ptr_array_add(node->unresolved,
                    g_strdup_printf(edge->is_guess
                                        ? "possible recursion through a pointer in %s: %s%s"
                                        : "recursion in %s: %s%s",
                                    node->name, node->name, way->str));
    node->wanted |= 1 << (edge->is_guess ? CLAIM_CALLS : CLAIM_RECURSION);
}

/* A cycle of tail calls takes no stack, so it is no recursion. */
static bool *find_deepening(const GPtrArray *graph, const guint *components, EdgeTest *test)
{
    bool *deepens = g_new0(bool, graph->len + 1);
    for (guint i = 0; i < graph->len; i++) {
        const Node *node = graph->pdata[i];
        for (guint j = 0; j < node->edges->len; j++) {
            const Edge *edge = node_edge(node, j);
            deepens[components[i]] |=
                test(node, edge) && edge->depth && components[edge->to->index] == components[i];
        }
    }
    return deepens;
}

/* Names one cycle of each certain recursion, or else each function whose guess closes one. */
static void report_cycles(GPtrArray *graph, const guint *components, EdgeTest *test)
{
    g_autofree bool *deepens = find_deepening(graph, components, test);
    g_autofree guint *shown = g_new0(guint, graph->len + 1);
    bool wants_guess = test != is_certain;
    for (guint i = 0; i < graph->len; i++) {
        Node *node = graph->pdata[i];
        const Edge *cause = NULL;
        for (guint j = 0; j < node->edges->len && deepens[components[i]]; j++) {
            const Edge *edge = node_edge(node, j);
            if (test(node, edge) && components[edge->to->index] == components[i] &&
                (wants_guess ? edge->is_guess : edge->depth) && (!cause || edge->to == node))
                cause = edge;
        }
        if (cause && shown[components[i]]++ < (wants_guess ? MAX_CYCLES_SHOWN : 1))
            report_cycle(node, cause, test);
    }
}

static int callees_first(const void *first, const void *second)
{
    const Node *a = *(const Node *const *)first, *b = *(const Node *const *)second;
    if (a->component != b->component)
        return a->component < b->component ? -1 : 1;
    return (a->inner_component > b->inner_component) - (a->inner_component < b->inner_component);
}

/* Returns false if it has no bound. */
static bool measure_node(Node *node)
{
    node->leaving = node->frame;
    node->recursing = NO_BOUND;
    for (guint i = 0; i < node->edges->len; i++) {
        const Edge *edge = node_edge(node, i);
        const Node *to = edge->to;
        bool is_inside = to->component == node->component;
        if (is_limited(node, edge)) {
            node->recursing = MAX(node->recursing, (int64_t)edge->depth);
            continue;
        }
        if (to->inner_component == node->inner_component)
            continue;
        if (to->bound == NO_BOUND)
            return false;
        int64_t depth = edge->depth + (is_inside ? to->leaving : to->bound);
        if (depth > node->leaving || (depth == node->leaving && !node->way_out)) {
            node->leaving = depth;
            node->way_out = edge;
        }
        if (is_inside && to->recursing != NO_BOUND)
            node->recursing = MAX(node->recursing, edge->depth + to->recursing);
    }
    return node->unresolved->len == 0;
}

/* Nodes that tail-call each other in a circle can each get as deep as the deepest. */
static bool measure_circle(Node **nodes, guint count)
{
    const Node *deepest = nodes[0];
    int64_t recursing = NO_BOUND;
    for (guint i = 0; i < count; i++) {
        if (!measure_node(nodes[i]))
            return false;
        deepest = nodes[i]->leaving > deepest->leaving ? nodes[i] : deepest;
        recursing = MAX(recursing, nodes[i]->recursing);
    }
    for (guint i = 0; i < count; i++) {
        nodes[i]->recursing = recursing;
        nodes[i]->deepest_in_circle = deepest;
        nodes[i]->leaving = deepest->leaving;
    }
    return true;
}

/* A way through the component is cut at each call of a limited function. At worst each of those
 * starts as many stretches as it may, all but the last of which end at the next such call. */
static void add_recursion(Node **nodes, guint count)
{
    static const int64_t MAX_BYTES = (int64_t)1 << 40;
    int64_t rounds = 0, best_gain = 0;
    const Node *last = NULL;
    for (guint i = 0; i < count; i++) {
        if (!nodes[i]->max_active || nodes[i]->recursing == NO_BOUND)
            continue;
        rounds = MIN(rounds + MIN(nodes[i]->recursing, MAX_BYTES >> 4) * nodes[i]->max_active,
                     MAX_BYTES);
        int64_t gain = nodes[i]->leaving - nodes[i]->recursing;
        if (!last || gain > best_gain) {
            best_gain = gain;
            last = nodes[i];
        }
    }
    for (guint i = 0; i < count; i++) {
        Node *node = nodes[i];
        int64_t recursive = rounds + best_gain + (node->max_active ? 0 : node->recursing);
        node->last_active = last && recursive > node->leaving ? last : NULL;
        node->bound = node->last_active ? recursive : node->leaving;
    }
}

static void measure_component(Node **nodes, guint count)
{
    bool is_bounded = true;
    for (guint start = 0, end = 0; start < count && is_bounded; start = end) {
        while (end < count && nodes[end]->inner_component == nodes[start]->inner_component)
            end++;
        is_bounded = measure_circle(nodes + start, end - start);
    }
    if (is_bounded)
        add_recursion(nodes, count);
    for (guint i = 0; i < count && !is_bounded; i++)
        nodes[i]->bound = NO_BOUND;
}

void graph_solve(GPtrArray *graph)
{
    graph_find_cycles(graph);
    g_autofree guint *certain = find_components(graph, is_certain);
    g_autofree guint *inner = find_components(graph, is_unlimited);
    report_cycles(graph, certain, is_certain);
    report_cycles(graph, inner, is_unlimited);

    g_autoptr(GPtrArray) sorted = g_ptr_array_sized_new(graph->len);
    for (guint i = 0; i < graph->len; i++) {
        ((Node *)graph->pdata[i])->inner_component = inner[i];
        g_ptr_array_add(sorted, graph->pdata[i]);
    }
    g_ptr_array_sort(sorted, callees_first);
    Node **nodes = (Node **)sorted->pdata;
    for (guint start = 0, end = 0; start < sorted->len; start = end) {
        while (end < sorted->len && nodes[end]->component == nodes[start]->component)
            end++;
        measure_component(nodes + start, end - start);
    }
}

static void add_function(GArray *path, const Node *node, int64_t bytes)
{
    g_array_append_val(path, ((PathStep){ g_strdup(node->name), bytes, true, node->entry }));
}

void graph_add_path(const Node *node, GArray *path)
{
    for (const Node *caller = NULL; node;) {
        bool enters_component = !caller || caller->component != node->component;
        if (enters_component && node->last_active) {
            if (node != node->last_active)
                add_function(path, node, 0);
            if (node->bound > node->last_active->leaving)
                path_add(path, g_strdup("[recursion]"), node->bound - node->last_active->leaving);
            node = node->last_active;
        }
        if (node->deepest_in_circle != node)
            add_function(path, node, 0);
        caller = node->deepest_in_circle;
        add_function(path, caller, caller->way_out ? caller->way_out->depth : caller->frame);
        node = caller->way_out ? caller->way_out->to : NULL;
    }
}
