/* When to sample. The moments are random, so that periodic firmware cannot fall into step. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    double gap;    /* the mean; 0 for as soon as possible */
    bool is_exact; /* the target's clock stands still while it is sampled, so none is ever late */
    bool limits_halts; /* widens the gaps as far as MAX_HALTED_SHARE needs */
    double start;
    double slot; /* exact: when the next sample's share of the time begins */
    double last;
    double halted; /* in all */
    guint64 samples;
} Schedule;

Schedule schedule_new(double gap, bool is_exact, double now);

/* The time of the next sample. */
double schedule_next(Schedule *schedule, double now);

/* Notes that a sample was taken, and for how long it halted the core. */
void schedule_add_halt(Schedule *schedule, double seconds);
