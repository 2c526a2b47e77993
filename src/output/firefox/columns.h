/* A table as Firefox Profiler keeps it: an object with an array for each column, and a length. */
#pragma once

#include <jansson.h>

#include "output/gzip.h"

typedef struct Columns Columns;

/* `keys` names the columns, with spaces in between. `more` is JSON for further members, or "". */
Columns *columns_new(const char *keys, const char *more);
void columns_free(Columns *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Columns, columns_free)

/* Adds a row, and returns its index. It is JSON for each column, with tabs in between. */
unsigned columns_add(Columns *table, const char *format, ...) G_GNUC_PRINTF(2, 3);

unsigned columns_length(const Columns *table);

/* Each writes `prefix` first. The second takes over `value`, and writes an object's members without
 * its braces. */
void columns_write(const Columns *table, const char *prefix, Gzip *out);
void members_write(json_t *value, const char *prefix, Gzip *out);

void text_write(const char *text, Gzip *out);

/* Nanoseconds in the format's unit. */
typedef struct {
    char text[32];
} Milliseconds;

Milliseconds milliseconds_of(int64_t nanoseconds);
