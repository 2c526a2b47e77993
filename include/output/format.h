/* The output formats. A new one is a writer in a file of its own and a row in format.c. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* An index into FORMATS. A row needs a name here only if other code asks for it. */
typedef enum {
    FORMAT_FOLDED,
    FORMAT_TABLE,
    FORMAT_SVG,
    FORMAT_SPEEDSCOPE,
    FORMAT_PPROF,
    FORMAT_CHROME,
    FORMAT_JSON,
    FORMAT_MARKDOWN,
    FORMAT_FIREFOX,
    MAX_FORMATS = 30
} Format;

typedef unsigned FormatSet;
#define FORMAT_BIT(format) (1u << (format))

enum {
    TABLE_FORMATS =
        FORMAT_BIT(FORMAT_TABLE) | FORMAT_BIT(FORMAT_JSON) | FORMAT_BIT(FORMAT_MARKDOWN),
    PROFILE_FORMATS = FORMAT_BIT(MAX_FORMATS) - 1 - FORMAT_BIT(FORMAT_CHROME)
};

typedef struct WriteRequest WriteRequest; /* see writers.h */

typedef struct {
    const char *name; /* for --format */
    const char *ending;
    void (*write)(const WriteRequest *request, FILE *stream); /* for PROFILE_FORMATS */
    bool is_binary;
    bool needs_timeline;
} FormatInfo;

/* Ends with a row that has no name. */
extern const FormatInfo FORMATS[];

/* Finds the format with the longest ending that `path` has, in any case. */
bool format_of_path(const char *path, Format *format);
