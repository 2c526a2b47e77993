#include "commands/stack/options.h"

#include "commands/stack/fill.h"

enum { MIN_REGION_BYTES = 2 * FILL_CANARY_BYTES };

/* Decimal or 0x hexadecimal, and optionally times 1024 by a K. */
static bool parse_number(const char *text, uint32_t *value)
{
    size_t length = strlen(text);
    bool is_hex = g_ascii_strncasecmp(text, "0x", 2) == 0;
    unsigned factor = length > 0 && g_ascii_toupper(text[length - 1]) == 'K' ? 1024 : 1;
    g_autofree char *digits = g_strndup(text, length - (factor > 1));
    guint64 number;
    if (!g_ascii_string_to_unsigned(digits + 2 * is_hex, is_hex ? 16 : 10, 0, UINT32_MAX / factor,
                                    &number, NULL))
        return false;
    *value = (uint32_t)number * factor;
    return true;
}

bool stack_parse_pattern(const char *text, uint32_t *pattern, GError **error)
{
    return !text || parse_number(text, pattern) ||
           fail(error, FAILURE_INPUT,
                "--pattern cannot be '%s'\nhint: give a 32-bit word, such as 0xDEADBEEF", text);
}

static const char *region_problem(uint32_t low, uint32_t size, const char *name,
                                  const GPtrArray *regions)
{
    if (low % 4 || size % 4)
        return "its address and size must be multiples of 4";
    if (size < MIN_REGION_BYTES || size > STACK_USAGE_MAX_BYTES)
        return "a stack has from 64 bytes to 16 MiB";
    if (low == 0 || size > UINT32_MAX - low)
        return "it touches an end of the address space";
    for (guint i = 0; i < regions->len; i++) {
        const StackUsage *other = regions->pdata[i];
        if (g_str_equal(other->name, name))
            return "another region has that name";
        if (low < other->high && other->low < low + size)
            return "it overlaps another region";
    }
    return NULL;
}

static bool parse_region(const char *text, GPtrArray *regions, GError **error)
{
    const char *equals = strrchr(text, '=');
    g_autofree char *name = g_strndup(text, equals ? equals - text : 0);
    g_auto(GStrv) numbers = g_strsplit(equals ? equals + 1 : "", ":", 0);
    uint32_t low, size;
    const char *problem = "it is not of the form NAME=ADDRESS:BYTES";
    if (*name && g_strv_length(numbers) == 2 && parse_number(numbers[0], &low) &&
        parse_number(numbers[1], &size))
        problem = region_problem(low, size, name, regions);
    if (problem)
        return fail(error, FAILURE_INPUT,
                    "--region cannot be '%s': %s\n"
                    "hint: give the lowest address and the size, as in main=0x2001f000:4096",
                    text, problem);
    g_ptr_array_add(regions, stack_usage_new(name, STACK_REGION, low, low + size));
    return true;
}

bool stack_parse_regions(char *const *texts, GPtrArray *regions, GError **error)
{
    for (; texts && *texts; texts++)
        if (!parse_region(*texts, regions, error))
            return false;
    return true;
}

static bool parse_limit(const char *text, StackLimit *limit)
{
    const char *equals = strrchr(text, '=');
    const char *value = equals ? equals + 1 : text;
    *limit = (StackLimit){ text, equals ? equals - text : 0, g_str_has_suffix(value, "%"), 0 };
    if (equals == text)
        return false;
    if (limit->is_percent) {
        char *end;
        limit->max = g_ascii_strtod(value, &end);
        return g_str_equal(end, "%") && limit->max > 0 && limit->max <= 100;
    }
    uint32_t bytes = 0;
    bool parsed = equals && parse_number(value, &bytes);
    limit->max = bytes;
    return parsed;
}

bool stack_parse_limits(char *const *texts, GArray *limits, GError **error)
{
    for (; texts && *texts; texts++) {
        StackLimit limit;
        if (!parse_limit(*texts, &limit))
            return fail(error, FAILURE_INPUT,
                        "--limit cannot be '%s'\nhint: write it as 80%%, main=2048 or main=80%%",
                        *texts);
        g_array_append_val(limits, limit);
    }
    return true;
}
