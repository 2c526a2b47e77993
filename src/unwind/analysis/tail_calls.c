#include "unwind/analysis/tail_calls.h"

#include "unwind/analysis/call_graph.h"

/* Notes where `node` jumps to. `site` led to it, and is 0 for the first function. */
static void add_jumps(const CallNode *node, uint32_t site, TailCalls *calls, GQueue *pending)
{
    if (node->indirect_jump && !calls->indirect_site)
        calls->indirect_site = site ? site : node->indirect_jump;
    g_autoptr(GSList) by_address = g_slist_reverse(g_slist_copy(node->out));
    for (const GSList *link = by_address; link; link = link->next) {
        const CallEdge *edge = link->data;
        void *callee = (void *)(uintptr_t)edge->to->function;
        if (edge->kind == EDGE_CALL || !edge->is_direct || edge->to == node ||
            g_hash_table_contains(calls->sites, callee))
            continue;
        g_hash_table_insert(calls->sites, callee,
                            GUINT_TO_POINTER(site ? site : edge->return_address));
        g_queue_push_tail(pending, edge->to);
    }
}

TailCalls *tail_calls_find(const Unwinder *unwinder, const Symbol *function)
{
    TailCalls *calls = g_new(TailCalls, 1);
    *calls = (TailCalls){ .sites = g_hash_table_new(NULL, NULL) };
    GQueue pending = G_QUEUE_INIT;
    const CallNode *node =
        call_graph_node_at(unwinder_call_graph(unwinder), function->range.address);
    for (uint32_t site = 0; node;) {
        add_jumps(node, site, calls, &pending);
        node = g_queue_pop_head(&pending);
        site = node ? tail_calls_site(calls, node->function) : 0;
    }
    return calls;
}

void tail_calls_free(TailCalls *calls)
{
    g_hash_table_unref(calls->sites);
    g_free(calls);
}

uint32_t tail_calls_site(const TailCalls *calls, const Symbol *callee)
{
    uint32_t site = GPOINTER_TO_UINT(g_hash_table_lookup(calls->sites, callee));
    return site ? site : calls->indirect_site;
}
