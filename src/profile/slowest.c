#include "profile/slowest.h"

#include <math.h>

#include "profile/filter.h"
#include "profile/timeline.h"

struct Slowest {
    const Profile *source;
    double percent;
    Timeline *timeline; /* since only the last pass settles which are the costliest */
    PassCosts *costs;   /* of the candidates */
    Profile *part;
};

/* The passes above `cost` are kept, and the first `ties` that equal it. */
typedef struct {
    uint64_t cost;
    uint64_t ties;
} Cut;

static bool is_candidate(const ProfilePass *pass)
{
    return pass->kind == PASS_EXACT || (pass->kind == PASS_SAMPLED && pass->cost > 0);
}

static void take_pass(void *data, const ProfilePass *pass)
{
    const Slowest *slowest = data;
    if (is_candidate(pass))
        pass_costs_add(slowest->costs, pass->cost - pass->idle, pass->doubt);
}

Slowest *slowest_new(Profile *source, double percent, const char *text, GError **error)
{
    Timeline *timeline = timeline_new(source, error);
    if (!timeline)
        return NULL;
    Slowest *slowest = g_new(Slowest, 1);
    *slowest = (Slowest){ source, percent, timeline, pass_costs_new(),
                          profile_new_excerpt(source, EXCERPT_TIME, text) };
    profile_listen(source, (ProfileListener){ .pass = take_pass, .data = slowest });
    return slowest;
}

void slowest_free(Slowest *slowest)
{
    if (!slowest)
        return;
    timeline_free(slowest->timeline);
    pass_costs_unref(slowest->costs);
    profile_free(slowest->part);
    g_free(slowest);
}

Profile *slowest_output(const Slowest *slowest)
{
    return slowest->part;
}

static Cut find_cut(const Slowest *slowest)
{
    uint64_t count = pass_costs_count(slowest->costs);
    /* 0.07% of 10,000 must not round up to 8. */
    uint64_t kept = (uint64_t)fmax(ceil((double)count * slowest->percent / 100 - 1e-9), 1);
    uint64_t cost = pass_costs_at_rank(slowest->costs, count - kept + 1);
    return (Cut){ cost, kept - pass_costs_count_above(slowest->costs, cost) };
}

static bool keeps(Cut *cut, const ProfilePass *pass)
{
    uint64_t cost = pass->cost - pass->idle;
    if (!is_candidate(pass) || cost < cut->cost || (cost == cut->cost && cut->ties == 0))
        return false;
    cut->ties -= cost == cut->cost;
    return true;
}

static void copy_passes(const Slowest *slowest, Cut cut)
{
    g_autoptr(Filter) everything = filter_new((FilterRules){ 0 }, NULL);
    g_autoptr(FilterMap) map = filter_map_new(everything, slowest->source, slowest->part);
    Run *run = profile_edit_run(slowest->part);
    run_merge_settings(run, profile_run(slowest->source), true);
    run_merge_summary(run, profile_run(slowest->source), true);
    run->passes = 0;
    run->start_to_exit = run->all_calls_timed = false;
    timeline_rewind(slowest->timeline);
    ProfilePass pass;
    for (uint64_t samples; timeline_next_pass(slowest->timeline, &pass, &samples);) {
        bool is_kept = keeps(&cut, &pass);
        for (ProfileSample sample; samples-- && timeline_next(slowest->timeline, &sample);)
            if (is_kept)
                filter_map_add(map, &sample);
        if (!is_kept)
            continue;
        pass.kind = PASS_EXACT;
        run->passes++;
        profile_add_pass(slowest->part, pass);
    }
    filter_map_flush(map);
}

bool slowest_finish(Slowest *slowest, void (*warn)(const char *format, ...), GError **error)
{
    const Run *whole = profile_run(slowest->source);
    if (!whole->from && !whole->pass_costs)
        return fail(error, FAILURE_INPUT,
                    "--slowest needs passes\nhint: record with --call, or --from and --until");
    if (pass_costs_count(slowest->costs) == 0)
        return fail(error, FAILURE_NO_DATA,
                    "--slowest found no pass that was both timed and sampled\n"
                    "hint: record with `fpprof sample --slowest`, on QEMU or a core with a cycle "
                    "counter");
    copy_passes(slowest, find_cut(slowest));
    if (run_max_pass(whole) > run_max_pass(profile_run(slowest->part)))
        warn("the costliest pass, of %.0f %s, was not sampled\n"
             "hint: `fpprof sample --slowest` samples every pass",
             run_max_pass(whole), run_unit_name(whole->unit));
    return timeline_check(slowest->timeline, error) &&
           (profile_weight(slowest->part) > 0 ||
            fail(error, FAILURE_NO_DATA,
                 "no sample landed in the costliest passes\n"
                 "hint: keep more of them, raise --rate, or on QEMU use --mode count"));
}
