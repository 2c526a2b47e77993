/* A file that is replaced whole or not at all: a temporary file beside it is renamed over it.
 * Symbolic links are followed. Devices, pipes and /dev/fd/N are written as they are.
 * Failures are errno values, and 0 is success.
 * g_file_replace() would write new files and the targets of links in place, and has no FILE. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

typedef struct AtomicFile AtomicFile;

/* Checks that `path` can be written, and changes nothing. "-" is stdout. */
int atomic_file_open(const char *path, AtomicFile **file);

/* Removes a temporary file that was neither committed nor kept. */
void atomic_file_free(AtomicFile *file);

/* Whether writing to `path` would overwrite this file. */
bool atomic_file_same_as(const AtomicFile *file, const char *path);

/* Whether a commit would destroy some content. */
bool atomic_file_has_content(const AtomicFile *file);

/* `stream` is borrowed. Signals are blocked until the commit, so no temporary file is left. */
int atomic_file_begin(AtomicFile *file, FILE **stream);

/* The same for content that is useful even if truncated, and must survive SIGKILL. It is written in
 * place if there is nothing to lose, and otherwise to NAME.partial-XXXXXX. */
int atomic_file_begin_log(AtomicFile *file, FILE **stream);

/* Puts the new content in place, with the old file's permissions. */
int atomic_file_commit(AtomicFile *file);

/* Instead of a commit. Keeps a log's temporary file unless it is empty, and returns its path
 * (borrowed) or NULL.
 */
const char *atomic_file_abandon(AtomicFile *file);
