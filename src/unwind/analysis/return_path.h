/* Finds the rule for code whose function has no known entry, by following it on to a return: what
 * that takes from the stack must be there now. */
#pragma once

#include "unwind/analysis/frame_state.h"

/* False if the code at `address` is not at hand. */
typedef bool InstructionFetcher(void *data, uint32_t address, ThumbInstruction *instruction);

/* A RULE_STEP; or RULE_ROOT if the code certainly never returns; or else a gap. `after_call` says
 * that a call returns to `address`. */
Rule return_path_rule(const Image *image, uint32_t address, bool after_call,
                      InstructionFetcher *fetch, void *data);
