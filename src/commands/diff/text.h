/* A comparison in sentences. Each function returns a new string. */
#pragma once

#include "commands/diff/comparison.h"

/* Such as "Regression: the total rose by 10.0%, and crc32 got slower." */
char *comparison_headline(const Comparison *comparison);

/* Such as "1,000 → 1,100 cycles a pass, +10.0% ± 0.2"; NULL if the total is unknown. */
char *comparison_total_line(const Comparison *comparison);

/* Names the functions that took over other code's work; NULL if there are none. */
char *comparison_moved_line(const Comparison *comparison);

/* Borrowed: what comparison_total() counts, such as "cycles". */
const char *comparison_total_unit(const Comparison *comparison);

/* For counted runs, what their amounts are of, such as "a pass". */
char *comparison_counted_unit(const Comparison *comparison);

/* What would decide an undecided comparison. */
char *comparison_advice(const Comparison *comparison);

/* Not a string: how many samples that advice asks of each group. INFINITY if there is no telling.
 */
double comparison_samples_needed(const Comparison *comparison);
