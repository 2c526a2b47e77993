#include "unwind/roots.h"

#include "unwind/analysis/frame_step.h"

static bool is_on_task_stack(const Walk *walk)
{
    return walk->unwinder->origins && origins_is_task_stack(walk->unwinder->origins, walk->sp);
}

RootKind root_by_stack(const Walk *walk)
{
    Origin origin = walk_last_origin(walk);
    if (origin.is_start_up)
        return ROOT_RESET;
    return origin.starts_stack ? ROOT_NEW_STACK : ROOT_THREAD;
}

static bool is_none(const CallNode *function G_GNUC_UNUSED, const void *data G_GNUC_UNUSED)
{
    return false;
}

static bool may_lead_anywhere(const Walk *walk, uint32_t lr)
{
    return call_graph_may_lead_to_any(walk->unwinder->calls, lr, is_none, NULL);
}

/* Kernels start a task with junk in lr, or with the entry of a function such as prvTaskExitError,
 * before which there may happen to be a call that never returns. Code that jumps to the first
 * function of a stack leaves in lr whatever its last call put there. */
RootKind root_by_return_address(const Walk *walk, uint32_t lr)
{
    const CallNode *node = walk_last_node(walk);
    Origin origin = walk_last_origin(walk);
    bool is_function = call_graph_pointee(walk->unwinder->calls, lr | 1);
    bool is_possible = walk_may_return_to(walk, lr, node);
    /* What an earlier thread left in the same memory may follow any call through a pointer. */
    if (is_possible && walk_last_role(walk).is_wrapper)
        is_possible = !may_lead_anywhere(walk, lr);
    if (is_possible && (!is_function || origin.is_called || !is_on_task_stack(walk)))
        return ROOT_NONE;
    if (origin.follows_reset && origin.is_start_up)
        return ROOT_RESET;
    if (origin.starts_stack)
        return ROOT_NEW_STACK;
    if (is_function)
        return origin.is_called && walk_follows_call(walk, lr) ? ROOT_NONE : ROOT_THREAD;
    /* A wrapper that all threads start in may also be called, for the first of them. */
    bool is_entered_by_pointer =
        !origin.is_called || (node->is_address_taken && is_on_task_stack(walk));
    return origin.never_returns && !origin.is_handler && is_entered_by_pointer ? ROOT_THREAD
                                                                               : ROOT_NONE;
}

/* Arm's C library sets lr to the entry of its loop over the regions, and jumps to each routine. */
uint32_t root_start_up_caller(const Walk *walk, uint32_t lr)
{
    Origin origin = walk_last_origin(walk);
    if (origin.is_start_up || (lr == 0 && origin.may_be_cleared))
        return origin.sole_caller;
    const CallGraph *calls = walk->unwinder->calls;
    if (!calls || !call_graph_pointee(calls, lr) || walk_follows_call(walk, lr))
        return 0;
    const Origin *next = origins_at(walk->unwinder->origins, lr);
    return next->is_start_up && !is_on_task_stack(walk) ? next->sole_caller : 0;
}

RootKind root_by_origin(const Walk *walk, const Rule *rule)
{
    Origin origin = walk_last_origin(walk);
    bool is_lost = rule->kind == RULE_NEVER_SAVED, has_switched = rule->gap == GAP_SWITCHES_STACK;
    if (origin.is_start_up && (is_lost || has_switched || !origin.is_called))
        return ROOT_RESET;
    if (!origin.never_returns || origin.is_handler)
        return ROOT_NONE;
    /* Code that is on the PSP already moves by setting that, wherever the new stack lies. */
    if (has_switched && kernel_code_facts(walk->unwinder->kernel)->starts_on_psp)
        return rule->flags & RULE_AFTER_PSP ? ROOT_NEW_STACK : ROOT_NONE;
    if (has_switched)
        return is_on_task_stack(walk) ? ROOT_NEW_STACK : ROOT_NONE;
    if (!is_lost || origin.is_called)
        return ROOT_NONE;
    if (origin.starts_stack)
        return ROOT_NEW_STACK;
    return is_on_task_stack(walk) ? ROOT_THREAD : ROOT_NONE;
}

static bool calls_through_pointer(const CallNode *function)
{
    for (const GSList *link = function->out; link; link = link->next)
        if (((const CallEdge *)link->data)->to->jumps_unknown)
            return true;
    return function->calls_unknown;
}

static bool may_have_called_hook(const CallNode *function, const void *frame_size)
{
    return function->frame_size == *(const uint32_t *)frame_size && calls_through_pointer(function);
}

/* Above a hook lies the frame of its caller, which ends with a return address. */
static bool find_hooks_caller(Walk *walk, bool *is_found)
{
    enum { MAX_FRAME_SIZE = 128 };
    const Unwinder *unwinder = walk->unwinder;
    const Range *ram = image_ram_at(unwinder->image, walk->sp);
    uint32_t room = ram ? MIN(range_end(*ram), walk->top) - walk->sp : 0;
    for (uint32_t size = 8; size <= MIN(room, MAX_FRAME_SIZE) && !*is_found; size += 8) {
        uint32_t lr;
        if (!walk_system_word(walk, walk->sp + size - 4, &lr))
            return false;
        *is_found = lr & 1 && walk_follows_call(walk, lr) &&
                    call_graph_may_lead_to_any(unwinder->calls, lr, may_have_called_hook, &size);
    }
    return true;
}

bool root_confirm_thread(Walk *walk, const Rule *rule)
{
    KernelRole role = walk_last_role(walk);
    if (role.is_wrapper)
        return walk_end_at_root(walk, ROOT_THREAD);
    uint32_t wrapper_call = kernel_code_facts(walk->unwinder->kernel)->wrapper_call;
    bool is_hook = role.use == POINTER_HOOK || walk_last_node(walk)->is_in_variable;
    if (is_hook)
        return walk_end(walk, END_NEVER_SAVED);
    if (role.use == POINTER_THREAD && !wrapper_call)
        return walk_end_at_root(walk, ROOT_THREAD);
    if (!walk_leave_frame(walk, rule) ||
        (role.use == POINTER_UNKNOWN && !find_hooks_caller(walk, &is_hook)))
        return false;
    if (is_hook)
        return walk_end(walk, END_NEVER_SAVED);
    return wrapper_call ? walk_add_frame(walk, FRAME_CALLER, wrapper_call, 0)
                        : walk_end_at_root(walk, ROOT_THREAD);
}
