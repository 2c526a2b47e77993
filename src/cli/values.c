#include "cli/values.h"

#include <inttypes.h>
#include <math.h>

typedef struct {
    const char *suffix;
    double factor;
} Unit;

static const Unit TIME_UNITS[] = { { "", 1 },   { "us", 1e-6 }, { "ms", 1e-3 }, { "s", 1 },
                                   { "m", 60 }, { "min", 60 },  { "h", 3600 },  { 0 } };

static bool parse_amount(const char *text, const Unit *units, double *value)
{
    char *suffix;
    double number = g_ascii_strtod(text, &suffix);
    for (const Unit *unit = units; unit->suffix && suffix != text && number >= 0; unit++) {
        if (g_ascii_strcasecmp(suffix, unit->suffix) == 0) {
            *value = number * unit->factor;
            return true;
        }
    }
    return false;
}

static bool parse_positive(const char *text, const Unit *units, double *value)
{
    return parse_amount(text, units, value) && *value > 0;
}

bool value_duration(const char *option, const char *text, double *seconds, GError **error)
{
    return !text || parse_positive(text, TIME_UNITS, seconds) ||
           fail(error, FAILURE_INPUT, "%s cannot be '%s'\nhint: write it as 500ms, 10s, 2m or inf",
                option, text);
}

bool value_span(const char *option, const char *text, double *from, double *until, GError **error)
{
    if (!text)
        return true;
    g_auto(GStrv) ends = g_strsplit(text, "..", 2);
    *from = 0;
    *until = INFINITY;
    if (g_strv_length(ends) != 2 || *ends[1] == '.' ||
        (*ends[0] && !parse_amount(ends[0], TIME_UNITS, from)) ||
        (*ends[1] && !parse_amount(ends[1], TIME_UNITS, until)))
        return fail(error, FAILURE_INPUT,
                    "%s cannot be '%s'\nhint: write it as 6s..8s, 6s.. or ..500ms", option, text);
    return *from < *until ||
           fail(error, FAILURE_INPUT, "%s %s is empty\nhint: give the earlier time first", option,
                text);
}

bool value_rate(const char *option, const char *text, double *rate, GError **error)
{
    static const Unit units[] = { { "", 1 }, { "Hz", 1 }, { "kHz", 1e3 }, { 0 } };
    const double max_rate = 1e9;
    if (text && g_str_equal(text, "max"))
        *rate = 0;
    else if (text && !(parse_positive(text, units, rate) && *rate <= max_rate))
        return fail(error, FAILURE_INPUT,
                    "%s cannot be '%s'\nhint: give the samples a second, such as 100, or max",
                    option, text);
    return true;
}

bool value_count(const char *option, const char *text, uint64_t min, uint64_t max, uint64_t *count,
                 GError **error)
{
    return !text || g_ascii_string_to_unsigned(text, 10, min, max, count, NULL) ||
           fail(error, FAILURE_INPUT,
                "%s cannot be '%s'\nhint: give a whole number from %" PRIu64 " to %" PRIu64, option,
                text, min, max);
}
