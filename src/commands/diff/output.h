/* A comparison as a table, a differential flame graph, or folded stacks with two counts. */
#pragma once

#include <stdio.h>

#include "commands/diff/comparison.h"
#include "output/format.h"

enum { COMPARISON_FORMATS = TABLE_FORMATS | FORMAT_BIT(FORMAT_SVG) | FORMAT_BIT(FORMAT_FOLDED) };

/* A table for people lists only what changed by more than chance, unless `all` is set. */
void comparison_write(const Comparison *comparison, Format format, bool all, FILE *stream);
