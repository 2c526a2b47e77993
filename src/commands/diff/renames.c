#include "commands/diff/renames.h"

#include <math.h>

typedef struct {
    FunctionChange *risen;
    FunctionChange *vanished;
    bool is_new;
    double distance;
} Match;

struct Renames {
    Comparison *comparison;
    const Moves *moves;
    GArray *matches;
    const FunctionChange **successors; /* by the FrameId of a vanished function */
};

Renames *renames_new(Comparison *comparison, const Moves *moves)
{
    Renames *renames = g_new(Renames, 1);
    *renames = (Renames){ comparison, moves, g_array_new(FALSE, FALSE, sizeof(Match)),
                          g_new0(const FunctionChange *, profile_frame_count(comparison->stacks)) };
    return renames;
}

void renames_free(Renames *renames)
{
    g_array_unref(renames->matches);
    g_free(renames->successors);
    g_free(renames);
}

static double distance_of(Change rise, Change fall)
{
    return fabs(rise.after - rise.before + fall.after - fall.before);
}

static bool cancel_out(Change rise, Change fall, double threshold)
{
    return distance_of(rise, fall) <= fmax(hypot(rise.margin, fall.margin), threshold);
}

static bool *frames_in(const Profile *stacks, const bool *selected)
{
    bool *frames = g_new0(bool, profile_frame_count(stacks));
    for (StackId id = 0; id < profile_stack_count(stacks); id++) {
        const ProfileStack *stack = profile_stack(stacks, id);
        for (size_t i = 0; selected[id] && i < stack->depth; i++)
            frames[stack->frames[i]] = true;
    }
    return frames;
}

void renames_propose(Renames *renames, FunctionChange *risen, const bool *selected)
{
    const Comparison *comparison = renames->comparison;
    double threshold = comparison->rules.share_threshold;
    g_autofree bool *nearby = frames_in(comparison->stacks, selected);
    for (guint i = 0; i < comparison->functions->len; i++) {
        FunctionChange *other = &g_array_index(comparison->functions, FunctionChange, i);
        if (other->verdict != VERDICT_FASTER || other->inclusive != risen->inclusive ||
            !nearby[other->frame] || !moves_is_unmatched(renames->moves, other->frame))
            continue;
        if (cancel_out(risen->cost, other->cost, threshold) ||
            cancel_out(risen->share, other->share, threshold)) {
            Match match = { risen, other, moves_is_unmatched(renames->moves, risen->frame),
                            distance_of(risen->cost, other->cost) };
            g_array_append_val(renames->matches, match);
        }
    }
}

/* A rename is likelier than a merge. */
static int compare_likelihood(gconstpointer left, gconstpointer right)
{
    const Match *a = left, *b = right;
    if (a->is_new != b->is_new)
        return b->is_new - a->is_new;
    return (a->distance > b->distance) - (a->distance < b->distance);
}

void renames_apply(Renames *renames)
{
    g_autoptr(GHashTable) used = g_hash_table_new(NULL, NULL);
    g_array_sort(renames->matches, compare_likelihood);
    for (guint i = 0; i < renames->matches->len; i++) {
        const Match *match = &g_array_index(renames->matches, Match, i);
        if (g_hash_table_contains(used, match->risen) ||
            g_hash_table_contains(used, match->vanished))
            continue;
        g_hash_table_add(used, match->risen);
        g_hash_table_add(used, match->vanished);
        match->risen->moved = true;
        if (!match->risen->inclusive)
            renames->successors[match->vanished->frame] = match->risen;
    }
}

void renames_add_successors(const Renames *renames, bool *selected)
{
    const Profile *stacks = renames->comparison->stacks;
    g_autofree bool *wanted = g_new0(bool, profile_frame_count(stacks));
    for (StackId id = 0; id < profile_stack_count(stacks); id++) {
        const ProfileStack *stack = profile_stack(stacks, id);
        const FunctionChange *successor = renames->successors[stack->frames[stack->depth - 1]];
        if (selected[id] && successor)
            wanted[successor->frame] = true;
    }
    for (StackId id = 0; id < profile_stack_count(stacks); id++) {
        const ProfileStack *stack = profile_stack(stacks, id);
        selected[id] |= !stack->idle && wanted[stack->frames[stack->depth - 1]];
    }
}
