#include "unwind/analysis/call_graph.h"

#include "elf/code.h"
#include "elf/rom.h"

/* A search for a path gives up after this many. */
enum { MAX_JUMPS_FOLLOWED = 64 };

struct CallGraph {
    const Image *image;
    const Symbol *functions;
    size_t count;
    CallNode *nodes;
    GHashTable *calls; /* by return address */
    GHashTable *jumps; /* a set, by their two ends */
};

CallNode *call_graph_nodes(const CallGraph *graph, size_t *count)
{
    *count = graph->count;
    return graph->nodes;
}

CallNode *call_graph_node_at(const CallGraph *graph, uint32_t address)
{
    const Symbol *function = image_function_at(graph->image, address);
    return function ? &graph->nodes[function - graph->functions] : NULL;
}

CallNode *call_graph_pointee(const CallGraph *graph, uint32_t value)
{
    const Symbol *function = value & 1 ? image_function_at(graph->image, value) : NULL;
    return function && function->range.address == value - 1 ? call_graph_node_at(graph, value)
                                                            : NULL;
}

static CallEdge *link_edge(CallEdge wanted)
{
    CallEdge *edge = g_memdup2(&wanted, sizeof wanted);
    edge->from->out = g_slist_prepend(edge->from->out, edge);
    edge->to->in = g_slist_prepend(edge->to->in, edge);
    return edge;
}

static CallEdge *call_returning_to(const CallGraph *graph, uint32_t return_address)
{
    return g_hash_table_lookup(graph->calls, GUINT_TO_POINTER(return_address & ~1u));
}

CallEdge *call_graph_add_call(CallGraph *graph, CallNode *from, uint32_t return_address,
                              uint32_t target)
{
    CallNode *to = call_graph_node_at(graph, target);
    CallEdge *edge = call_returning_to(graph, return_address);
    if (!to || edge)
        return edge && edge->to == to ? edge : NULL;
    edge = link_edge((CallEdge){ .kind = EDGE_CALL,
                                 .from = from,
                                 .to = to,
                                 .return_address = return_address,
                                 .enters_midway = !call_graph_pointee(graph, target | 1) });
    g_hash_table_insert(graph->calls, GUINT_TO_POINTER(return_address), edge);
    return edge;
}

CallEdge *call_graph_add_jump(CallGraph *graph, CallNode *from, uint32_t target)
{
    CallEdge wanted = { .kind = EDGE_JUMP, .from = from, .to = call_graph_node_at(graph, target) };
    if (!wanted.to)
        return NULL;
    CallEdge *edge = g_hash_table_lookup(graph->jumps, &wanted);
    if (!edge) {
        edge = link_edge(wanted);
        g_hash_table_add(graph->jumps, edge);
    }
    edge->enters_midway |= !call_graph_pointee(graph, target | 1);
    return edge;
}

static guint hash_ends(const void *key)
{
    const CallEdge *edge = key;
    return g_direct_hash(edge->from) * 1000003 + g_direct_hash(edge->to);
}

static gboolean same_ends(const void *first, const void *second)
{
    const CallEdge *a = first, *b = second;
    return a->from == b->from && a->to == b->to;
}

static void note_branch(CallGraph *graph, CallNode *from, const Sweep *sweep)
{
    uint32_t target = sweep->instruction.immediate;
    bool is_inside = range_contains(sweep->range, target);
    uint32_t next = sweep->address + sweep->instruction.length;
    CallEdge *edge = NULL;
    if (sweep->instruction.operation != THUMB_CALL)
        edge = is_inside ? NULL : call_graph_add_jump(graph, from, target);
    else if (!is_inside || target == sweep->range.address)
        edge = call_graph_add_call(graph, from, next, target);
    if (edge && !edge->is_direct) {
        edge->is_direct = true;
        edge->return_address = next;
    }
}

static bool jumps_through_pointer(const ThumbInstruction *instruction)
{
    if (instruction->operation == THUMB_ADD_IMMEDIATE)
        return instruction->rd == CPU_PC && instruction->rn != CPU_LR;
    return instruction->operation == THUMB_LOAD && instruction->rn != CPU_SP &&
           memchr(instruction->list, CPU_PC, instruction->count);
}

static void note_pointer(CallGraph *graph, uint32_t value, bool is_in_variable)
{
    CallNode *node = call_graph_pointee(graph, value);
    if (node) {
        node->is_address_taken = true;
        node->is_in_variable |= is_in_variable;
    }
}

