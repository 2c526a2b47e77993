/* The stack of a core that has locked up, and so has lost its pc. */
#pragma once

#include "sample/crash/backtrace.h"

/* Tries every pc in the functions that the other registers point to. The backtrace keeps one
 * frame, and gets as its outer frames those on which all the complete walks agree. */
void lockup_recover(Backtrace *backtrace, const BacktraceOptions *options);
