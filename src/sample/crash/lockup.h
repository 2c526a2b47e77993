/* The stack of a core that has locked up, and so has lost its pc. */
#pragma once

#include "sample/crash/backtrace.h"

/* Tries every pc in the functions that the other registers point to, and adds to the stack's one
 * frame those outer frames on which all the complete walks agree. */
void lockup_recover(Backtrace *backtrace, const BacktraceOptions *options);
