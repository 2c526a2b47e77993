/* Folded stacks: `root;caller;leaf COUNT`, sorted. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

/* A new copy of `name` that flamegraph.pl reads as one frame. */
char *folded_name(const char *name);

/* Writes two counts a line. Both arrays are indexed by the stack ids of `stacks`, whose names
 * have been through folded_name(). */
void folded_write_pairs(const Profile *stacks, const double *before, const double *after,
                        FILE *stream);
