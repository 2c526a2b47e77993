/* Nameless temporary files, for what is too long to keep in memory. */
#pragma once

#include <stdio.h>

#include "base/error.h"

/* In TMPDIR. Close it with fclose(). */
FILE *temp_file_open(GError **error);

/* Fails, naming the errno `number` as the reason why a temporary file could not be used. */
bool temp_file_fail(int number, GError **error);

/* Writes all that `temp` holds to `stream`. */
void temp_file_copy(FILE *temp, FILE *stream);
