#include "unwind/analysis/call_arguments.h"

#include "unwind/analysis/arguments.h"
#include "unwind/analysis/frame_step.h"

/* The state before the instruction that covers `position`, on every way there. */
static bool state_at(const Flow *flow, uint32_t position, FlowNode *joined)
{
    bool is_reached = false;
    for (size_t i = 0; i < flow->nodes->len && !flow->is_cut_short; i++) {
        const FlowNode *node = flow->nodes->pdata[i];
        if (position - node->address >= node->instruction.length)
            continue;
        if (is_reached)
            frame_state_join(&joined->state, &node->state);
        else
            *joined = *node;
        joined->is_call |= node->is_call;
        is_reached = true;
    }
    return is_reached;
}

static Flow *flow_of_frame(const Image *image, const StackFrame *frame, unsigned argument,
                           FlowNode *node)
{
    const Symbol *function = image_function_at(image, frame_position(frame));
    g_autoptr(Flow) flow =
        function ? arguments_follow(image, function->range.address, argument) : NULL;
    return flow && state_at(flow, frame_position(frame), node) ? g_steal_pointer(&flow) : NULL;
}

const Symbol *call_target(const Image *image, const StackFrame *caller)
{
    enum { BL_LENGTH = 4 };
    ThumbInstruction call;
    if (caller->kind != FRAME_CALLER)
        return NULL;
    Value target = { VALUE_UNKNOWN, 0 };
    if (thumb_fetch(image, caller->address - BL_LENGTH, &call) && call.operation == THUMB_CALL) {
        target = (Value){ VALUE_CONSTANT, call.immediate };
    } else {
        FlowNode node;
        g_autoptr(Flow) flow = flow_of_frame(image, caller, 0, &node);
        if (flow && node.instruction.operation == THUMB_CALL_REGISTER)
            target = frame_state_read(&node.state, node.instruction.rn, node.address);
    }
    const Symbol *function =
        target.base == VALUE_CONSTANT ? image_function_at(image, target.offset) : NULL;
    return function && function->range.address == (target.offset & ~1u) ? function : NULL;
}

/* The call that a frame has made. */
typedef struct {
    const Image *image;
    const Flow *flow;
    FlowNode node;
} Call;

/* Runs from `node` up to the call, as long as register `number` gets and keeps `value`. Past a
 * fork, `state` becomes what holds at the call on any way. */
static bool carries_to_call(const Call *call, const FlowNode *node, unsigned number, Value value,
                            FrameState *state)
{
    enum { MAX_INSTRUCTIONS = 32 };
    *state = node->state;
    for (int i = 0; i < MAX_INSTRUCTIONS && node && node->address != call->node.address; i++) {
        const ThumbInstruction *instruction = &node->instruction;
        frame_state_execute(state, instruction, node->address, call->image);
        if (!value_equal(state->registers[number], value) || thumb_is_call(instruction) ||
            instruction->writes >> CPU_PC & 1)
            return false;
        if (node->it_state || instruction->operation == THUMB_BRANCH_IF)
            break;
        bool jumps = instruction->operation == THUMB_BRANCH;
        node = flow_node_at(
            call->flow, jumps ? instruction->immediate : node->address + instruction->length, true);
    }
    if (node && node->address != call->node.address)
        *state = call->node.state;
    return node;
}

/* Compilers make one call of several that differ in their constants. This keeps the ways to it that
 * pass `value`, if there are any. */
static void narrow(Call *call, unsigned number, uint32_t value)
{
    Value constant = { VALUE_CONSTANT, value };
    FrameState joined, state;
    bool is_passed = false;
    for (size_t i = 0; i < call->flow->nodes->len; i++) {
        const FlowNode *node = call->flow->nodes->pdata[i];
        if (!(node->instruction.writes >> number & 1) || thumb_is_call(&node->instruction) ||
            !carries_to_call(call, node, number, constant, &state))
            continue;
        if (is_passed)
            frame_state_join(&joined, &state);
        else
            joined = state;
        is_passed = true;
    }
    Value *given = call->node.state.registers;
    for (unsigned other = 0; other < CALL_ARGUMENTS && is_passed; other++)
        if (given[other].base == VALUE_UNKNOWN)
            given[other] = other == number ? constant : joined.registers[other];
}

/* Sets `is_certain` for the copy that a variadic function pushes before anything else. Any other
 * may be a mere filler that has become a variable. */
static bool find_in_callee(const Image *image, const StackFrame *callee, unsigned number,
                           CoreMemory core, uint32_t *value, bool *is_certain)
{
    FlowNode node;
    g_autoptr(Flow) flow = flow_of_frame(image, callee, number, &node);
    Place place = flow ? arguments_place(&node) : PLACE_LOST;
    *is_certain = false;
    if (!place_is_known(place))
        return false;
    if (!place.in_memory) {
        *value = core.registers->value[place.base];
        return callee->kind == FRAME_HALTED && registers_has(core.registers, place.base);
    }
    Value sp = node.state.registers[CPU_SP];
    *is_certain = sp.base == CPU_SP && sp.offset + place.offset == 4 * (number - CALL_ARGUMENTS);
    return callee->sp && core.read_word(core.data, callee->sp + place.offset, value);
}

static void ask_callee(Call *call, const StackFrame *callee, CoreMemory core)
{
    for (unsigned number = 0; number < CALL_ARGUMENTS; number++) {
        Value *given = &call->node.state.registers[number];
        uint32_t value;
        bool is_certain;
        if (given->base == VALUE_CONSTANT ||
            !find_in_callee(call->image, callee, number, core, &value, &is_certain))
            continue;
        if (is_certain)
            *given = (Value){ VALUE_CONSTANT, value };
        else
            narrow(call, number, value);
    }
}

CallArguments call_arguments(const Image *image, const Stack *stack, size_t index, CoreMemory core)
{
    const StackFrame *caller = &stack->frames[index], *callee = caller - 1;
    CallArguments arguments = { 0 };
    Call call = { .image = image };
    g_autoptr(Flow) flow = flow_of_frame(image, caller, 0, &call.node);
    if (!flow)
        return arguments;
    call.flow = flow;
    const Symbol *target = call_target(image, caller);
    if (target && target == image_function_at(image, frame_position(callee)))
        ask_callee(&call, callee, core);
    Value sp = call.node.state.registers[CPU_SP];
    for (unsigned number = 0; number < CALL_ARGUMENTS; number++) {
        Value given = call.node.state.registers[number];
        bool is_local = value_is_on_stack(given) && given.base == sp.base && caller->sp;
        arguments.known[number] = is_local || given.base == VALUE_CONSTANT;
        arguments.value[number] = is_local ? caller->sp + given.offset - sp.offset : given.offset;
    }
    return arguments;
}
