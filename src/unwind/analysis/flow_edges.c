#include "unwind/analysis/flow_edges.h"

static uint32_t frame_size(const FrameState *state)
{
    Value sp = state->registers[CPU_SP];
    return sp.base == CPU_SP && (int32_t)sp.offset < 0 ? -sp.offset : 0;
}

static void note_passage(CallEdge *edge, const FrameState *state)
{
    edge->frame_size = MAX(edge->frame_size, frame_size(state));
    edge->is_followed = true;
}

static void record_call(CallGraph *graph, CallNode *from, const FlowNode *node)
{
    const ThumbInstruction *call = &node->instruction;
    Value target = call->operation == THUMB_CALL
                       ? (Value){ VALUE_CONSTANT, call->immediate }
                       : frame_state_read(&node->state, call->rn, node->address);
    CallEdge *edge =
        target.base == VALUE_CONSTANT && !node->calls_back
            ? call_graph_add_call(graph, from, node->address + call->length, target.offset & ~1u)
            : NULL;
    if (edge)
        note_passage(edge, &node->state);
    else
        from->calls_unknown = true;
}

static void record_jump(CallGraph *graph, CallNode *from, const FlowJump *jump, bool from_reset)
{
    CallEdge *edge = call_graph_add_jump(graph, from, jump->target);
    if (!edge) {
        from->jumps_unknown = true;
        return;
    }
    const FrameState *state = &jump->state;
    bool switches =
        state->gap_cause == GAP_SWITCHES_STACK || (state->may_have_switched && !jump->returns);
    bool hands_over = from_reset || switches || !frame_state_has_caller(state);
    /* One jump that keeps the return address is enough to make it count. */
    edge->kind = hands_over && (!edge->is_followed || edge->kind == EDGE_HANDOVER) ? EDGE_HANDOVER
                                                                                   : EDGE_JUMP;
    edge->switches_stack |= switches;
    note_passage(edge, state);
}

static void record_stores(CallGraph *graph, const FlowNode *node)
{
    const ThumbInstruction *store = &node->instruction;
    if (store->operation != THUMB_STORE ||
        frame_state_read(&node->state, store->rn, node->address).base != VALUE_CONSTANT)
        return;
    for (unsigned i = 0; i < store->count; i++) {
        Value value = frame_state_read(&node->state, store->list[i], node->address);
        CallNode *pointee =
            value.base == VALUE_CONSTANT ? call_graph_pointee(graph, value.offset) : NULL;
        if (pointee)
            pointee->is_in_variable = true;
    }
}

/* The flow may run on into other functions' code, with its own frame. */
static void record_shared_code(CallGraph *graph, CallNode *from, const Flow *flow,
                               const FlowNode *node)
{
    if (range_contains(flow->interior, node->address) ||
        call_graph_node_at(graph, node->address) == from)
        return;
    CallEdge *edge = call_graph_add_jump(graph, from, node->address);
    if (edge)
        note_passage(edge, &node->state);
}

bool flow_edges_record(const Flow *flow, CallGraph *graph, bool is_reset_handler)
{
    CallNode *from = call_graph_node_at(graph, flow->entry);
    if (!from)
        return false;
    bool loses_caller = false, has_frame_size = !flow->is_cut_short;
    for (size_t i = 0; i < flow->nodes->len; i++) {
        const FlowNode *node = flow->nodes->pdata[i];
        from->frame_size = MAX(from->frame_size, frame_size(&node->state));
        has_frame_size &= node->state.registers[CPU_SP].base == CPU_SP;
        record_stores(graph, node);
        record_shared_code(graph, from, flow, node);
        if (!node->is_call)
            continue;
        record_call(graph, from, node);
        FrameState after = node->state;
        frame_state_clobber(&after, 1u << CPU_LR);
        loses_caller |= !frame_state_has_caller(&after);
    }
    for (size_t i = 0; i < flow->jumps->len; i++) {
        const FlowJump *jump = &g_array_index(flow->jumps, FlowJump, i);
        record_jump(graph, from, jump, is_reset_handler);
        loses_caller |= !frame_state_has_caller(&jump->state);
    }
    from->jumps_unknown |= flow->frameless_jumps.is_set || flow->summary.is_opaque;
    if (flow->entry == from->function->range.address)
        from->has_frame_size = has_frame_size;
    return loses_caller;
}
