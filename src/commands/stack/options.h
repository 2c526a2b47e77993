/* The values of the options of `stack`. */
#pragma once

#include "commands/stack/gate.h"

/* Leaves `pattern` alone if `text` is NULL. */
bool stack_parse_pattern(const char *text, uint32_t *pattern, GError **error);

/* Adds a StackUsage for each NAME=ADDRESS:BYTES in `texts`, which may be NULL. */
bool stack_parse_regions(char *const *texts, GPtrArray *regions, GError **error);

/* Adds a StackLimit for each of `texts`, which may be NULL. */
bool stack_parse_limits(char *const *texts, GArray *limits, GError **error);
