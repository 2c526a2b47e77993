#include "output/number.h"

#include <glib.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* Few enough digits that 0.1 + 0.2 comes out as 0.3. */
enum { SIGNIFICANT_DIGITS = 12, MAX_DECIMALS = 40 };

static int decimals_for(double value, int digits)
{
    int before_point = value == 0 ? digits : (int)floor(log10(fabs(value))) + 1;
    return CLAMP(digits - before_point, 0, MAX_DECIMALS);
}

static Number with_digits(double value, int digits)
{
    Number number;
    snprintf(number.text, sizeof number.text, "%.*f", decimals_for(value, digits), value);
    if (strchr(number.text, '.')) {
        char *last = number.text + strlen(number.text) - 1;
        while (*last == '0')
            *last-- = '\0';
        if (*last == '.')
            *last = '\0';
    }
    return number;
}

Number number_plain(double value)
{
    return with_digits(value, SIGNIFICANT_DIGITS);
}

Number number_grouped(double value)
{
    Number number = with_digits(value, 4);
    g_autoptr(GString) text = g_string_new(number.text);
    gssize first_digit = value < 0;
    for (gssize at = (gssize)strcspn(text->str, ".") - 3; at > first_digit; at -= 3)
        g_string_insert_c(text, at, ',');
    g_strlcpy(number.text, text->str, sizeof number.text);
    return number;
}

Number number_duration(double seconds)
{
    static const char *const units[] = { "s", "ms", "us", "ns" };
    size_t unit = 0;
    for (; seconds > 0 && seconds < 1 && unit + 1 < G_N_ELEMENTS(units); unit++)
        seconds *= 1000;
    Number number;
    snprintf(number.text, sizeof number.text, "%.*f %s", seconds > 0 ? decimals_for(seconds, 3) : 0,
             seconds, units[unit]);
    return number;
}

json_t *number_json(double value)
{
    if (!isfinite(value))
        return json_null();
    bool whole = value == floor(value) && fabs(value) < 0x1p63;
    return whole ? json_integer((json_int_t)value) : json_real(value);
}
