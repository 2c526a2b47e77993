#include "commands/stack/gate.h"

#include <inttypes.h>

static bool applies(const StackLimit *limit, const StackUsage *usage)
{
    return !limit->name_length || stack_limit_names(limit, usage->name);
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

/* Appends a line to one of the two texts, unless `usage` is known to be within `limit`. */
static void judge(const StackLimit *limit, const StackUsage *usage, GString *over,
                  GString *undecided)
{
    int64_t deepest = MAX(stack_usage_used(usage), stack_usage_sampled(usage));
    bool has_bound = !limit->is_percent || stack_usage_size(usage) >= 0;
    double max =
        limit->is_percent ? limit->max * (double)stack_usage_size(usage) / 100 : limit->max;
    bool seems_over = usage->is_full || (has_bound && (double)deepest > max);
    int64_t possible = stack_usage_possible(usage);
    bool may_be_over =
        possible >= 0 && ((double)possible > max || possible == stack_usage_size(usage));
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
    else if (may_be_over)
        g_string_append_printf(text, " may have used %" PRId64 " bytes", possible);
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

bool stack_limits_hold(const GArray *limits, const GPtrArray *usages, bool is_incomplete,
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
    for (guint i = 0; i < limits->len && is_incomplete; i++)
        note_missing(&g_array_index(limits, StackLimit, i), usages, undecided);
    return (is_incomplete || stack_limits_match(limits, usages, error)) &&
           (!undecided->len || fail(error, FAILURE_NO_DATA,
                                    "these stacks could not be measured, and so not checked:%s\n"
                                    "hint: the notes under the table say why",
                                    undecided->str));
}
