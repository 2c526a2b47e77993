/* The options of the worst-case analysis, and its run. */
#pragma once

#include "cli/options.h"
#include "cli/outputs.h"
#include "unwind/bound/bound.h"

typedef struct WorstCase WorstCase;

WorstCase *worst_case_new(Options *options);
void worst_case_free(WorstCase *worst_case);

/* After parsing: whether --static was given. */
bool worst_case_is_all(const WorstCase *worst_case);

/* After parsing: one of the other options that was given, or NULL. */
const char *worst_case_option(const WorstCase *worst_case);

/* Reads the options and their recordings, which `outputs` must spare. The result is borrowed. */
const Bounds *worst_case_find(WorstCase *worst_case, const Image *image, const Outputs *outputs,
                              GError **error);
