/* Reads recordings and folded files, which it tells apart by their content. */
#pragma once

#include "elf/image.h"
#include "profile/lines.h"
#include "profile/profile.h"

/* Begin with { .profile = ..., .warn = ... }. Each file is merged into what was read before. */
typedef struct {
    Profile *profile;
    void (*warn)(const char *format, ...) G_GNUC_PRINTF(1, 2);
    const Image *image; /* if not NULL, the addresses are symbolized again with it */
    unsigned runs;      /* read so far */
} Reader;

/* "-" is stdin. After a failure the profile may hold part of the file. */
bool reader_read(Reader *reader, const char *path, GError **error);

/* The rest is for the readers of the two formats. */

enum { MAX_STACK_DEPTH = 100000 };

/* Each is given the first line. */
bool folded_read(Reader *reader, Lines *lines, LineKind kind, char *line, GError **error);
bool recording_read(Reader *reader, Lines *lines, char *line, GError **error);

/* Fails if the reader has an image, since `what` has no addresses for it to name. */
bool reader_accept_names(const Reader *reader, const char *what, GError **error);

/* These surround the samples of a run. The first fails if they cannot join the earlier ones. */
bool reader_begin_run(Reader *reader, const Run *run, GError **error);
void reader_end_run(Reader *reader, const Run *run);

/* Parses all of `text` as a decimal number from 0 to 10^15. */
bool reader_parse_weight(const char *text, double *weight);

/* Interns the stack of the FrameIds in `frames`, unless it is too deep. */
bool reader_intern_stack(Reader *reader, const GArray *frames, StackId *id, GError **error);
