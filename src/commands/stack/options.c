#include "commands/stack/options.h"

#include <inttypes.h>

#include "commands/stack/fill.h"

enum { SMALLEST_REGION = 2 * FILL_SPARED_BYTES };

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

static const char *fault_of_region(uint32_t low, uint32_t size, const char *name,
                                   const GPtrArray *regions)
{
    if (low % 4 || size % 4)
        return "its address and size must be multiples of 4";
    if (size < SMALLEST_REGION || size > STACK_USAGE_MAX_BYTES)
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
    const char *fault = "it is not of the form NAME=ADDRESS:BYTES";
    if (*name && g_strv_length(numbers) == 2 && parse_number(numbers[0], &low) &&
        parse_number(numbers[1], &size))
        fault = fault_of_region(low, size, name, regions);
    if (fault)
        return fail(error, FAILURE_INPUT,
                    "--region cannot be '%s': %s\n"
                    "hint: give the lowest address and the size, as in main=0x2001f000:4096",
                    text, fault);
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
        limit->most = g_ascii_strtod(value, &end);
        return g_str_equal(end, "%") && limit->most > 0 && limit->most <= 100;
    }
    uint32_t bytes = 0;
    bool parsed = equals && parse_number(value, &bytes);
    limit->most = bytes;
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

static bool applies(const StackLimit *limit, const StackUsage *usage)
{
    return !limit->name_length || (strlen(usage->name) == limit->name_length &&
                                   strncmp(usage->name, limit->text, limit->name_length) == 0);
}

bool stack_limits_match(const GArray *limits, const GPtrArray *usages, GError **error)
{
    for (guint i = 0; i < limits->len; i++) {
        const StackLimit *limit = &g_array_index(limits, StackLimit, i);
        g_autoptr(GString) names = g_string_new(NULL);
        bool matches = false;
        for (guint j = 0; j < usages->len; j++) {
            const StackUsage *usage = usages->pdata[j];
            matches |= applies(limit, usage);
            g_string_append_printf(names, "%s%s", j ? ", " : "", usage->name);
        }
        if (!matches)
            return fail(error, FAILURE_INPUT, "--limit %s names no stack\nhint: there are %s",
                        limit->text, names->str);
    }
    return true;
}

/* Appends a line to one of the two texts, unless `mark` is known to be within `limit`. */
static void judge(const StackLimit *limit, const StackUsage *usage, GString *over,
                  GString *undecided)
{
    int64_t deepest = MAX(stack_usage_used(usage), stack_usage_sampled(usage));
    bool has_bound = !limit->is_percent || stack_usage_size(usage) >= 0;
    double most =
        limit->is_percent ? limit->most * (double)stack_usage_size(usage) / 100 : limit->most;
    bool seems_over = usage->is_full || (has_bound && (double)deepest > most);
    int64_t possible = stack_usage_possible(usage);
    bool may_be_over =
        possible >= 0 && ((double)possible > most || possible == stack_usage_size(usage));
    if (!seems_over && !may_be_over && stack_usage_used(usage) >= 0)
        return;
    bool is_over = seems_over && !usage->fill.is_leftover;
    GString *text = is_over ? over : undecided;
    g_string_append_printf(text, "\n  %s", usage->name);
    if (usage->is_full)
        g_string_append(text, " is full or overflowed");
    else if (seems_over)
        g_string_append_printf(
            text, " %s %" PRId64 " bytes",
            deepest > stack_usage_used(usage) ? "was sampled at a depth of" : "used", deepest);
    if (seems_over && !is_over)
        g_string_append(text, ", by an earlier run's paint");
    g_string_append_printf(text, " (--limit %s)", limit->text);
}

static void note_missing(const StackLimit *limit, const GPtrArray *usages, GString *undecided)
{
    for (guint i = 0; i < usages->len && limit->name_length; i++)
        if (applies(limit, usages->pdata[i]))
            return;
    g_string_append_printf(undecided, "\n  stacks that are not listed (--limit %s)", limit->text);
}

bool stack_limits_hold(const GArray *limits, const GPtrArray *usages, bool lacks_some,
                       GError **error)
{
    g_autoptr(GString) over = g_string_new(NULL);
    g_autoptr(GString) undecided = g_string_new(NULL);
    for (guint i = 0; i < usages->len; i++)
        for (guint j = 0; j < limits->len; j++)
            if (applies(&g_array_index(limits, StackLimit, j), usages->pdata[i]))
                judge(&g_array_index(limits, StackLimit, j), usages->pdata[i], over, undecided);
    if (over->len)
        return fail(error, FAILURE_GATE, "over the limit:%s", over->str);
    for (guint i = 0; i < limits->len && lacks_some; i++)
        note_missing(&g_array_index(limits, StackLimit, i), usages, undecided);
    return (lacks_some || stack_limits_match(limits, usages, error)) &&
           (!undecided->len || fail(error, FAILURE_NO_DATA,
                                    "these stacks could not be measured, and so not checked:%s\n"
                                    "hint: the notes under the table say why",
                                    undecided->str));
}
