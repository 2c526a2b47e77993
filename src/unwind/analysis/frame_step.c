#include "unwind/analysis/frame_step.h"

#include "arm/exception.h"
#include "elf/code.h"

const Rule *walk_rule_at(const Walk *walk, uint32_t address)
{
    return unwinder_rule_at(walk->unwinder, address);
}

const Rule *walk_rule_of_call(const Walk *walk, uint32_t return_address)
{
    return walk_rule_at(walk, (return_address & ~1u) - 1);
}

const CallNode *walk_last_node(const Walk *walk)
{
    const CallGraph *calls = walk->unwinder->calls;
    return calls ? call_graph_node_at(calls, frame_position(walk_last_frame(walk))) : NULL;
}

Origin walk_last_origin(const Walk *walk)
{
    const Origins *origins = walk->unwinder->origins;
    const Origin *origin =
        origins ? origins_at(origins, frame_position(walk_last_frame(walk))) : NULL;
    return origin ? *origin : (Origin){ 0 };
}

KernelRole walk_last_role(const Walk *walk)
{
    return kernel_code_role(walk->unwinder->kernel, walk_last_node(walk));
}

bool walk_follows_call(const Walk *walk, uint32_t address)
{
    return walk_rule_of_call(walk, address) ||
           thumb_call_ends_at(walk->unwinder->image, address & ~1u);
}

bool walk_may_return_to(const Walk *walk, uint32_t lr, const CallNode *function)
{
    return lr & 1 && walk_follows_call(walk, lr) &&
           call_graph_may_lead_to(walk->unwinder->calls, lr, function);
}

/* Goes back to the stack on which the function began, at the lowest word that it saved there. */
static void leave_lent_stack(Walk *walk, const Rule *rule, uint32_t cfa)
{
    int32_t lowest = 0;
    for (const Place *place = rule->caller; place < rule->caller + RULE_REGISTER_COUNT; place++)
        if (place->base == BASE_CFA && place->offset < lowest)
            lowest = place->offset;
    walk_enter_stack(walk, cfa + lowest);
    walk->left_lent_stack = true;
}

static bool find_cfa(Walk *walk, const Rule *rule, uint32_t *cfa)
{
    Place place = rule->caller[CPU_SP];
    if (!walk_register(walk, place.base, cfa))
        return false;
    *cfa += place.offset;
    if (place.in_memory && !walk_stack_word(walk, *cfa, cfa))
        return false;
    if (rule->flags & RULE_ON_OTHER_STACK && rule->caller[CPU_LR].base != CPU_SP)
        leave_lent_stack(walk, rule, *cfa);
    /* Outlined code may have popped a part of its caller's frame. */
    if (place.base == CPU_SP && place.offset < 0 && *cfa < walk->sp)
        walk->sp = *cfa;
    return (*cfa % 4 == 0 && *cfa >= walk->sp && *cfa <= walk->top) ||
           walk_end(walk, END_BAD_FRAME);
}

static bool locate(Walk *walk, Place place, uint32_t cfa, Location *location)
{
    *location = (Location){ LOCATION_LOST, 0 };
    if (!place_is_known(place))
        return true;
    if (!place.in_memory) {
        *location = walk->registers[place.base];
        return true;
    }
    uint32_t address = cfa;
    if (place.base != BASE_CFA && !walk_register(walk, place.base, &address))
        return false;
    address += place.offset;
    if (address % 4 || address < walk->sp || address >= cfa)
        return walk_end(walk, END_BAD_FRAME);
    if (address >= walk->floor)
        *location = (Location){ LOCATION_MEMORY, address };
    return true;
}

bool walk_apply_rule(Walk *walk, const Rule *rule, uint32_t *return_address)
{
    RegisterSet kept = walk->unwinder->inherited | REGISTER_BIT(CPU_LR);
    walk->wanted = walk->unwinder->inherited | rule_registers(rule);
    uint32_t cfa;
    if (!find_cfa(walk, rule, &cfa))
        return false;

    Location caller[G_N_ELEMENTS(walk->registers)] = { 0 };
    for (RegisterSet rest = kept; rest; rest &= rest - 1) {
        unsigned number = __builtin_ctzll(rest);
        if (!locate(walk, rule->caller[number], cfa, &caller[number]))
            return false;
    }
    memcpy(walk->registers, caller, sizeof caller);
    walk->wanted = walk->unwinder->inherited;

    Location lr = caller[CPU_LR];
    bool is_in_frame = lr.kind == LOCATION_MEMORY && lr.at >= walk->sp && lr.at < cfa;
    if (!*return_address && (is_in_frame ? !walk_stack_word(walk, lr.at, return_address)
                                         : !walk_register(walk, CPU_LR, return_address)))
        return false;
    walk->registers[CPU_LR].kind = LOCATION_LOST;
    return walk_rise(walk, cfa);
}

bool walk_leave_frame(Walk *walk, const Rule *rule)
{
    uint32_t unused = LR_AT_RESET;
    return walk_apply_rule(walk, rule, &unused);
}

/* What the hardware or a kernel enters a function with, which is never one that is only called. */
static bool may_start_with(const Walk *walk, uint32_t lr, const CallNode *function)
{
    bool is_only_called = function && function->in && !function->is_address_taken;
    for (const GSList *link = function ? function->in : NULL; link; link = link->next)
        is_only_called &= ((const CallEdge *)link->data)->kind == EDGE_CALL;
    return !is_only_called && (lr == LR_AT_RESET || is_exc_return(lr) ||
                               call_graph_pointee(walk->unwinder->calls, lr));
}

bool walk_try_rule(const Walk *walk, const Rule *rule, const CallNode *function, bool *fits)
{
    Walk tentative = *walk;
    tentative.is_tentative = true;
    uint32_t lr = 0;
    *fits = false;
    if (!walk_apply_rule(&tentative, rule, &lr)) {
        /* A rule that needs a register which has been lost is not disproved. */
        *fits = walk->stack->end == END_NO_RULE;
        return walk->stack->end != END_NEEDS_WORD && walk->stack->end != END_NEEDS_REGISTER;
    }
    *fits = walk_may_return_to(walk, lr, function) || may_start_with(walk, lr, function);
    return true;
}
