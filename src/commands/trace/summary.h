/* What a trace says of itself: how much it covers, by which clock, and what to beware of. */
#pragma once

#include "commands/trace/tracer.h"
#include "output/table.h"

/* As notes under the table, and as the key "trace" of its JSON. */
void trace_summary_add(const TraceResult *result, Table *table);

/* The same on stderr, with warnings. */
void trace_summary_print(const TraceResult *result, const Profile *profile);
