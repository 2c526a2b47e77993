/* When a run's samples were taken, and how much time they stand for. Times are in nanoseconds. */
#pragma once

#include "profile/timeline.h"

/* The samples that share a time: those of one halt or burst, or all that a count or a trace
 * gathered in a while. Their order says nothing. */
typedef struct {
    int64_t start;
    int64_t end;   /* the core's next visit, unless the run has a gap here */
    double weight; /* of those that were on the core */
    double busy;   /* and not idle */
    unsigned core; /* see stack_core() */
} Visit;

typedef struct TimeAxis TimeAxis;

/* `timeline` is that of `profile`, which has all stacks. */
TimeAxis *time_axis_new(const Profile *profile, Timeline *timeline);
void time_axis_free(TimeAxis *axis);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TimeAxis, time_axis_free)

/* The mean time of a core that a weight of 1 stands for. */
double time_axis_pace(const TimeAxis *axis);

/* Goes through the visits, in order, once. */
bool time_axis_next(TimeAxis *axis, Visit *visit);

int64_t nanoseconds_of(double seconds);

/* To the microsecond, as a recording keeps it. */
int64_t sample_nanoseconds(const ProfileSample *sample);

enum { MAX_AXIS_CORES = 64 };

/* The N of its [core N], below that limit; or 0. */
unsigned stack_core(const Profile *profile, const ProfileStack *stack);
