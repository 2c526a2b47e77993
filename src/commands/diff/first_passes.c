#include "commands/diff/first_passes.h"

#include "profile/filter.h"

typedef struct {
    StackId stack;
    double weight;
    uint64_t calls;
} Piece;

typedef struct {
    ProfilePass pass;
    guint start, end; /* of its pieces */
} KeptPass;

struct FirstPasses {
    const Profile *source;
    GArray *pieces;
    GArray *passes;
    guint start; /* of the open pass's pieces */
    Profile *part;
};

static bool counts_passes(const FirstPasses *first)
{
    const Run *run = profile_run(first->source);
    return run->mode == MODE_COUNT && run->from;
}

/* A count has a sample for each instruction, and those of a line follow each other. */
static void keep_sample(void *data, const ProfileSample *sample)
{
    FirstPasses *first = data;
    GArray *pieces = first->pieces;
    if (!counts_passes(first))
        return;
    if (pieces->len == first->start ||
        g_array_index(pieces, Piece, pieces->len - 1).stack != sample->stack)
        g_array_append_vals(pieces, &(Piece){ .stack = sample->stack }, 1);
    Piece *piece = &g_array_index(pieces, Piece, pieces->len - 1);
    piece->weight += sample->weight;
    piece->calls += sample->calls;
}

static void keep_pass(void *data, const ProfilePass *pass)
{
    FirstPasses *first = data;
    if (counts_passes(first) && pass_is_timed(pass))
        g_array_append_vals(first->passes, &(KeptPass){ *pass, first->start, first->pieces->len },
                            1);
    first->start = first->pieces->len;
}

FirstPasses *first_passes_new(Profile *source)
{
    FirstPasses *first = g_new(FirstPasses, 1);
    *first = (FirstPasses){ .source = source,
                            .pieces = g_array_new(FALSE, FALSE, sizeof(Piece)),
                            .passes = g_array_new(FALSE, FALSE, sizeof(KeptPass)) };
    profile_listen(source, (ProfileListener){ keep_sample, keep_pass, .data = first });
    return first;
}

void first_passes_free(FirstPasses *first)
{
    profile_free(first->part);
    g_array_unref(first->pieces);
    g_array_unref(first->passes);
    g_free(first);
}

static void copy_passes(FirstPasses *first, uint64_t count)
{
    g_autoptr(Filter) everything = filter_new((FilterRules){ 0 }, NULL);
    g_autoptr(FilterMap) map = filter_map_new(everything, first->source, first->part);
    for (guint i = 0; i < count; i++) {
        const KeptPass *kept = &g_array_index(first->passes, KeptPass, i);
        for (guint j = kept->start; j < kept->end; j++) {
            Piece piece = g_array_index(first->pieces, Piece, j);
            filter_map_add(
                map, &(ProfileSample){ piece.stack, .weight = piece.weight, .calls = piece.calls });
        }
        profile_add_pass(first->part, kept->pass);
    }
    filter_map_flush(map);
}

Profile *first_passes_take(FirstPasses *first, uint64_t count)
{
    if (count == 0 || count > first->passes->len)
        return NULL;
    const KeptPass *last = &g_array_index(first->passes, KeptPass, count - 1);
    if (count == first->passes->len && last->end == first->pieces->len)
        return NULL;
    first->part = profile_new_excerpt(first->source, EXCERPT_TIME, NULL);
    Run *run = profile_edit_run(first->part);
    run_merge_settings(run, profile_run(first->source), true);
    run_merge_summary(run, profile_run(first->source), true);
    run->passes = count;
    run->seconds = last->pass.end;
    run->start_to_exit = run->all_calls_timed = false;
    copy_passes(first, count);
    return first->part;
}
