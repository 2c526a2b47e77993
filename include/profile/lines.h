/* The lines of a text file, which may be gzipped, have a byte order mark, and end its lines with
 * LF, CRLF or CR. */
#pragma once

#include "base/error.h"

typedef struct Lines Lines;

typedef enum {
    LINE_WHOLE,
    LINE_UNENDED, /* the last one, with no line break */
    LINE_BINARY,  /* what came before a NUL byte; reading goes no further */
    LINE_CUT,     /* the start of one, perhaps empty, at which gzip data is cut off */
    LINE_NONE,    /* the end of the file */
    LINE_FAILED   /* see the error */
} LineKind;

/* "-" is stdin. */
Lines *lines_open(const char *path, GError **error);
void lines_free(Lines *lines);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lines, lines_free)

/* Borrows the next line, without its break. The caller may change it. */
LineKind lines_next(Lines *lines, char **line, GError **error);

/* The path, or "standard input". */
const char *lines_name(const Lines *lines);

/* Of the latest line, from 1. */
size_t lines_number(const Lines *lines);

/* Puts "FILE:LINE: " in front of `error`. */
void lines_locate_error(const Lines *lines, GError **error);
