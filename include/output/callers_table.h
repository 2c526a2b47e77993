/* A function's callers and callees, as tables. */
#pragma once

#include "output/writers.h"

/* For one of TABLE_FORMATS. `typed` is as for named_functions(). */
void callers_table_write(const WriteRequest *request, const char *typed, FILE *stream);
