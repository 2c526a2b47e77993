#include "commands/diff/counts.h"

#include <math.h>

/* The last call is cut short, which must hardly matter. */
static const double MIN_YARDSTICK_CALLS = 50;

static const Run *run_at(const GPtrArray *runs, guint index)
{
    return profile_run(batched_run_profile(runs->pdata[index]));
}

static bool are_counted(const GPtrArray *runs)
{
    for (guint i = 0; i < runs->len; i++)
        if (run_at(runs, i)->mode != MODE_COUNT)
            return false;
    return true;
}

static void add_host(CountedSide *side, const char *name, const char *host, double weight)
{
    GHashTable *hosts = g_hash_table_lookup(side->hosts, name);
    if (!hosts) {
        hosts = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
        g_hash_table_insert(side->hosts, (void *)(uintptr_t)name, hosts);
    }
    if (!g_hash_table_contains(hosts, host))
        g_hash_table_insert(hosts, (void *)(uintptr_t)host, g_new0(double, 1));
    *(double *)g_hash_table_lookup(hosts, host) += weight;
}

static void find_hosts(CountedSide *side, const Profile *view)
{
    for (StackId id = 0; id < profile_stack_count(view); id++) {
        const ProfileStack *stack = profile_stack(view, id);
        const char *host = NULL;
        for (size_t i = 0; i < stack->depth; i++) {
            const ProfileFrame *frame = profile_frame(view, stack->frames[i]);
            host = frame->inlined && host ? host : frame->name;
            add_host(side, frame->name, host, stack->weight);
        }
    }
}

static void add_run(CountedSide *side, const Profile *profile, const StackPath *path)
{
    Detail detail = path->detail;
    detail.inline_marks = true;
    detail.rename = NULL;
    Profile *unfiltered = view_new(profile, detail_for_filter(path->detail));
    g_autoptr(Profile) kept = filter_view(path->filter, unfiltered);
    Profile *view = view_new(kept, detail);
    g_ptr_array_add(side->views, unfiltered);
    g_ptr_array_add(side->views, view);
    call_costs_add(side->unfiltered_costs, unfiltered);
    call_costs_add(side->costs, view);
    find_hosts(side, view);
}

static CountedSide side_new(const GPtrArray *runs, const StackPath *path)
{
    CountedSide side = { .is_saturated = true,
                         .views = g_ptr_array_new_with_free_func((GDestroyNotify)profile_free),
                         .costs = call_costs_new(),
                         .unfiltered_costs = call_costs_new(),
                         .hosts = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
                                                        (GDestroyNotify)g_hash_table_unref) };
    for (guint i = 0; i < runs->len; i++) {
        const Run *run = run_at(runs, i);
        add_run(&side, batched_run_profile(runs->pdata[i]), path);
        side.units += run->from ? (double)run->costed_passes : 1;
        side.is_saturated &= !run->from && run->never_slept && !run->idle_samples;
    }
    side.units = fmax(side.units, 1);
    return side;
}

/* The costliest function that both sides call over and over: the body of the main loop. */
static const char *find_yardstick(const Counts *counts)
{
    const char *best = NULL;
    double best_cost = 0;
    g_autoptr(GList) names =
        g_list_sort(g_hash_table_get_keys(counts->before.unfiltered_costs), (GCompareFunc)strcmp);
    for (const GList *name = names; name; name = name->next) {
        CallCost before = call_costs_of(counts->before.unfiltered_costs, name->data);
        CallCost after = call_costs_of(counts->after.unfiltered_costs, name->data);
        double cost = fmin(before.total, after.total);
        if (fmin(before.calls, after.calls) >= MIN_YARDSTICK_CALLS && cost > best_cost) {
            best = name->data;
            best_cost = cost;
        }
    }
    return best;
}

