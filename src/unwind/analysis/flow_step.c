/* Where control goes after one instruction, and with what state. */
#include "unwind/analysis/flow.h"
#include "unwind/analysis/jump_table.h"

static const Summary UNKNOWN_CALLEE = { .returns = true, .clobbers = SCRATCH_REGISTERS };

static void join_into(struct Joined *joined, const FrameState *state)
{
    if (joined->is_set)
        frame_state_join(&joined->state, state);
    else
        *joined = (struct Joined){ true, *state };
}

static Range function_around(const Flow *flow, uint32_t address)
{
    const Symbol *function = image_function_at(flow->host->image, address);
    return function ? function->range : (Range){ 0 };
}

static const Symbol *function_starting_at(const Flow *flow, uint32_t address)
{
    if (range_contains(flow->interior, address))
        return NULL;
    const Symbol *function = image_function_at(flow->host->image, address);
    return function && function->range.address == address ? function : NULL;
}

static bool has_popped_too_much(const FrameState *state)
{
    Value sp = state->registers[CPU_SP];
    return sp.base == CPU_SP && (int32_t)sp.offset > 0;
}

/* Leaves the function for `destination`, at once or when a tail call returns. */
static void leave(Flow *flow, const FrameState *state, Value destination)
{
    if (value_is_entry(destination, CPU_LR)) {
        join_into(&flow->exits, state);
        flow->returns_after_switch |= state->may_have_switched != 0;
    } else {
        flow->summary.is_opaque = true;
    }
}

static void tail_call(Flow *flow, FrameState state, const Summary *callee)
{
    Value lr = state.registers[CPU_LR];
    flow->summary.is_fragment |= has_popped_too_much(&state) && !value_is_entry(lr, CPU_LR);
    flow->summary.leaves_image |= callee->leaves_image;
    frame_state_clobber(&state, callee->clobbers);
    if (callee->returns)
        leave(flow, &state, lr);
}

static void tail_call_to(Flow *flow, uint32_t target, const FrameState *state,
                         const Summary *callee)
{
    FlowJump jump = { target, *state, callee->returns };
    g_array_append_val(flow->jumps, jump);
    tail_call(flow, *state, callee);
}

/* At -O0 Clang leaves unreachable branches to a function's end, which is the next one's entry. */
static bool runs_off_end(Flow *flow, uint32_t target, const FrameState *state)
{
    Range own = function_around(flow, flow->entry);
    if (target != own.address + own.size || value_is_entry(state->registers[CPU_SP], CPU_SP))
        return false;
    const Summary *next = flow->host->summarize(flow->host, target, false);
    return summary_is_ordinary(next) && next->returns && !next->is_opaque;
}

/* Hand-written and outlined code also enters other functions with its frame still in place. */
static bool enter_function(Flow *flow, uint32_t target, const FrameState *state)
{
    if (target == flow->entry || !function_starting_at(flow, target))
        return false;
    bool gives_up_frame =
        state->may_have_switched && !flow->host->summarize(flow->host, target, false)->returns;
    if (!frame_state_is_balanced(state) && frame_state_has_caller(state) && !gives_up_frame)
        return runs_off_end(flow, target, state);
    const Summary *callee = flow->host->summarize(flow->host, target, false);
    if (!summary_is_ordinary(callee))
        return false;
    tail_call_to(flow, target, state, callee);
    return true;
}

static void jump(Flow *flow, uint32_t target, const FrameState *state)
{
    if (!image_is_code(flow->host->image, target))
        tail_call_to(flow, target, state, flow->host->summarize(flow->host, target, false));
    else if (!enter_function(flow, target, state))
        flow_arrive(flow, (FlowEdge){ .address = target, .outcome = true }, state);
}

static void enter_it_block(Flow *flow, FlowEdge edge, const FrameState *state)
{
    edge.outcome = true;
    flow_arrive(flow, edge, state);
    edge.outcome = false;
    flow_arrive(flow, edge, state);
}

static uint8_t advance_it(uint8_t it_state)
{
    return it_state & 7 ? (it_state & 0xE0) | (it_state << 1 & 0x1F) : 0;
}

