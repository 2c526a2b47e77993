/* Compresses what is written to a stream. */
#pragma once

#include <glib.h>
#include <stdio.h>

typedef struct Gzip Gzip;

Gzip *gzip_open(FILE *stream);
void gzip_write(Gzip *gzip, const char *bytes, size_t length);

/* Writes the end. The stream stays open. */
void gzip_close(Gzip *gzip);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Gzip, gzip_close)