static void scan_function(CallGraph *graph, size_t index)
{
    CallNode *node = &graph->nodes[index];
    uint32_t low_halves[CPU_PC + 1] = { 0 };
    Sweep sweep = sweep_new(graph->image, sweep_own_range(graph->image, index));
    while (sweep_next(&sweep)) {
        const ThumbInstruction *instruction = &sweep.instruction;
        node->crosses_security |= instruction->crosses_security;
        if (!node->indirect_jump && jumps_through_pointer(instruction))
            node->indirect_jump = sweep.address + instruction->length;
        switch (instruction->operation) {
        case THUMB_CALL:
        case THUMB_BRANCH:
        case THUMB_BRANCH_IF:
            note_branch(graph, node, &sweep);
            break;
        case THUMB_CONSTANT:
            low_halves[instruction->rd] = instruction->immediate & 0xFFFF;
            /* To set lr to one's own entry is to loop through a call. */
            if (instruction->rd != CPU_LR || instruction->immediate != (sweep.range.address | 1))
                note_pointer(graph, instruction->immediate, false);
            break;
        case THUMB_MOVE_TOP:
            note_pointer(graph, instruction->immediate << 16 | low_halves[instruction->rd], false);
            break;
        default:
            break;
        }
    }
}

/* A veneer is no more than a jump to its literal, so that pointer goes nowhere else. */
static bool is_veneer_literal(const Image *image, uint32_t address)
{
    const Symbol *function = image_function_at(image, address);
    ThumbInstruction load, jump;
    if (!function || !thumb_fetch(image, function->range.address, &load) ||
        load.operation != THUMB_LOAD || load.rn != CPU_PC || load.count != 1 ||
        ((function->range.address + 4) & ~3u) + load.immediate != address)
        return false;
    return load.list[0] == CPU_PC ||
           (thumb_fetch(image, function->range.address + load.length, &jump) &&
            jumps_through_pointer(&jump) && jump.operation == THUMB_ADD_IMMEDIATE &&
            jump.rn == load.list[0]);
}

static void scan_words(CallGraph *graph, const Segment *segment)
{
    for (uint64_t at = -segment->range.address % 4; at + 4 <= segment->range.size; at += 4) {
        uint32_t word;
        memcpy(&word, segment->bytes + at, sizeof word);
        if (call_graph_pointee(graph, GUINT32_FROM_LE(word)) &&
            is_veneer_literal(graph->image, segment->range.address + at))
            continue;
        bool is_variable =
            segment->writable && !image_function_at(graph->image, segment->range.address + at);
        note_pointer(graph, GUINT32_FROM_LE(word), is_variable);
    }
}

CallGraph *call_graph_new(const Image *image)
{
    CallGraph *graph = g_new(CallGraph, 1);
    *graph = (CallGraph){ .image = image,
                          .calls = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                          .jumps = g_hash_table_new_full(hash_ends, same_ends, g_free, NULL) };
    graph->functions = image_functions(image, &graph->count);
    graph->nodes = g_new0(CallNode, graph->count + 1);
    for (size_t i = 0; i < graph->count; i++) {
        graph->nodes[i].function = &graph->functions[i];
        graph->nodes[i].is_address_taken = graph->functions[i].file == ROM_FILE;
    }
    for (size_t i = 0; i < graph->count; i++)
        scan_function(graph, i);
    size_t count;
    const Segment *segments = image_segments(image, &count);
    for (size_t i = 0; i < count; i++)
        scan_words(graph, &segments[i]);
    return graph;
}

void call_graph_free(CallGraph *graph)
{
    for (size_t i = 0; i < graph->count; i++) {
        g_slist_free(graph->nodes[i].out);
        g_slist_free(graph->nodes[i].in);
    }
    g_hash_table_unref(graph->jumps);
    g_hash_table_unref(graph->calls);
    g_free(graph->nodes);
    g_free(graph);
}

static bool may_jump_to(const CallNode *from, CallNodeTest *test, const void *data, int *budget)
{
    if (test(from, data) || from->jumps_unknown || --*budget < 0)
        return true;
    for (const GSList *link = from->out; link; link = link->next) {
        const CallEdge *edge = link->data;
        if (edge->kind == EDGE_JUMP && may_jump_to(edge->to, test, data, budget))
            return true;
    }
    return false;
}

bool call_graph_may_lead_to_any(const CallGraph *graph, uint32_t return_address, CallNodeTest *test,
                                const void *data)
{
    const CallEdge *call = call_returning_to(graph, return_address);
    int budget = MAX_JUMPS_FOLLOWED;
    return !call || may_jump_to(call->to, test, data, &budget);
}

static bool is_same(const CallNode *function, const void *other)
{
    return function == other;
}

bool call_graph_may_lead_to(const CallGraph *graph, uint32_t return_address,
                            const CallNode *function)
{
    return !function || call_graph_may_lead_to_any(graph, return_address, is_same, function);
}