static void fall_through(Flow *flow, const FlowNode *node, const FrameState *state,
                         uint32_t after_call)
{
    const ThumbInstruction *instruction = &node->instruction;
    bool starts_block = instruction->operation == THUMB_IT;
    FlowEdge edge = { .address = node->address + instruction->length,
                      .it_state =
                          starts_block ? instruction->immediate : advance_it(node->it_state),
                      .outcome = true,
                      .after_call = after_call };
    const Symbol *next = function_starting_at(flow, edge.address);
    if (image_is_literal(flow->host->image, edge.address) ||
        (after_call && next && next->is_sized) ||
        (after_call && !image_function_at(flow->host->image, edge.address) &&
         image_function_at(flow->host->image, node->address)))
        return;
    /* A function that ends with a system call has the kernel return for it. */
    if (next && next->is_sized && thumb_is_svc(flow->host->image, node->address)) {
        leave(flow, state, state->registers[CPU_LR]);
    } else if (edge.it_state && (starts_block || instruction->sets_flags)) {
        enter_it_block(flow, edge, state);
    } else if (edge.it_state) {
        edge.outcome = node->outcome;
        flow_arrive(flow, edge, state);
    } else if (!next || !enter_function(flow, edge.address, state)) {
        flow_arrive(flow, edge, state);
    }
}

/* False if it has no cases. `return_address` is 0 unless a helper reads the table. */
static bool follow_table(Flow *flow, const FlowNode *node, JumpTable table, const FrameState *state,
                         uint32_t return_address)
{
    FlowHost *host = flow->host;
    g_autoptr(GArray) cases =
        jump_table_read(table, host->image, function_around(flow, node->address));
    host->steps_left -= MIN(host->steps_left, cases->len);
    for (size_t i = 0; i < cases->len; i++) {
        uint32_t target = g_array_index(cases, uint32_t, i);
        if (return_address)
            host->note_case(host, target, return_address);
        flow_arrive(flow, (FlowEdge){ .address = target, .outcome = true }, state);
    }
    return cases->len > 0;
}

static void jump_anywhere(Flow *flow, const FlowNode *node, const FrameState *state)
{
    const ThumbInstruction *instruction = &node->instruction;
    bool is_pop = instruction->operation == THUMB_LOAD && instruction->writeback;
    if (has_popped_too_much(state)) {
        flow->summary.is_fragment = flow->summary.is_opaque = true;
    } else if (frame_state_is_balanced(state)) {
        join_into(&flow->frameless_jumps, state);
        tail_call(flow, *state, &UNKNOWN_CALLEE);
    } else if (is_pop || state->registers[CPU_SP].base != CPU_SP) {
        flow->summary.is_opaque = true;
        if (frame_state_has_caller(state))
            join_into(&flow->framed_jumps, state);
    } else {
        flow->summary.is_opaque |= value_is_entry(state->registers[CPU_SP], CPU_SP);
        join_into(&flow->framed_jumps, state);
    }
}

static JumpTable find_table(const Flow *flow, const FlowNode *node, Value target)
{
    const ThumbInstruction *instruction = &node->instruction;
    if (instruction->operation == THUMB_TABLE_BRANCH && instruction->rn == CPU_PC)
        return jump_table_of_branch(node->address, instruction->size);
    if (instruction->operation == THUMB_ADD)
        return jump_table_of_add(flow->host->image, node->address);
    return target.base == VALUE_TABLE_WORD ? jump_table_of_addresses(target.offset)
                                           : (JumpTable){ 0 };
}

static void jump_to_value(Flow *flow, const FlowNode *node, const FrameState *state, Value target)
{
    if (value_is_entry(target, CPU_LR))
        leave(flow, state, target);
    else if (target.base == VALUE_CONSTANT)
        jump(flow, target.offset & ~1u, state);
    else if (!follow_table(flow, node, find_table(flow, node, target), state, 0))
        jump_anywhere(flow, node, state);
}

/* Armv6-M has no other long branch than BL, and libgcc calls local labels that return as they
 * like. Both stay in the same frame. */
static bool is_local_call(const Flow *flow, const FlowNode *node, uint32_t target)
{
    const Symbol *function = image_function_at(flow->host->image, node->address);
    return node->instruction.operation == THUMB_CALL && function && function->is_sized &&
           range_contains(function->range, target) && !function_starting_at(flow, target);
}

