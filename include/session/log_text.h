/* Makes lines of text of a log's bytes, which may turn out to be no text at all. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Zero it first. */
typedef struct {
    GString *line; /* the unfinished one */
    enum { LOG_PLAIN, LOG_ESCAPE, LOG_SEQUENCE, LOG_TERMINAL } state;
    uint64_t bytes;
    uint64_t binary_bytes;
} LogText;

/* Appends the lines that `bytes` finish to `lines`, without colour codes and RTT's switches of
 * terminal. They are not yet printable. False, with nothing added, if the log looks binary. */
bool log_text_add(LogText *text, const uint8_t *bytes, size_t size, GString *lines);

/* Appends the unfinished line, if any, and frees what `text` holds. */
void log_text_finish(LogText *text, GString *lines);
