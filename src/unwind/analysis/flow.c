/* The search for a fixed point. flow_step.c knows where each instruction leads. */
#include "unwind/analysis/flow.h"

#include "elf/code.h"

enum { MAX_NODES = 1 << 18, MAX_RESTARTS = 32 };

static void *key_of(uint32_t address, bool outcome)
{
    return GUINT_TO_POINTER(address | outcome);
}

FlowNode *flow_node_at(const Flow *flow, uint32_t address, bool outcome)
{
    return g_hash_table_lookup(flow->by_key, key_of(address, outcome));
}

static void enqueue(Flow *flow, FlowNode *node, bool can_wait)
{
    if (!node->is_queued)
        g_queue_push_tail(can_wait ? &flow->after_calls : &flow->queue, node);
    node->is_queued = true;
}

static void add_node(Flow *flow, FlowEdge edge, const FrameState *state, FlowNode *first)
{
    ThumbInstruction instruction;
    if (!thumb_fetch(flow->host->image, edge.address, &instruction))
        return;
    FlowNode *node = g_new(FlowNode, 1);
    *node = (FlowNode){ .address = edge.address,
                        .instruction = instruction,
                        .state = *state,
                        .it_state = edge.it_state,
                        .outcome = edge.outcome,
                        .after_call = edge.after_call,
                        .is_other = first != NULL };
    g_ptr_array_add(flow->nodes, node);
    if (first)
        first->other = node;
    else
        g_hash_table_insert(flow->by_key, key_of(edge.address, edge.outcome), node);
    flow->written |= instruction.writes;
    enqueue(flow, node, edge.after_call);
}

/* Compilers put unrelated code behind a call that they know not to return. So if the frame after
 * a call does not fit the frame on another path to that code, the call is such a one. */
static bool blame_call(Flow *flow, const FlowNode *node, FlowEdge edge, const FrameState *state)
{
    if (edge.after_call == node->after_call || state->gap_cause || node->state.gap_cause)
        return false;
    if (edge.after_call && frame_state_has_caller(&node->state))
        return true;
    if (!node->after_call || !frame_state_has_caller(state) ||
        g_hash_table_size(flow->endless_calls) == MAX_RESTARTS)
        return false;
    flow->must_restart = g_hash_table_add(flow->endless_calls, GUINT_TO_POINTER(node->after_call));
    return flow->must_restart;
}

static void join_into_node(Flow *flow, FlowNode *node, const FrameState *state)
{
    FrameState joined = node->state;
    frame_state_join(&joined, state);
    if (memcmp(&joined, &node->state, sizeof joined) != 0) {
        node->state = joined;
        enqueue(flow, node, false);
    }
}

void flow_arrive(Flow *flow, FlowEdge edge, const FrameState *state)
{
    if (edge.after_call &&
        g_hash_table_contains(flow->endless_calls, GUINT_TO_POINTER(edge.after_call)))
        return;
    FlowNode *node = flow_node_at(flow, edge.address, edge.outcome);
    if (!node) {
        add_node(flow, edge, state, NULL);
        return;
    }
    FrameState joined = node->state;
    frame_state_join(&joined, state);
    if (!frame_state_has_caller(&joined) &&
        (frame_state_has_caller(state) || frame_state_has_caller(&node->state))) {
        if (blame_call(flow, node, edge, state))
            return;
        flow->conflicts++;
        if (frame_state_has_caller(state) && frame_state_has_caller(&node->state)) {
            flow->has_two_frames = true;
            if (node->other)
                join_into_node(flow, node->other, state);
            else
                add_node(flow, edge, state, node);
            return;
        }
    }
    join_into_node(flow, node, state);
}

static void settle(Flow *flow)
{
    while (!flow->must_restart) {
        FlowNode *node = g_queue_pop_head(flow->queue.length ? &flow->queue : &flow->after_calls);
        if (!node)
            return;
        if (flow->host->steps_left == 0 || flow->nodes->len > MAX_NODES) {
            flow->is_cut_short = true;
            return;
        }
        flow->host->steps_left--;
        node->is_queued = false;
        flow_step(flow, node);
    }
}

static void start(Flow *flow)
{
    g_queue_clear(&flow->queue);
    g_queue_clear(&flow->after_calls);
    g_hash_table_remove_all(flow->by_key);
    g_ptr_array_set_size(flow->nodes, 0);
    g_array_set_size(flow->jumps, 0);
    *flow = (Flow){ .host = flow->host,
                    .entry = flow->entry,
                    .interior = flow->interior,
                    .nodes = flow->nodes,
                    .jumps = flow->jumps,
                    .by_key = flow->by_key,
                    .endless_calls = flow->endless_calls };
    FrameState state = flow->host->at_entry ? *flow->host->at_entry : frame_state_at_entry();
    flow_arrive(flow, (FlowEdge){ .address = flow->entry, .outcome = true }, &state);
}

