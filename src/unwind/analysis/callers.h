/* Finds a frame's caller when its return address is lost, by trying each call to its function. */
#pragma once

#include "unwind/walk.h"

/* `rule` knows the CFA. Ends the walk unless the stack above fits exactly one of the calls. */
bool callers_step(Walk *walk, const Rule *rule);

/* Whether callers_step() can be expected to succeed in `function`, whichever call led there. */
bool callers_can_be_told(const Unwinder *unwinder, const CallNode *function);
