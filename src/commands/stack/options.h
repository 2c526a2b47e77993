/* The values of the options of `stack`, and the gate that --limit sets. */
#pragma once

#include "commands/stack/usage.h"

/* Leaves `pattern` alone if `text` is NULL. */
bool stack_parse_pattern(const char *text, uint32_t *pattern, GError **error);

/* Adds a StackUsage for each NAME=ADDRESS:BYTES in `texts`, which may be NULL. */
bool stack_parse_regions(char *const *texts, GPtrArray *regions, GError **error);

typedef struct {
    const char *text;   /* borrowed */
    size_t name_length; /* of the start of `text`; 0 if it is for every stack */
    bool is_percent;
    double most;
} StackLimit;

/* Adds a StackLimit for each of `texts`, which may be NULL. */
bool stack_parse_limits(char *const *texts, GArray *limits, GError **error);

/* Fails if a limit names none of `marks`. */
bool stack_limits_match(const GArray *limits, const GPtrArray *usages, GError **error);

/* Fails with FAILURE_GATE if a stack is over a limit, and else if one cannot be judged. A limit
 * on every stack cannot be if `marks` lacks some. */
bool stack_limits_hold(const GArray *limits, const GPtrArray *usages, bool lacks_some,
                       GError **error);
