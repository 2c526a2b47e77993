#include "commands/diff/moves.h"

/* A function or a call is unmatched if one run group has less than this part of the other's cost.
 * What was replaced on a hot path may still be used on a cold one. */
static const double NEGLIGIBLE_SHARE = 0.1;

typedef struct {
    double before;
    double after;
} Costs;

/* A stack without its unmatched functions. The outermost frame's caller is `root`. */
typedef struct {
    FrameId frame;
    bool diverges; /* what follows is an unmatched call, or only unmatched functions */
    bool detours;  /* an unmatched function follows */
} Step;

struct Moves {
    const Profile *stacks;
    FrameId root;     /* one past the last frame */
    Costs *inclusive; /* by FrameId */
    GPtrArray *paths; /* by StackId, a GArray of Step that begins with the root */
};

static bool is_unmatched(Costs costs)
{
    return MIN(costs.before, costs.after) < NEGLIGIBLE_SHARE * MAX(costs.before, costs.after);
}

bool moves_is_unmatched(const Moves *moves, FrameId frame)
{
    return is_unmatched(moves->inclusive[frame]);
}

static void add_costs(Costs *costs, double before, double after)
{
    costs->before += before;
    costs->after += after;
}

static void sum_functions(Moves *moves, const double *before, const double *after)
{
    g_autofree StackId *counted_in = g_new0(StackId, moves->root);
    for (StackId id = 0; id < profile_stack_count(moves->stacks); id++) {
        const ProfileStack *stack = profile_stack(moves->stacks, id);
        for (size_t i = 0; i < stack->depth; i++) {
            if (counted_in[stack->frames[i]] != id + 1)
                add_costs(&moves->inclusive[stack->frames[i]], before[id], after[id]);
            counted_in[stack->frames[i]] = id + 1;
        }
    }
}

static Step *step_at(const GArray *path, size_t index)
{
    return &g_array_index(path, Step, index);
}

static GArray *path_of(const Moves *moves, const ProfileStack *stack)
{
    GArray *path = g_array_new(FALSE, FALSE, sizeof(Step));
    g_array_append_vals(path, &(Step){ .frame = moves->root }, 1);
    for (size_t i = 0; i < stack->depth; i++) {
        if (moves_is_unmatched(moves, stack->frames[i]))
            step_at(path, path->len - 1)->detours = true;
        else
            g_array_append_vals(path, &(Step){ .frame = stack->frames[i] }, 1);
    }
    Step *last = step_at(path, path->len - 1);
    last->diverges = last->detours;
    return path;
}

/* The costs of the call from step `index` to the next. */
static Costs *costs_of_call(GHashTable *calls, const GArray *path, size_t index)
{
    /* GLib hashes the low half, or both by XOR, so a large prime spreads the callers. */
    guint64 key = step_at(path, index)->frame * 0x10000ad59ull + step_at(path, index + 1)->frame;
    Costs *costs = g_hash_table_lookup(calls, &key);
    if (!costs) {
        costs = g_new0(Costs, 1);
        g_hash_table_insert(calls, g_memdup2(&key, sizeof key), costs);
    }
    return costs;
}

static void mark_unmatched_calls(Moves *moves, const double *before, const double *after)
{
    g_autoptr(GHashTable) calls =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
    for (StackId id = 0; id < moves->paths->len; id++) {
        const GArray *path = moves->paths->pdata[id];
        for (size_t i = 0; i + 1 < path->len; i++)
            add_costs(costs_of_call(calls, path, i), before[id], after[id]);
    }
    for (StackId id = 0; id < moves->paths->len; id++) {
        const GArray *path = moves->paths->pdata[id];
        for (size_t i = 0; i + 1 < path->len; i++)
            step_at(path, i)->diverges = is_unmatched(*costs_of_call(calls, path, i));
    }
}

Moves *moves_new(const Profile *stacks, const double *before, const double *after)
{
    Moves *moves = g_new(Moves, 1);
    *moves = (Moves){
        .stacks = stacks,
        .root = (FrameId)profile_frame_count(stacks),
        .inclusive = g_new0(Costs, profile_frame_count(stacks)),
        .paths = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref),
    };
    sum_functions(moves, before, after);
    for (StackId id = 0; id < profile_stack_count(stacks); id++)
        g_ptr_array_add(moves->paths, path_of(moves, profile_stack(stacks, id)));
    mark_unmatched_calls(moves, before, after);
    return moves;
}