Counts *counts_new(const GPtrArray *before, const GPtrArray *after, const StackPath *path)
{
    if (!are_counted(before) || !are_counted(after))
        return NULL;
    Counts *counts = g_new(Counts, 1);
    *counts = (Counts){ side_new(before, path), side_new(after, path), NULL, 0 };
    if (counts->before.is_saturated && counts->after.is_saturated)
        counts->yardstick = find_yardstick(counts);
    if (counts->yardstick) {
        counts->before.units =
            call_costs_of(counts->before.unfiltered_costs, counts->yardstick).calls;
        counts->after.units =
            call_costs_of(counts->after.unfiltered_costs, counts->yardstick).calls;
        counts->resolution = 1 / fmin(counts->before.units, counts->after.units);
    }
    return counts;
}

static void side_clear(CountedSide *side)
{
    g_hash_table_unref(side->hosts);
    g_hash_table_unref(side->costs);
    g_hash_table_unref(side->unfiltered_costs);
    g_ptr_array_unref(side->views);
}

void counts_free(Counts *counts)
{
    if (!counts)
        return;
    side_clear(&counts->before);
    side_clear(&counts->after);
    g_free(counts);
}

/* A new, sorted list of names. */
static GList *hosts_of(const CountedSide *side, const char *name)
{
    GHashTable *hosts = g_hash_table_lookup(side->hosts, name);
    return hosts ? g_list_sort(g_hash_table_get_keys(hosts), (GCompareFunc)strcmp) : NULL;
}

static double calls_of(const CountedSide *side, const char *name)
{
    double calls = 0;
    g_autoptr(GList) hosts = hosts_of(side, name);
    for (const GList *host = hosts; host; host = host->next)
        calls += call_costs_of(side->costs, host->data).calls;
    return calls;
}

static double cost_in(const CountedSide *side, const char *name, const char *host)
{
    GHashTable *hosts = g_hash_table_lookup(side->hosts, name);
    const double *weight = hosts ? g_hash_table_lookup(hosts, host) : NULL;
    return weight ? *weight / side->units : 0;
}

const char *counts_worst_host(const Counts *counts, const char *name)
{
    const char *worst = name;
    double worst_rise = 0;
    g_autoptr(GList) hosts = hosts_of(&counts->after, name);
    for (const GList *host = hosts; host; host = host->next) {
        double rise =
            cost_in(&counts->after, name, host->data) - cost_in(&counts->before, name, host->data);
        if (rise > worst_rise) {
            worst = host->data;
            worst_rise = rise;
        }
    }
    return worst;
}

static bool moves_with(Amounts factor, double rise, double resolution)
{
    return (factor.after - factor.before) * copysign(1, rise) > 2 * resolution * factor.before;
}

static const char *find_cause(CallChange change, double resolution)
{
    static const char *const causes[2][4] = {
        { NULL, "called less often", "costs less per call",
          "called less often and costs less per call" },
        { NULL, "called more often", "costs more per call",
          "called more often and costs more per call" },
    };
    double rise = change.cost.after - change.cost.before;
    if (rise == 0)
        return NULL;
    if (change.cost.before == 0 || change.cost.after == 0)
        return rise > 0 ? "new" : "gone";
    bool by_calls = moves_with(change.calls, rise, resolution);
    bool by_cost = moves_with(change.per_call, rise, resolution);
    return causes[rise > 0][by_calls + 2 * by_cost];
}

CallChange counts_change(const Counts *counts, const char *name, Amounts instructions)
{
    const CountedSide *before = &counts->before, *after = &counts->after;
    Amounts calls = { calls_of(before, name), calls_of(after, name) };
    /* Such as main, whose one call is no part of the work that the yardstick measures. */
    if (counts->yardstick && calls.before == 1 && calls.after == 1)
        calls = (Amounts){ 0 };
    CallChange change = {
        .cost = { instructions.before / before->units, instructions.after / after->units },
        .calls = { calls.before / before->units, calls.after / after->units },
        .per_call = { calls.before > 0 ? instructions.before / calls.before : NAN,
                      calls.after > 0 ? instructions.after / calls.after : NAN },
    };
    change.cause = find_cause(change, counts->resolution);
    return change;
}
