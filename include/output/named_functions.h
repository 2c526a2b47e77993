/* From the name that a user typed to the functions that they mean. */
#pragma once

#include "output/labels.h"

/* A new array with one of the ProfileFrames of `profile` for each function: those that are called
 * `typed`, or else the one that has it as its label, or else all that answer to it. */
GPtrArray *named_functions(const Profile *profile, const Labels *labels, const char *typed);
