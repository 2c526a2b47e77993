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
static const Rule *rule_to_disprove(const Unwinder *unwinder, const CallEdge *call)
{
    const Rule *rule = rule_table_at(unwinder->rules, (call->return_address & ~1u) - 1);
    const Origin *origin = origins_at(unwinder->origins, call->return_address - 1);
    bool may_be_root = origin && (origin->follows_reset || origin->starts_stack ||
                                  (origin->never_returns && call->from->is_address_taken));
    bool is_usable = rule && rule->kind == RULE_STEP && !may_be_root &&
                     !(rule->flags & (RULE_THROWS | RULE_AFTER_CONTROL | RULE_AFTER_PSP));
    return is_usable ? rule : NULL;
}

static bool try_call(const Walk *walk, const CallEdge *call, bool *fits)
{
    const Rule *rule = rule_to_disprove(walk->unwinder, call);
    *fits = true;
    return !rule || walk_try_rule(walk, rule, call->from, fits);
}

bool callers_can_be_told(const Unwinder *unwinder, const CallNode *function)
{
    Candidates candidates = { 0 };
    if (!collect(function, &candidates))
        return false;
    for (size_t i = 0; candidates.count > 1 && i < candidates.count; i++) {
        if (!rule_to_disprove(unwinder, candidates.calls[i]))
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
