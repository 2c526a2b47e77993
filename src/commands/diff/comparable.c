#include "commands/diff/comparable.h"

#include <math.h>

/* Rates that differ by less than this ratio, or by fewer standard errors, count as equal. */
static const double RATE_TOLERANCE = 0.02;
static const double RATE_Z_SCORE = 4;

static const Run *run_of(const BatchedRun *batched)
{
    return profile_run(batched_run_profile(batched));
}

/* True if some stack has a frame of `role` at `depth` or deeper, not counting its core. */
static bool has_marker(const BatchedRun *batched, FrameRole role, size_t depth)
{
    const Profile *profile = batched_run_profile(batched);
    for (StackId id = 0; id < profile_stack_count(profile); id++) {
        const ProfileStack *stack = profile_stack(profile, id);
        for (size_t i = 0, below_core = 0; i < stack->depth; i++) {
            FrameRole found = profile_frame(profile, stack->frames[i])->role;
            if (found == role && below_core >= depth)
                return true;
            below_core += found != ROLE_CORE;
        }
    }
    return false;
}

/* Each of these returns a new string, or NULL if the run does not say. A folded file says little,
 * and a recording may lack a setting that its release did not store. */

static char *describe_weight(const BatchedRun *batched)
{
    return g_strdup(run_weight_name(run_of(batched)));
}

static char *describe_mode(const BatchedRun *batched)
{
    const Run *run = run_of(batched);
    return run->mode == MODE_UNKNOWN ? NULL : g_strdup(run_mode_name(run->mode));
}

static char *describe_unit(const BatchedRun *batched)
{
    const Run *run = run_of(batched);
    return run->mode == MODE_UNKNOWN ? NULL : g_strdup(run_unit_name(run->unit));
}

static char *describe_passes(const BatchedRun *batched)
{
    const Run *run = run_of(batched);
    if (!run->from)
        return run->mode == MODE_UNKNOWN ? NULL : g_strdup("none");
    if (run->passes_are_calls)
        return g_strdup_printf("calls of %s", run->from);
    return g_strdup_printf("%s to %s", run->from, run->until ? run->until : run->from);
}

/* Counts are totals, so without passes they must be of the same span. */
static char *describe_span(const BatchedRun *batched)
{
    const Run *run = run_of(batched);
    if (run->mode != MODE_COUNT || run->from)
        return NULL;
    return run->start_to_exit ? g_strdup("the whole run") : g_strdup_printf("%.9g s", run->seconds);
}

static char *describe_unwind(const BatchedRun *batched)
{
    return g_strdup(run_of(batched)->unwind);
}

static char *describe_cores(const BatchedRun *batched)
{
    return g_strdup(run_of(batched)->cores);
}

static char *describe_counter(const BatchedRun *batched)
{
    return g_strdup(run_of(batched)->counter);
}

static char *describe_task_variable(const BatchedRun *batched)
{
    return g_strdup(run_of(batched)->task_variable);
}

static char *describe_core_count(const BatchedRun *batched)
{
    if (profile_stack_count(batched_run_profile(batched)) == 0)
        return NULL;
    return g_strdup(has_marker(batched, ROLE_CORE, 0) ? "several" : "one");
}

static bool check_setting(const GPtrArray *runs, const char *what,
                          char *(*describe)(const BatchedRun *batched), GError **error)
{
    const BatchedRun *first = NULL;
    g_autofree char *expected = NULL;
    for (guint i = 0; i < runs->len; i++) {
        const BatchedRun *batched = g_ptr_array_index(runs, i);
        g_autofree char *value = describe(batched);
        if (!expected) {
            first = batched;
            expected = g_steal_pointer(&value);
        } else if (value && !g_str_equal(value, expected)) {
            return fail(error, FAILURE_INPUT,
                        "cannot compare runs with different %s: %s has %s, and %s has %s\n"
                        "hint: record both on the same kind of target, with the same options",
                        what, batched_run_name(first), expected, batched_run_name(batched), value);
        }
    }
    return true;
}

bool comparable_check(const GPtrArray *runs, GError **error)
{
    return check_setting(runs, "units", describe_weight, error) &&
           check_setting(runs, "modes", describe_mode, error) &&
           check_setting(runs, "units", describe_unit, error) &&
           check_setting(runs, "passes", describe_passes, error) &&
           check_setting(runs, "durations", describe_span, error) &&
           check_setting(runs, "unwind methods", describe_unwind, error) &&
           check_setting(runs, "counters", describe_counter, error) &&
           check_setting(runs, "task variables", describe_task_variable, error) &&
           check_setting(runs, "cores", describe_cores, error) &&
           check_setting(runs, "cores", describe_core_count, error);
}

/* The rate that a run reached may not be the one asked for: a link limits it, and QEMU spreads
 * --samples over a firmware that exits. */
static bool rates_differ(const BatchedRun *a, const BatchedRun *b)
{
    const Run *x = run_of(a), *y = run_of(b);
    if (x->mode == MODE_UNKNOWN || y->mode == MODE_UNKNOWN || x->mode == MODE_TRACE ||
        x->mode == MODE_COUNT)
        return false;
    if (x->rate != y->rate)
        return true;
    double time_x = x->seconds - x->halted_seconds, time_y = y->seconds - y->halted_seconds;
    if (time_x <= 0 || time_y <= 0 || x->samples == 0 || y->samples == 0)
        return false;
    double counts = log((double)y->samples / (double)x->samples), times = log(time_y / time_x);
    /* On QEMU sleep takes time and gets no samples, so counts may change while times do not. */
    if (x->unit == UNIT_INSTRUCTIONS && fabs(counts) >= fabs(times))
        return false;
    double noise =
        sqrt(1 / batched_run_independent_samples(a) + 1 / batched_run_independent_samples(b));
    return fabs(counts - times) > fmax(RATE_TOLERANCE, RATE_Z_SCORE * noise);
}

bool comparable_check_rates(const GPtrArray *runs, GError **error)
{
    for (guint i = 0; i < runs->len; i++)
        for (guint j = i + 1; j < runs->len; j++)
            if (rates_differ(runs->pdata[i], runs->pdata[j]))
                return fail(error, FAILURE_INPUT,
                            "%s and %s were sampled at different rates, so their counts are not "
                            "totals\nhint: record both with one --rate that the target can keep, "
                            "and without --samples",
                            batched_run_name(runs->pdata[i]), batched_run_name(runs->pdata[j]));
    return true;
}

static bool is_nested(const BatchedRun *batched)
{
    const char *place = run_of(batched)->interrupts;
    return place ? g_str_equal(place, "nested") : has_marker(batched, ROLE_INTERRUPT, 1);
}

bool comparable_all_nested(const GPtrArray *runs)
{
    for (guint i = 0; i < runs->len; i++)
        if (!is_nested(g_ptr_array_index(runs, i)))
            return false;
    return true;
}
