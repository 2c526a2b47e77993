/* Tells the call graph what a flow has found. */
#pragma once

#include "unwind/analysis/call_graph.h"
#include "unwind/analysis/flow.h"

/* Returns whether the flow calls or jumps away while its own return address is nowhere. */
bool flow_edges_record(const Flow *flow, CallGraph *graph, bool is_reset_handler);
