#include "unwind/roots.h"

#include "elf/code.h"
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

/* A kernel that runs a system call on a stack of its own has it return to an SVC, which goes back
 * to the caller. Only the kernel knows where that is. */
static bool returns_to_kernel(const Walk *walk, uint32_t lr)
{
    return !walk_last_origin(walk).never_returns && thumb_is_svc(walk->unwinder->image, lr & ~1u);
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
    if (is_possible && (!is_function || origin.is_called || !is_on_task_stack(walk)))
        return ROOT_NONE;
    if (origin.follows_reset && origin.is_start_up)
        return ROOT_RESET;
    if (origin.starts_stack)
        return ROOT_NEW_STACK;
    if (is_function)
        return returns_to_kernel(walk, lr) || (origin.is_called && walk_follows_call(walk, lr))
                   ? ROOT_NONE
                   : ROOT_THREAD;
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
    if (has_switched)
        return is_on_task_stack(walk) ? ROOT_NEW_STACK : ROOT_NONE;
    if (!is_lost || origin.is_called)
        return ROOT_NONE;
    if (origin.starts_stack)
        return ROOT_NEW_STACK;
    /* A function whose address is kept in a variable may be a hook that some task has called. */
    return is_on_task_stack(walk) && !walk_last_node(walk)->is_in_variable ? ROOT_THREAD
                                                                           : ROOT_NONE;
}