/* Code that keeps its return address only in r12 knows that the callee leaves that alone. */
static const Summary *unknown_callee(const FrameState *state)
{
    static const Summary KEEPS_R12 = { .returns = true,
                                       .clobbers = SCRATCH_REGISTERS & ~(1 << CPU_R12) };
    bool needs_r12 = value_is_entry(state->registers[CPU_R12], CPU_LR) &&
                     state->saved[CPU_LR].base == VALUE_UNKNOWN;
    return needs_r12 ? &KEEPS_R12 : &UNKNOWN_CALLEE;
}

static void go_to_call_back(Flow *flow, uint32_t address, FrameState state, uint32_t return_address)
{
    state.registers[CPU_LR] = (Value){ VALUE_CONSTANT, return_address | 1 };
    flow_arrive(flow, (FlowEdge){ .address = address, .outcome = true }, &state);
    FlowNode *node = flow_node_at(flow, address, true);
    if (node)
        node->calls_back = true;
}

static void call(Flow *flow, FlowNode *node, FrameState state)
{
    const ThumbInstruction *instruction = &node->instruction;
    uint32_t return_address = node->address + instruction->length;
    Value target = instruction->operation == THUMB_CALL
                       ? (Value){ VALUE_CONSTANT, instruction->immediate }
                       : frame_state_read(&state, instruction->rn, node->address);
    if (value_is_entry(target, CPU_LR)) {
        flow->summary.call_back = node->address;
        leave(flow, &state, target);
        return;
    }
    uint32_t entry = target.offset & ~1u;
    state.registers[CPU_LR] = (Value){ VALUE_CONSTANT, return_address | 1 };
    if (is_local_call(flow, node, entry)) {
        jump(flow, entry, &state);
        return;
    }

    bool is_known = target.base == VALUE_CONSTANT;
    const Summary *callee = node->callee =
        is_known ? flow->host->summarize(flow->host, entry, true) : unknown_callee(&state);
    node->is_call = true;
    flow->written |= callee->clobbers;
    if (callee->exit)
        frame_state_compose(&state, callee->exit);
    frame_state_clobber(&state, callee->exit ? 1u << CPU_LR : callee->clobbers);
    if (callee->zeroes_r7)
        state.registers[CPU_R7] = (Value){ VALUE_CONSTANT, 0 };
    if (callee->call_back) {
        go_to_call_back(flow, callee->call_back, state, return_address);
        return;
    }
    if (callee->clobbers >> CPU_R12 & 1) /* it may throw */
        join_into(&flow->returned_calls, &state);

    const Symbol *function = is_known ? function_starting_at(flow, entry) : NULL;
    if (follow_table(flow, node, jump_table_of_helper(function, return_address), &state,
                     return_address))
        return;
    if (callee->is_opaque && image_is_literal(flow->host->image, return_address))
        join_into(&flow->framed_jumps, &state);
    if (callee->returns)
        fall_through(flow, node, &state, return_address);
}

static bool is_skipped(const FlowNode *node)
{
    bool is_else = node->it_state >> 4 & 1;
    return node->it_state && node->outcome == is_else;
}

void flow_step(Flow *flow, FlowNode *node)
{
    const ThumbInstruction *instruction = &node->instruction;
    FrameState state = node->state;
    if (is_skipped(node)) {
        fall_through(flow, node, &state, 0);
        return;
    }
    if (thumb_is_call(instruction)) {
        call(flow, node, state);
        return;
    }
    Value pc = frame_state_execute(&state, instruction, node->address, flow->host->image);
    switch (instruction->operation) {
    case THUMB_TRAP:
        break;
    case THUMB_BRANCH:
        jump(flow, instruction->immediate, &state);
        break;
    case THUMB_BRANCH_IF:
        jump(flow, instruction->immediate, &state);
        fall_through(flow, node, &state, 0);
        break;
    case THUMB_NOP:
        fall_through(flow, node, &state, node->after_call);
        break;
    default:
        if (instruction->operation == THUMB_TABLE_BRANCH || instruction->writes >> CPU_PC & 1)
            jump_to_value(flow, node, &state, pc);
        else
            fall_through(flow, node, &state, 0);
    }
}