/* The state of code that no known edge leads to: a computed jump or an exception must enter it. */
static bool guess_hidden_state(const Flow *flow, FrameState *state)
{
    bool is_thrown_to = flow->host->has_landing_pads && flow->returned_calls.is_set;
    const struct Joined *source = flow->framed_jumps.is_set ? &flow->framed_jumps
                                  : is_thrown_to            ? &flow->returned_calls
                                                            : &flow->frameless_jumps;
    *state = source->state;
    frame_state_clobber(state, SCRATCH_REGISTERS & ~(1u << CPU_LR));
    return source->is_set;
}

/* Enters at `*address` if nothing has, and moves on. A run of NOPs is part of what follows it. */
static void enter_if_hidden(Flow *flow, uint32_t *address, Range function)
{
    const Image *image = flow->host->image;
    FlowEdge edge = { .address = *address, .outcome = true };
    const FlowNode *reached = NULL;
    ThumbInstruction instruction = { .operation = THUMB_NOP };
    while (instruction.operation == THUMB_NOP && !reached) {
        reached = flow_node_at(flow, *address, true);
        if (!range_contains(function, *address) || image_is_literal(image, *address) ||
            !thumb_fetch(image, *address, &instruction)) {
            *address += 2;
            return;
        }
        *address += instruction.length;
    }
    FrameState state;
    if (reached)
        state = reached->state;
    if (reached ? reached->address != edge.address : guess_hidden_state(flow, &state)) {
        flow_arrive(flow, edge, &state);
        settle(flow);
    }
}

static bool is_exit_balanced(const Flow *flow)
{
    return !flow->summary.is_fragment &&
           (!flow->exits.is_set || value_is_entry(flow->exits.state.registers[CPU_SP], CPU_SP));
}

/* False if the guess proved wrong. */
static bool explore_hidden_code(Flow *flow)
{
    const Symbol *function = image_function_at(flow->host->image, flow->entry);
    FrameState state;
    if (!function || function->range.address != flow->entry || !function->is_sized ||
        !is_exit_balanced(flow) || !guess_hidden_state(flow, &state))
        return true;
    unsigned conflicts = flow->conflicts;
    uint32_t address = flow->entry;
    while (range_contains(function->range, address) && !flow->must_restart && !flow->is_cut_short)
        enter_if_hidden(flow, &address, function->range);
    return flow->must_restart || (flow->conflicts == conflicts && is_exit_balanced(flow));
}

static void summarize(Flow *flow)
{
    Summary *summary = &flow->summary;
    const FrameState *exit = &flow->exits.state;
    summary->is_fragment &= !flow->has_two_frames;
    summary->is_opaque |= flow->is_cut_short || (flow->has_two_frames && flow->exits.is_set);
    summary->returns = flow->exits.is_set || summary->is_opaque;
    if (summary->is_opaque || !summary->returns || exit->gap_cause) {
        summary->clobbers = SCRATCH_REGISTERS;
        return;
    }
    summary->clobbers = (~frame_state_intact(exit) & 0x1FFF) | 1 << CPU_LR;
    summary->zeroes_r7 = value_equal(exit->registers[CPU_R7], (Value){ VALUE_CONSTANT, 0 });
    if (!value_is_entry(exit->registers[CPU_SP], CPU_SP))
        summary->exit = exit;
}

static Range find_interior(const Image *image, uint32_t entry)
{
    size_t count;
    const Symbol *functions = image_functions(image, &count);
    const Symbol *function = image_function_at(image, entry);
    Range own = function ? sweep_own_range(image, function - functions) : (Range){ 0 };
    return (Range){ own.address + 1, MAX(own.size, 1) - 1 };
}

Flow *flow_new(FlowHost *host, uint32_t entry)
{
    Flow *flow = g_new(Flow, 1);
    *flow = (Flow){ .host = host,
                    .entry = entry,
                    .interior = find_interior(host->image, entry),
                    .nodes = g_ptr_array_new_with_free_func(g_free),
                    .jumps = g_array_new(FALSE, FALSE, sizeof(FlowJump)),
                    .by_key = g_hash_table_new(NULL, NULL),
                    .endless_calls = g_hash_table_new(NULL, NULL) };
    bool may_guess = true;
    do {
        start(flow);
        settle(flow);
        if (may_guess && !explore_hidden_code(flow)) {
            may_guess = false;
            flow->must_restart = true;
        }
    } while (flow->must_restart);
    flow->summary.is_opaque |= flow->framed_jumps.is_set && !may_guess;
    summarize(flow);
    return flow;
}

void flow_free(Flow *flow)
{
    g_queue_clear(&flow->queue);
    g_queue_clear(&flow->after_calls);
    g_hash_table_unref(flow->endless_calls);
    g_hash_table_unref(flow->by_key);
    g_ptr_array_unref(flow->nodes);
    g_array_unref(flow->jumps);
    g_free(flow);
}
