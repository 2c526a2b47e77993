#include "profile/tally.h"

#include <string.h>

typedef struct {
    const Profile *profile;
    GArray *tallies;                /* by FrameId */
    const ProfileStack **last_seen; /* likewise: the stack that last added to the total */
    FrameRole role;
} Counter;

bool frame_is_code(const ProfileFrame *frame)
{
    return frame->role == ROLE_FUNCTION || frame->role == ROLE_UNKNOWN || frame->role == ROLE_SLEEP;
}

static const ProfileFrame *frame_at(const Counter *counter, const ProfileStack *stack, size_t index)
{
    return profile_frame(counter->profile, stack->frames[index]);
}

static void count_frame(Counter *counter, const ProfileStack *stack, size_t index, bool self)
{
    FrameId id = stack->frames[index];
    Tally *tally = &g_array_index(counter->tallies, Tally, id);
    tally->frame = profile_frame(counter->profile, id);
    if (self)
        tally->self += stack->weight;
    if (self && stack->idle && !stack->off_cpu)
        tally->idle += stack->weight;
    if (counter->last_seen[id] != stack)
        tally->total += stack->weight;
    counter->last_seen[id] = stack;
}

static int descending(double a, double b)
{
    return (a < b) - (a > b);
}

static int compare_by_self(gconstpointer left, gconstpointer right)
{
    const Tally *a = left, *b = right;
    if (a->self != b->self)
        return descending(a->self, b->self);
    return a->total != b->total ? descending(a->total, b->total)
                                : strcmp(a->frame->name, b->frame->name);
}

static int compare_by_total(gconstpointer left, gconstpointer right)
{
    return descending(((const Tally *)left)->total, ((const Tally *)right)->total);
}

/* The sort is stable, so ties keep their order. */
void tally_sort_by_total(GArray *tallies)
{
    g_array_sort(tallies, compare_by_total);
}

static GArray *tally(const Profile *profile, FrameRole role,
                     void (*count_stack)(Counter *counter, const ProfileStack *stack))
{
    guint frames = profile_frame_count(profile);
    g_autoptr(GArray) all = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(Tally)), frames);
    g_autofree const ProfileStack **last_seen = g_new0(const ProfileStack *, frames);
    Counter counter = { profile, all, last_seen, role };
    for (StackId id = 0; id < profile_stack_count(profile); id++)
        count_stack(&counter, profile_stack(profile, id));

    GArray *tallies = g_array_new(FALSE, FALSE, sizeof(Tally));
    for (FrameId id = 0; id < frames; id++)
        if (g_array_index(all, Tally, id).total > 0)
            g_array_append_val(tallies, g_array_index(all, Tally, id));
    g_array_sort(tallies, compare_by_self);
    return tallies;
}

static void count_functions(Counter *counter, const ProfileStack *stack)
{
    for (size_t i = 0; i < stack->depth; i++) {
        bool leaf = i + 1 == stack->depth;
        if (leaf || frame_is_code(frame_at(counter, stack, i)))
            count_frame(counter, stack, i, leaf);
    }
}

GArray *tally_functions(const Profile *profile)
{
    return tally(profile, ROLE_FUNCTION, count_functions);
}

static void count_interrupts(Counter *counter, const ProfileStack *stack)
{
    bool innermost = true;
    for (size_t i = stack->depth - 1; i > 0; i--) {
        if (frame_at(counter, stack, i - 1)->role == ROLE_INTERRUPT) {
            count_frame(counter, stack, i, innermost);
            innermost = false;
        }
    }
}

GArray *tally_interrupts(const Profile *profile)
{
    return tally(profile, ROLE_INTERRUPT, count_interrupts);
}

static void count_roots(Counter *counter, const ProfileStack *stack)
{
    bool working = !stack->off_cpu && (counter->role == ROLE_TASK || !stack->idle);
    for (size_t i = stack->depth; i-- > 0;) {
        FrameRole role = frame_at(counter, stack, i)->role;
        if (role == ROLE_SLEEP || (role == ROLE_INTERRUPT && counter->role == ROLE_TASK))
            working = false;
        if (role == counter->role) {
            count_frame(counter, stack, i, working);
            return;
        }
    }
}

GArray *tally_roots(const Profile *profile, FrameRole role)
{
    return tally(profile, role, count_roots);
}

static void count_lines(Counter *counter, const ProfileStack *stack)
{
    for (size_t i = 0; i < stack->depth; i++)
        if (frame_at(counter, stack, i)->file && frame_at(counter, stack, i)->line)
            count_frame(counter, stack, i, i + 1 == stack->depth);
}

GArray *tally_lines(const Profile *profile)
{
    return tally(profile, ROLE_FUNCTION, count_lines);
}
