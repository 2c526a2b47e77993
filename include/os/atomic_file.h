/* A file that is replaced whole or not at all: it is written beside its place, and then renamed.
 * Symbolic links are followed. Devices, pipes and /dev/fd/N are written as they are.
 * Failures are errno values, and 0 is success. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

typedef struct AtomicFile AtomicFile;

/* Checks that `path` can be written, and changes nothing. "-" is stdout. */
int atomic_file_open(const char *path, AtomicFile **file);

/* Removes a draft that was neither committed nor kept. */
void atomic_file_free(AtomicFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AtomicFile, atomic_file_free)

/* Whether writing to `path` would spoil this file. */
bool atomic_file_is(const AtomicFile *file, const char *path);

/* Whether a commit would destroy some content. */
bool atomic_file_has_content(const AtomicFile *file);

/* Lends a stream for the draft. Until the commit, signals that would leave it behind must wait. */
int atomic_file_begin(AtomicFile *file, FILE **stream);

/* The same for content that is of use when cut off, and must outlive SIGKILL. It is written in
 * place if there is nothing to lose, and otherwise to a draft called NAME.partial-XXXXXX. */
int atomic_file_begin_log(AtomicFile *file, FILE **stream);

/* Puts the draft in place, with the old file's permissions. */
int atomic_file_commit(AtomicFile *file);

/* Instead of a commit. Lends the path of a log's draft, if it is worth keeping and stays. */
const char *atomic_file_abandon(AtomicFile *file);
