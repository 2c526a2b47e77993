#include "sample/modes/handler_code.h"

#include "unwind/analysis/call_graph.h"

/* Adds the node's function and all that it leads to. */
static void add_reached(GHashTable *functions, const CallNode *start)
{
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof start);
    g_array_append_val(pending, start);
    for (size_t i = 0; i < pending->len; i++) {
        const CallNode *node = g_array_index(pending, const CallNode *, i);
        if (!g_hash_table_add(functions, (void *)(uintptr_t)node->function))
            continue;
        for (const GSList *link = node->out; link; link = link->next)
            g_array_append_val(pending, ((const CallEdge *)link->data)->to);
    }
}

static bool is_reached_from_another(const CallNode *node)
{
    for (const GSList *link = node->in; link; link = link->next)
        if (((const CallEdge *)link->data)->from != node)
            return true;
    return false;
}

static gboolean is_in(void *function, void *value G_GNUC_UNUSED, void *functions)
{
    return g_hash_table_contains(functions, function);
}

GHashTable *handler_code_find(const Image *image)
{
    g_autoptr(CallGraph) graph = call_graph_new(image);
    GHashTable *handlers = g_hash_table_new(NULL, NULL);
    const VectorTable *vectors = image_file(image, 0)->vectors;
    for (size_t i = VECTOR_RESET + 1; vectors && i < vectors->count; i++) {
        const CallNode *handler = call_graph_node_at(graph, vectors->handlers[i]);
        if (vectors->handlers[i] && handler)
            add_reached(handlers, handler);
    }

    size_t count;
    const CallNode *nodes = call_graph_nodes(graph, &count);
    g_autoptr(GHashTable) threads = g_hash_table_new(NULL, NULL);
    for (const CallNode *node = nodes; node < nodes + count; node++)
        if (!is_reached_from_another(node) && !g_hash_table_contains(handlers, node->function))
            add_reached(threads, node);
    g_hash_table_foreach_remove(handlers, is_in, threads);
    return handlers;
}
