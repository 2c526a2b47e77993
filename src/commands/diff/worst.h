/* --worst-threshold: the costliest pass of each side. */
#pragma once

#include "profile/run.h"

typedef enum { WORST_NOT_JUDGED, WORST_HOLDS, WORST_ROSE, WORST_UNDECIDED } WorstVerdict;

typedef struct {
    WorstVerdict verdict;
    const Run *before, *after;
    double threshold;           /* percent */
    bool rests_on_extra_passes; /* which not all runs reached, so it is undecided */
} WorstChange;

/* It borrows both runs. */
WorstChange worst_compare(const Run *before, const Run *after, double threshold);

/* In percent; NAN unless both sides timed a pass. */
double worst_rise(const WorstChange *change);

/* A new string such as "5,831 → 95,958 cycles, +1545.7%"; NULL if there is nothing to say. */
char *worst_line(const WorstChange *change);

/* What would decide an undecided one. */
const char *worst_advice(const WorstChange *change);

json_t *worst_to_json(const WorstChange *change);

/* Makes it undecided unless the costliest of the passes that all runs reached say the same. */
void worst_confirm(WorstChange *change, double before, double after);
