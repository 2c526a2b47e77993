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
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AtomicFile, atomic_file_free)

/* Whether writing to `path` would overwrite this file. */
bool atomic_file_is(const AtomicFile *file, const char *path);

/* Whether a commit would destroy some content. */
bool atomic_file_has_content(const AtomicFile *file);

/* Lends a stream. Until the commit, signals are blocked, lest they leave the temporary file. */
int atomic_file_begin(AtomicFile *file, FILE **stream);

/* The same for content that is of use when cut off, and must outlive SIGKILL. It is written in
 * place if there is nothing to lose, and otherwise to NAME.partial-XXXXXX. */
int atomic_file_begin_log(AtomicFile *file, FILE **stream);

/* Puts the new content in place, with the old file's permissions. */
int atomic_file_commit(AtomicFile *file);

/* Instead of a commit. Lends the path of a log's temporary file, if it is worth keeping and stays.
 */
const char *atomic_file_abandon(AtomicFile *file);
