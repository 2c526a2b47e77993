/* The result of `stack --static`, and its gate. */
#pragma once

#include "output/table.h"
#include "unwind/bound/bound.h"

Table *bound_table_new(const Bounds *bounds, const Image *image);

/* `limits` holds StackLimits. Fails with FAILURE_GATE if a bound is over one, and else if a
 * limited stack has none. */
bool bound_limits_hold(const GArray *limits, const Bounds *bounds, GError **error);
