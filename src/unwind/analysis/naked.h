/* Finds naked functions that a compiler has instrumented.
 *
 * An ELF does not say which functions are naked, so they are known by the damage: a call to the
 * hook with nothing saved, or a body that reads what the counter's update left in a register. */
#pragma once

#include "unwind/analysis/origins.h"
#include "unwind/rule_table.h"

/* A new array of InstrumentedNaked. `rules` and `origins` are those of UNWIND_AUTO. */
GArray *naked_find_instrumented(const Image *image, const RuleTable *rules, const Origins *origins);
