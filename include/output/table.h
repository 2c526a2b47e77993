/* Rows and columns that can be written as aligned text, Markdown or JSON. Whatever text goes in
 * stays text in all three. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

#include "output/display.h"
#include "output/format.h"
#include "output/labels.h"

typedef enum { ALIGN_LEFT, ALIGN_RIGHT } Alignment;

typedef struct {
    const char *key;     /* in JSON; NULL leaves the column out of it */
    const char *heading; /* in text and Markdown; NULL leaves the column out of them */
    Alignment alignment;
} TableColumn;

typedef struct Table Table;

/* Its JSON is {"KEY": [{a key for each column}, ...]}. The strings must outlive it. */
Table *table_new(const char *key, const TableColumn *columns, size_t column_count);
void table_free(Table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

/* Each of these fills the next cell: left to right, then on to a new row. */
void table_text(Table *table, const char *text); /* NULL is "-", and null in JSON */
void table_name(Table *table, const Labels *labels, const char *name); /* whole in JSON */
void table_place(Table *table, const char *file,
                 uint32_t line); /* two cells; FILE:LINE for people */
void table_integer(Table *table, int64_t value);
void table_percent(Table *table, double percent);
/* A cell that is `value` in JSON (the table takes the reference) and the rest for people. */
void table_cell(Table *table, json_t *value, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Colours the row of the latest cell, where the table goes to a terminal. */
void table_tone(Table *table, Tone tone);

/* A line above or below the rows. JSON has the latter as "notes". */
void table_caption(Table *table, const char *format, ...) G_GNUC_PRINTF(2, 3);
void table_note(Table *table, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* If `count` is not 0, a note that so many rows are missing, with `percent` of the weight. */
void table_note_left_out(Table *table, size_t count, double percent);

/* One more key of the JSON object. The table takes the reference. */
void table_set(Table *table, const char *key, json_t *value);

/* Puts `next`, which `table` then owns, below it; in JSON, beside it in the same object. */
void table_append(Table *table, Table *next);

/* A new array with an object for each row. */
json_t *table_rows_to_json(const Table *table);

/* `format` is one of TABLE_FORMATS. A table with no rows has no headings either. */
void table_write(const Table *table, Format format, FILE *stream);

/* A new string with what table_write() would send to `stream` for FORMAT_TABLE. */
char *table_to_terminal(const Table *table, FILE *stream);

/* Writes any JSON document in the style of a table's. */
void json_write_document(const json_t *document, FILE *stream);
