/* The values of options. Each function leaves its result alone if `text` is NULL, and fails with
 * FAILURE_INPUT, naming `option`. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Seconds from 500ms, 10s, 2m, 1h, a bare number or inf. */
bool value_duration(const char *option, const char *text, double *seconds, GError **error);

/* Two such times, which may be 0, as in 6s..8s. Without one, that end is open. */
bool value_span(const char *option, const char *text, double *from, double *until, GError **error);

/* Hz, or 0 for "max". */
bool value_rate(const char *option, const char *text, double *rate, GError **error);

bool value_count(const char *option, const char *text, uint64_t min, uint64_t max, uint64_t *count,
                 GError **error);
