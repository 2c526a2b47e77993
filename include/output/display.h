/* Text as people see it: widths in columns, and colour. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

/* The width in a terminal of printable UTF-8 text. */
size_t columns_of(const char *text);

/* The length in bytes of the longest prefix of `text` that fits into `columns`. */
size_t columns_fit(const char *text, size_t columns);

typedef enum { TONE_PLAIN, TONE_HEADING, TONE_GOOD, TONE_WARNING, TONE_BAD } Tone;

/* Only on a terminal that can show it, and not if NO_COLOR is set. */
bool colour_wanted(FILE *stream);

void colour_append(GString *out, Tone tone, const char *text);
