/* The descriptors that the program inherits. */
#pragma once

/* Keeps a closed stdin, stdout or stderr from being reused for a file, which would then get what is
 * meant for the stream. Using such a stream still fails. Call it before anything is opened. */
void descriptors_reserve_standard(void);

/* N for /dev/fd/N by any name of that directory, 1 for "-", and otherwise -1. */
int descriptors_named_by(const char *path);
