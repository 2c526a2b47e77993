/* The source files that debug information names. */
#pragma once

#include <stdint.h>

#include "base/error.h"

typedef struct {
    const char *folder; /* where the sources were moved to, or NULL */
    const char *elf;    /* a file that is newer than this may have other lines; or NULL */
    void (*warn)(const char *format, ...) G_GNUC_PRINTF(1, 2);
    bool reads_all; /* of a file, and not only up to the last line that is needed */
} SourceSearch;

/* A new copy of `text`, with spaces for its tabs. */
char *expand_tabs(const char *text);

/* A new array of the file's lines up to number `last`, not yet printable. After a warning it may
 * have fewer, or none. */
GPtrArray *source_text_read(const SourceSearch *search, const char *file, uint32_t last);
