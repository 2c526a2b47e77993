/* Flame graphs as SVG files that need nothing else. Where scripts run, they zoom and search. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

typedef struct {
    const Profile *stacks;
    /* What each stack costs, in percent of the base's total, by StackId. */
    const double *before;
    const double *after;
    double strong_change; /* gets the full colour */
    const char *title;
    const char *subtitle;
    /* How far chance may have moved the sum of these stacks' costs. No less gets a colour. */
    double (*margin)(const void *data, const StackId *stacks, size_t count);
    const void *data;
} FlameChange;

/* A frame's width is the mean of both costs, so that new and vanished code both show. */
void flame_write_change(const FlameChange *change, FILE *stream);
