#include "unwind/analysis/main_program.h"

typedef struct {
    const Origins *origins;
    const CallNode *nodes;
    bool *is_found;
    GQueue pending; /* of CallNode */
} Search;

static const Origin *origin_of(const Search *search, const CallNode *node)
{
    return origins_at(search->origins, node->function->range.address);
}

static bool ends_program(const CallNode *node)
{
    static const char *const NAMES[] = { "exit", "_exit", "_Exit", "abort", NULL };
    return g_strv_contains(NAMES, node->function->raw_name);
}

static void add(Search *search, const CallNode *node)
{
    bool *is_found = &search->is_found[node - search->nodes];
    if (!*is_found && !ends_program(node))
        g_queue_push_tail(&search->pending, (void *)(uintptr_t)node);
    *is_found |= !ends_program(node);
}

static void add_callees(Search *search)
{
    for (const CallNode *node; (node = g_queue_pop_head(&search->pending));)
        for (const GSList *link = node->out; link; link = link->next)
            if (!origin_of(search, ((const CallEdge *)link->data)->to)->follows_reset)
                add(search, ((const CallEdge *)link->data)->to);
}

/* A walk ends at start-up code, so what lies beyond that is never seen. */
static void add_callers(Search *search)
{
    for (const CallNode *node; (node = g_queue_pop_head(&search->pending));)
        for (const GSList *link = node->in; link && !origin_of(search, node)->is_start_up;
             link = link->next)
            add(search, ((const CallEdge *)link->data)->from);
}

/* By a pointer, a vector, or a way that the image does not show. */
static bool is_entered_unseen(const Search *search, const CallNode *node)
{
    const Origin *origin = origin_of(search, node);
    return (node->is_address_taken || !node->in) && !origin->is_start_up && !origin->follows_reset;
}

bool *main_program_find(const Image *image, const CallGraph *graph, const Origins *origins)
{
    size_t count;
    Search search = { .origins = origins, .nodes = call_graph_nodes(graph, &count) };
    search.is_found = g_new0(bool, count + 1);
    const Symbol *symbol = image_find_symbol(image, "main");
    const CallNode *main = symbol ? call_graph_node_at(graph, symbol->range.address) : NULL;
    if (!main)
        return memset(search.is_found, true, count);
    for (size_t i = 0; i < count; i++)
        if (&search.nodes[i] == main || is_entered_unseen(&search, &search.nodes[i]) ||
            search.nodes[i].function->file != symbol->file)
            add(&search, &search.nodes[i]);
    add_callees(&search);
    g_queue_push_tail(&search.pending, (void *)(uintptr_t)main);
    add_callers(&search);
    return search.is_found;
}
