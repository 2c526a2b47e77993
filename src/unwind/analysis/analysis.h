/* Rules from the instructions themselves. */
#pragma once

#include "unwind/analysis/kernel_code.h"
#include "unwind/analysis/origins.h"
#include "unwind/rule_table.h"

/* Gives a rule to each instruction and call that can be reached from a function's entry, and adds
 * what it learns to `calls` and `origins`. */
void analysis_add_rules(RuleTable *table, CallGraph *calls, Origins *origins, KernelCode *kernel,
                        const Image *image);
