#include "unwind/analysis/callers.h"

#include "unwind/analysis/frame_step.h"

/* Each costs a word, read while the core is halted. */
enum { MAX_CALLS_TRIED = 8 };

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
        else if (edge->kind != EDGE_JUMP || candidates->jumps++ == MAX_CALLS_TRIED ||
                 !collect(edge->from, candidates))
            return false;
    }
    return true;
}

/* Only a return address on the stack can speak against a call, and a thread's first is junk. */
static bool try_call(const Walk *walk, const CallEdge *call, bool *fits)
{
    const Rule *rule = walk_rule_of_call(walk, call->return_address);
    const Origin *origin = origins_at(walk->unwinder->origins, call->return_address - 1);
    bool may_be_root = origin && (origin->follows_reset || origin->starts_stack ||
                                  (origin->never_returns && call->from->is_address_taken));
    *fits = true;
    return !rule || rule->kind != RULE_STEP || may_be_root ||
           rule->flags & (RULE_THROWS | RULE_AFTER_CONTROL | RULE_AFTER_PSP) ||
           walk_try_rule(walk, rule, call->from, fits);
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
    size_t fitting = 0;
    for (size_t i = 0; i < candidates.count; i++) {
        bool fits;
        if (!try_call(walk, candidates.calls[i], &fits))
            return false;
        fitting += fits;
        lr = fits ? candidates.calls[i]->return_address : lr;
    }
    return fitting == 1 ? walk_add_frame(walk, FRAME_CALLER, lr, 0)
                        : walk_end(walk, END_NEVER_SAVED);
}