void moves_free(Moves *moves)
{
    g_ptr_array_unref(moves->paths);
    g_free(moves->inclusive);
    g_free(moves);
}

/* What another function is to the one whose cost rose. */
enum {
    CALLER = 1 << 0, /* the nearest that both groups have */
    FORK = 1 << 1,   /* a caller, at any distance, from which the way there has changed */
    CALLEE = 1 << 2, /* at any distance */
};

typedef struct {
    const Moves *moves;
    FrameId frame;
    bool inclusive;
    const Trend *trends;
    uint8_t *relations; /* by FrameId, with the root */
} Search;

static FrameId leaf_of(const ProfileStack *stack)
{
    return stack->frames[stack->depth - 1];
}

/* Of the outermost call of `frame`; the stack's depth if it has none. */
static size_t index_of(const ProfileStack *stack, FrameId frame)
{
    size_t i = 0;
    while (i < stack->depth && stack->frames[i] != frame)
        i++;
    return i;
}

static bool counts_for(const Search *search, const ProfileStack *stack)
{
    return search->inclusive ? index_of(stack, search->frame) < stack->depth
                             : leaf_of(stack) == search->frame;
}

static void note_relations(Search *search, const ProfileStack *stack, const GArray *path)
{
    size_t at = index_of(stack, search->frame), caller = 0;
    for (size_t i = 0; i < at; i++)
        caller += !moves_is_unmatched(search->moves, stack->frames[i]);
    search->relations[step_at(path, caller)->frame] |= CALLER;
    for (size_t i = 0; i <= caller; i++)
        if (step_at(path, i)->diverges || step_at(path, i)->detours)
            search->relations[step_at(path, i)->frame] |= FORK;
    for (size_t i = at + 1; i < stack->depth; i++)
        search->relations[stack->frames[i]] |= CALLEE;
}

/* It goes its own way from the function or a caller, or reaches a callee without the function. */
static bool is_rerouted(const Search *search, const ProfileStack *stack, const GArray *path)
{
    const uint8_t *relations = search->relations;
    for (size_t i = 0; i < path->len; i++) {
        const Step *step = step_at(path, i);
        if (step->diverges &&
            (step->frame == search->frame || relations[step->frame] & (CALLER | FORK)))
            return true;
        if (i + 1 < path->len && relations[step->frame] & CALLER &&
            relations[step_at(path, i + 1)->frame] & CALLEE)
            return true;
    }
    /* The function may be among the frames that are missing. */
    return stack->truncated && relations[leaf_of(stack)] & CALLEE;
}

static bool passes_a_caller(const Search *search, const GArray *path)
{
    for (size_t i = 0; i < path->len; i++)
        if (search->relations[step_at(path, i)->frame] & CALLER)
            return true;
    return false;
}

/* Its leaf is in both groups, and may have handed a part of its work to the function. */
static bool may_have_lost_work(const Search *search, const ProfileStack *stack, const GArray *path)
{
    FrameId leaf = leaf_of(stack);
    if (search->trends[leaf] != TREND_FELL)
        return search->trends[leaf] == TREND_NONE && search->relations[leaf] & FORK;
    return search->relations[leaf] & (CALLER | FORK) ||
           index_of(stack, search->frame) < stack->depth ||
           (moves_is_unmatched(search->moves, search->frame) && passes_a_caller(search, path));
}

bool *moves_related_stacks(const Moves *moves, FrameId frame, bool inclusive, const Trend *trends)
{
    g_autofree uint8_t *relations = g_new0(uint8_t, moves->root + 1);
    Search search = { moves, frame, inclusive, trends, relations };
    bool *selected = g_new0(bool, moves->paths->len);
    for (StackId id = 0; id < moves->paths->len; id++) {
        const ProfileStack *stack = profile_stack(moves->stacks, id);
        selected[id] = !stack->idle && counts_for(&search, stack);
        if (selected[id])
            note_relations(&search, stack, moves->paths->pdata[id]);
    }
    for (StackId id = 0; id < moves->paths->len; id++) {
        const ProfileStack *stack = profile_stack(moves->stacks, id);
        const GArray *path = moves->paths->pdata[id];
        if (!selected[id] && !stack->idle)
            selected[id] =
                is_rerouted(&search, stack, path) || may_have_lost_work(&search, stack, path);
    }
    return selected;
}
