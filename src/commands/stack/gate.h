/* Judges the measured stacks against the limits of --limit. */
#pragma once

#include "commands/stack/usage.h"

typedef struct {
    const char *text;   /* borrowed */
    size_t name_length; /* of the start of `text`; 0 if it is for every stack */
    bool is_percent;
    double max;
} StackLimit;

static inline bool stack_limit_names(const StackLimit *limit, const char *name)
{
    return strlen(name) == limit->name_length && g_str_has_prefix(limit->text, name);
}

/* Fails if a limit names none of `usages`. */
bool stack_limits_match(const GArray *limits, const GPtrArray *usages, GError **error);

/* Fails with FAILURE_GATE if a stack is over a limit, and else if one cannot be judged. A limit
 * on every stack cannot be if `usages` lacks some. */
bool stack_limits_hold(const GArray *limits, const GPtrArray *usages, bool is_incomplete,
                       GError **error);
