#include "output/time_axis.h"

#include <math.h>

/* A wait of more than this many usual ones is a gap, such as sleep or the time between passes. */
enum { MAX_STRETCH = 3 };
enum { VISITS_FOR_PACE = 4096 };

/* A count's times are its instructions, at the speed that QEMU is given. */
enum { INSTRUCTION_NANOSECONDS = 128 };

/* For a file that has no times. */
static const double DEFAULT_PACE = 1e6;

/* Beyond any real run, and low enough that the sum of two fits. */
static const double MAX_NANOSECONDS = 0x1p61;

struct TimeAxis {
    const Profile *profile;
    Timeline *timeline;
    unsigned cores;
    double pace;
    ProfileSample sample; /* the first that is in no visit yet */
    bool has_sample;
    GArray *ahead; /* Visit; cores take turns, so a visit ends when the last of these starts */
};

int64_t nanoseconds_of(double seconds)
{
    return llround(CLAMP(seconds * 1e9, 0, MAX_NANOSECONDS));
}

int64_t sample_nanoseconds(const ProfileSample *sample)
{
    return nanoseconds_of(round(sample->time * 1e6) / 1e6);
}

unsigned stack_core(const Profile *profile, const ProfileStack *stack)
{
    const ProfileFrame *root = profile_frame(profile, stack->frames[0]);
    const char *digits = root->role == ROLE_CORE ? strchr(root->name, ' ') : NULL;
    return digits ? MIN(g_ascii_strtoull(digits, NULL, 10), MAX_AXIS_CORES - 1) : 0;
}

static unsigned count_cores(const Profile *profile)
{
    uint64_t seen = 0;
    for (StackId id = 0; id < profile_stack_count(profile); id++)
        if (!profile_stack(profile, id)->off_cpu)
            seen |= UINT64_C(1) << stack_core(profile, profile_stack(profile, id));
    return MAX(__builtin_popcountll(seen), 1);
}

static void rewind_axis(TimeAxis *axis)
{
    timeline_rewind(axis->timeline);
    axis->has_sample = timeline_next(axis->timeline, &axis->sample);
    g_array_set_size(axis->ahead, 0);
}

static void read_visit(TimeAxis *axis)
{
    Visit visit = { .start = sample_nanoseconds(&axis->sample) };
    do {
        const ProfileStack *stack = profile_stack(axis->profile, axis->sample.stack);
        if (!stack->off_cpu) {
            visit.weight += axis->sample.weight;
            visit.busy += stack->idle ? 0 : axis->sample.weight;
            visit.core = stack_core(axis->profile, stack);
        }
        axis->has_sample = timeline_next(axis->timeline, &axis->sample);
    } while (axis->has_sample && sample_nanoseconds(&axis->sample) <= visit.start);
    g_array_append_val(axis->ahead, visit);
}

/* A visit that lasts until the core's next one. If there is none, it is empty. */
static bool take_visit(TimeAxis *axis, Visit *visit)
{
    GArray *ahead = axis->ahead;
    while (axis->has_sample && ahead->len <= axis->cores)
        read_visit(axis);
    if (ahead->len == 0)
        return false;
    *visit = g_array_index(ahead, Visit, 0);
    visit->end = g_array_index(ahead, Visit, ahead->len > axis->cores ? axis->cores : 0).start;
    g_array_remove_index(ahead, 0);
    return true;
}

bool time_axis_next(TimeAxis *axis, Visit *visit)
{
    if (!take_visit(axis, visit))
        return false;
    int64_t usual = llround(CLAMP(visit->weight * axis->pace, 1, MAX_NANOSECONDS));
    if (visit->end == visit->start || visit->end - visit->start > MAX_STRETCH * usual)
        visit->end = visit->start + usual;
    return true;
}

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* The mean distance of samples, without the gaps; 0 if there is none. */
static double measure_pace(TimeAxis *axis)
{
    g_autofree double *paces = g_new(double, VISITS_FOR_PACE);
    size_t count = 0;
    rewind_axis(axis);
    for (Visit visit; count < VISITS_FOR_PACE && take_visit(axis, &visit);)
        if (visit.end > visit.start && visit.weight > 0)
            paces[count++] = (double)(visit.end - visit.start) / visit.weight;
    qsort(paces, count, sizeof *paces, compare_doubles);
    double sum = 0;
    size_t used = 0;
    while (used < count && paces[used] <= MAX_STRETCH * paces[(count - 1) / 2])
        sum += paces[used++];
    return used ? sum / (double)used : 0;
}

static double find_pace(TimeAxis *axis)
{
    const Run *run = profile_run(axis->profile);
    double weight = profile_cpu_weight(axis->profile);
    double even = weight > 0 ? run->seconds * 1e9 * axis->cores / weight : 0;
    if (run->mode == MODE_COUNT)
        return INSTRUCTION_NANOSECONDS;
    bool covers_run = run->sleep_visible && !run->from && even > 0;
    double measured = covers_run ? 0 : measure_pace(axis);
    return measured > 0 ? measured : even > 0 ? even : DEFAULT_PACE;
}

TimeAxis *time_axis_new(const Profile *profile, Timeline *timeline)
{
    TimeAxis *axis = g_new(TimeAxis, 1);
    *axis = (TimeAxis){ profile, timeline, count_cores(profile),
                        .ahead = g_array_new(FALSE, FALSE, sizeof(Visit)) };
    axis->pace = fmin(find_pace(axis), MAX_NANOSECONDS);
    rewind_axis(axis);
    return axis;
}

void time_axis_free(TimeAxis *axis)
{
    g_array_unref(axis->ahead);
    g_free(axis);
}

double time_axis_pace(const TimeAxis *axis)
{
    return axis->pace;
}
