/* A server that we start, such as OpenOCD. The terminal's Ctrl-C does not reach it, so that we can
 * still use it to restore the target, and it does not outlive us. */
#pragma once

#include "base/error.h"

typedef struct Child Child;

/* The number under which a child finds the first descriptor that it was given. */
enum { CHILD_FIRST_DESCRIPTOR = 3 };

/* Starts the NULL-terminated `argv`, searching PATH, and closes our copies of the `count`
 * `descriptors`. Call it from the main thread. Fails with FAILURE_TARGET and no hint. */
Child *child_start(const char *const *argv, const int *descriptors, size_t count, GError **error);

/* Stops the program if it still runs: with SIGTERM, and with SIGKILL if that does not end it. */
void child_free(Child *child);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Child, child_free)

/* Whether the program has ended, or does so within `seconds`. */
bool child_wait(Child *child, double seconds);

/* Once it has ended: its exit status, or as in a shell 128 plus the signal that killed it. */
int child_exit_status(const Child *child);

/* A new string with the last lines of its stdout and stderr, without the final line feed. It is
 * for a program that has failed: what it writes later is no longer read. */
char *child_output(Child *child);
