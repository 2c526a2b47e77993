/* A file that is claimed before a run and written after it, so that a bad path costs no samples
 * and a run that fails destroys nothing. */
#pragma once

#include <stdio.h>

#include "base/error.h"

typedef struct OutputFile OutputFile;

/* Makes sure that `path` can be written, and leaves its content alone. "-" is stdout. */
OutputFile *output_file_claim(const char *path, GError **error);

/* A file that was never finished stays as it was. */
void output_file_free(OutputFile *file);

/* Whether `path`, or stdout for "-", is this same file and would be overwritten by writing to it.
 */
bool output_file_is(const OutputFile *file, const char *path);

/* If the file has content, discards whatever is written to it, and borrows its path. Else NULL. */
const char *output_file_keep(OutputFile *file);

/* Borrows a stream for the new content. Write errors are left to output_file_finish(). */
FILE *output_file_begin(OutputFile *file);

/* The same for a file that is written during the run; see atomic_file_begin_log(). */
FILE *output_file_begin_log(OutputFile *file);

/* Replaces the file; or fails, with FAILURE_INPUT, and leaves it as it was. It adds to
 * an `error` that is set already. */
bool output_file_finish(OutputFile *file, GError **error);

/* For a writer that checks its own writes: makes `number`, an errno or 0, the cause to report. */
void output_file_set_error(OutputFile *file, int number);
