#include "unwind/analysis/callers.h"

#include "unwind/analysis/frame_step.h"

/* Every C++ function with a destructor to run calls __cxa_end_cleanup, so there can be many. The
 * words that decide lie within one frame above the callee's, and a few reads bring them all. */
enum { MAX_CALLS_TRIED = 1024, MAX_JUMPS_FOLLOWED = 8 };

typedef struct {
    const CallEdge *calls[MAX_CALLS_TRIED];
    size_t count;
    unsigned jumps;
} Candidates;

/* False unless these are all the calls that can lead to `function`. */
static bool collect(const CallNode *function, Candidates *candidates)
{
    if (!function || function->is_address_taken || !function->in)
        return false;
    for (const GSList *link = function->in; link; link = link->next) {
        const CallEdge *edge = link->data;
        if (edge->kind == EDGE_CALL && candidates->count < MAX_CALLS_TRIED)
            candidates->calls[candidates->count++] = edge;
        else if (edge->kind != EDGE_JUMP || candidates->jumps++ == MAX_JUMPS_FOLLOWED ||
                 !collect(edge->from, candidates))
            return false;
    }
    return true;
}

/* Only a return address on the stack can speak against a call, and a thread's first is junk. */
static const Rule *rule_to_disprove(const Unwinder *unwinder, const CallEdge *call,
                                    bool may_be_in_thread)
{
    const Rule *rule = rule_table_at(unwinder->rules, (call->return_address & ~1u) - 1);
    const Origin *origin = origins_at(unwinder->origins, call->return_address - 1);
    bool may_be_root =
        origin && (origin->follows_reset || origin->starts_stack ||
                   (may_be_in_thread && origin->never_returns && call->from->is_address_taken));
    bool is_usable = rule && rule->kind == RULE_STEP && !may_be_root &&
                     !(rule->flags & (RULE_THROWS | RULE_AFTER_CONTROL | RULE_AFTER_PSP));
    return is_usable ? rule : NULL;
}

/* Sets `lr` to the return address of the one call that the stack speaks for, or to 0. A call that
 * nothing can speak against never wins by default: a throw may have overwritten the right word. */
static bool choose_call(const Walk *walk, const Candidates *candidates, uint32_t *lr)
{
    bool may_be_in_thread = origins_is_task_stack(walk->unwinder->origins, walk->sp);
    *lr = 0;
    for (size_t i = 0; i < candidates->count; i++) {
        const CallEdge *call = candidates->calls[i];
        const Rule *rule = rule_to_disprove(walk->unwinder, call, may_be_in_thread);
        bool fits = true;
        if (rule && !walk_try_rule(walk, rule, call->from, &fits))
            return false;
        if (fits && (*lr || (!rule && candidates->count > 1))) {
            *lr = 0;
            return true;
        }
        *lr = fits ? call->return_address : *lr;
    }
    return true;
}

bool callers_can_be_told(const Unwinder *unwinder, const CallNode *function)
{
    Candidates candidates = { 0 };
    if (!collect(function, &candidates))
        return false;
    for (size_t i = 0; candidates.count > 1 && i < candidates.count; i++) {
        if (!rule_to_disprove(unwinder, candidates.calls[i], true))
            return false;
        for (size_t other = 0; other < i; other++)
            if (candidates.calls[other]->from == candidates.calls[i]->from)
                return false;
    }
    return true;
}

bool callers_step(Walk *walk, const Rule *rule)
{
    Candidates candidates = { 0 };
    if (walk->unwinder->options.method != UNWIND_AUTO ||
        !collect(walk_last_node(walk), &candidates))
        return walk_end(walk, END_NEVER_SAVED);
    uint32_t lr = candidates.calls[0]->return_address;
    if (!walk_apply_rule(walk, rule, &lr))
        return false;
    const Origin *caller = origins_at(walk->unwinder->origins, lr - 1);
    if (candidates.count == 1 && caller && caller->may_be_cleared)
        return walk_add_frame(walk, FRAME_CALLER, lr, 0);
    if (!choose_call(walk, &candidates, &lr))
        return false;
    return lr ? walk_add_frame(walk, FRAME_CALLER, lr, 0) : walk_end(walk, END_NEVER_SAVED);
}
