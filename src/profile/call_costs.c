#include "profile/call_costs.h"

typedef struct {
    CallCost cost;
    const ProfileStack *last_seen; /* the stack that last added to the total */
} Entry;

CallCosts *call_costs_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
}

static Entry *entry_of(CallCosts *costs, const char *name)
{
    Entry *entry = g_hash_table_lookup(costs, name);
    if (!entry) {
        entry = g_new0(Entry, 1);
        g_hash_table_insert(costs, (void *)(uintptr_t)name, entry);
    }
    return entry;
}

static void add_stack(CallCosts *costs, const Profile *profile, const ProfileStack *stack)
{
    bool is_innermost = true;
    for (size_t i = stack->depth; i-- > 0;) {
        const ProfileFrame *frame = profile_frame(profile, stack->frames[i]);
        if (frame->role == ROLE_INTERRUPT)
            return;
        if (frame->inlined || (frame->role != ROLE_FUNCTION && frame->role != ROLE_UNKNOWN))
            continue;
        Entry *entry = entry_of(costs, frame->name);
        entry->cost.calls += is_innermost ? (double)stack->calls : 0;
        entry->cost.total += entry->last_seen != stack ? stack->weight : 0;
        entry->last_seen = stack;
        is_innermost = false;
    }
}

void call_costs_add(CallCosts *costs, const Profile *profile)
{
    for (StackId id = 0; id < profile_stack_count(profile); id++)
        add_stack(costs, profile, profile_stack(profile, id));
}

CallCost call_costs_of(CallCosts *costs, const char *name)
{
    const Entry *entry = g_hash_table_lookup(costs, name);
    return entry ? entry->cost : (CallCost){ 0 };
}
