/* Which functions a profile can be expected to show, as against the C library's way in and out. */
#pragma once

#include "unwind/analysis/origins.h"

/* A new array, parallel to the graph's nodes. False for code that only the start-up code or exit()
 * leads to, unless it is on the stack while main() runs. All true if there is no main(). */
bool *main_program_find(const Image *image, const CallGraph *graph, const Origins *origins);
