#include "profile/callers.h"

typedef struct {
    Neighbour neighbour;
    const ProfileStack *last_seen; /* the stack that last added to it */
} Entry;

/* The arrays go by Slot. */
typedef struct {
    const Profile *profile;
    bool *is_function;
    Entry *callers;
    Entry *callees;
    Entry itself;
} Search;

/* A frame's id plus 1, or NO_FRAME. */
typedef size_t Slot;
enum { NO_FRAME };

static Slot slot_at(const ProfileStack *stack, size_t index)
{
    return index < stack->depth ? stack->frames[index] + 1 : NO_FRAME;
}

/* Frames that differ only in their line or in being inlined share the slot of the first. */
static Slot *merge_slots(const Profile *profile, bool by_line)
{
    size_t count = profile_frame_count(profile);
    Slot *slots = g_new0(Slot, count + 1);
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (Slot slot = 1; slot <= count; slot++) {
        const ProfileFrame *frame = profile_frame(profile, slot - 1);
        char *key = by_line && frame->file
                        ? g_strdup_printf("%s\n%s:%u", frame->name, frame->file, frame->line)
                        : g_strdup(frame->name);
        Slot first = GPOINTER_TO_SIZE(g_hash_table_lookup(known, key));
        slots[slot] = first ? first : slot;
        g_hash_table_insert(known, key, GSIZE_TO_POINTER(slots[slot]));
    }
    return slots;
}

static void count(Entry *entry, const ProfileStack *stack, bool has_calls)
{
    entry->neighbour.weight += entry->last_seen != stack ? stack->weight : 0;
    entry->neighbour.calls += has_calls ? (double)stack->calls : 0;
    entry->last_seen = stack;
}

static void count_stack(Search *search, const ProfileStack *stack, const Slot *caller_slots,
                        const Slot *callee_slots)
{
    size_t called = stack->depth - 1;
    while (called > 0 && profile_frame(search->profile, stack->frames[called])->inlined)
        called--;
    for (size_t i = 0; i < stack->depth; i++) {
        if (!search->is_function[slot_at(stack, i)])
            continue;
        count(&search->itself, stack, false);
        Slot caller = i > 0 ? slot_at(stack, i - 1) : NO_FRAME, callee = slot_at(stack, i + 1);
        if (!search->is_function[caller])
            count(&search->callers[caller_slots[caller]], stack, i == called);
        if (!search->is_function[callee])
            count(&search->callees[callee_slots[callee]], stack, i + 1 == called);
    }
}

static int compare_by_weight(gconstpointer left, gconstpointer right)
{
    const Neighbour *a = left, *b = right;
    if (a->weight != b->weight)
        return a->weight < b->weight ? 1 : -1;
    return g_strcmp0(a->frame ? a->frame->name : NULL, b->frame ? b->frame->name : NULL);
}

static GArray *list(const Profile *profile, const Entry *entries)
{
    GArray *neighbours = g_array_new(FALSE, FALSE, sizeof(Neighbour));
    for (Slot slot = 0; slot <= profile_frame_count(profile); slot++) {
        Neighbour neighbour = entries[slot].neighbour;
        neighbour.frame = slot == NO_FRAME ? NULL : profile_frame(profile, slot - 1);
        if (neighbour.weight > 0)
            g_array_append_val(neighbours, neighbour);
    }
    g_array_sort(neighbours, compare_by_weight);
    return neighbours;
}

Neighbours neighbours_find(const Profile *profile, GPtrArray *names)
{
    size_t slots = profile_frame_count(profile) + 1;
    g_autofree Slot *caller_slots = merge_slots(profile, true);
    g_autofree Slot *callee_slots = merge_slots(profile, false);
    g_autofree bool *is_function = g_new0(bool, slots);
    g_autofree Entry *callers = g_new0(Entry, slots);
    g_autofree Entry *callees = g_new0(Entry, slots);
    for (Slot slot = 1; slot < slots; slot++)
        is_function[slot] = g_ptr_array_find_with_equal_func(
            names, profile_frame(profile, slot - 1)->name, g_str_equal, NULL);
    Search search = { profile, is_function, callers, .callees = callees };
    for (StackId id = 0; id < profile_stack_count(profile); id++)
        count_stack(&search, profile_stack(profile, id), caller_slots, callee_slots);
    return (Neighbours){ list(profile, callers), list(profile, callees),
                         search.itself.neighbour.weight };
}

void neighbours_clear(Neighbours *neighbours)
{
    g_array_unref(neighbours->callers);
    g_array_unref(neighbours->callees);
}
