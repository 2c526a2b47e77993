/* Measured values, and how far chance may have moved them. docs/diff.md explains the method. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    double value;
    double variance;
    /* How unsure the variance is itself: Satterthwaite's sum, over its parts, of their square
     * divided by their degrees of freedom. */
    double satterthwaite_sum;
} Estimate;

/* One of several measurements of a ratio. */
typedef struct {
    double part;
    double whole;
} Ratio;

/* Which spread between measurements is used. */
typedef enum {
    SPREAD_ANY,        /* all that exceeds what was expected */
    SPREAD_SIGNIFICANT /* only one that chance does not explain */
} Spread;

Estimate estimate_scale(Estimate estimate, double factor);

/* Of two independent estimates. */
Estimate estimate_sum(Estimate a, Estimate b);
Estimate estimate_difference(Estimate after, Estimate before);
Estimate estimate_product(Estimate a, Estimate b);

/* `estimate` is the pooled value of `ratios`. Raises its variance to what their spread shows. */
Estimate estimate_widen(Estimate estimate, const Ratio *ratios, size_t count, Spread spread);

/* The z-score that is exceeded with probability `chance`. */
double z_score_of_chance(double chance);

/* The error that is exceeded as rarely as `z_score` is. */
double estimate_margin(Estimate estimate, double z_score);
