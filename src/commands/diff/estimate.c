#include "commands/diff/estimate.h"

#include <math.h>

/* Chance exceeds this z-score once in a thousand times. */
static const double SIGNIFICANT_Z_SCORE = 3.09;

static double square(double value)
{
    return value * value;
}

Estimate estimate_scale(Estimate estimate, double factor)
{
    return (Estimate){ estimate.value * factor, estimate.variance * square(factor),
                       estimate.satterthwaite_sum * square(square(factor)) };
}

Estimate estimate_sum(Estimate a, Estimate b)
{
    return (Estimate){ a.value + b.value, a.variance + b.variance,
                       a.satterthwaite_sum + b.satterthwaite_sum };
}

Estimate estimate_difference(Estimate after, Estimate before)
{
    return estimate_sum(after, estimate_scale(before, -1));
}

Estimate estimate_product(Estimate a, Estimate b)
{
    Estimate product = estimate_sum(estimate_scale(a, b.value), estimate_scale(b, a.value));
    product.value = a.value * b.value;
    return product;
}

/* Wilson and Hilferty's approximation to a quantile of chi-squared, over its degrees of freedom. */
static double largest_ratio_by_chance(double freedom)
{
    double variance = 2 / (9 * freedom);
    return pow(1 - variance + SIGNIFICANT_Z_SCORE * sqrt(variance), 3);
}

Estimate estimate_widen(Estimate estimate, const Ratio *ratios, size_t count, Spread spread)
{
    double whole = 0, squares = 0, freedom = -1;
    for (size_t i = 0; i < count; i++) {
        whole += ratios[i].whole;
        squares += square(ratios[i].part - estimate.value * ratios[i].whole);
        freedom += ratios[i].whole > 0;
    }
    if (freedom < 1)
        return estimate;
    double variance = squares / square(whole) * (freedom + 1) / freedom;
    double allowed = spread == SPREAD_SIGNIFICANT ? largest_ratio_by_chance(freedom) : 1;
    if (variance > estimate.variance * allowed) {
        estimate.satterthwaite_sum += square(variance - estimate.variance) / freedom;
        estimate.variance = variance;
    }
    return estimate;
}

double z_score_of_chance(double chance)
{
    double low = 0, high = 10;
    while (high - low > 1e-6) {
        double middle = (low + high) / 2;
        if (erfc(middle / M_SQRT2) / 2 > chance)
            low = middle;
        else
            high = middle;
    }
    return high;
}

/* Wallace's approximation to a quantile of Student's t. With few degrees of freedom it errs high.
 */
static double t_score(double z_score, double freedom)
{
    double corrected = z_score * (8 * freedom + 3) / (8 * freedom + 1);
    return sqrt(freedom * expm1(square(corrected) / freedom));
}

double estimate_margin(Estimate estimate, double z_score)
{
    double freedom = square(estimate.variance) / estimate.satterthwaite_sum;
    if (isfinite(freedom))
        z_score = t_score(z_score, fmax(freedom, 1));
    return z_score * sqrt(estimate.variance);
}
