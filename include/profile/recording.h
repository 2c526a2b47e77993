/* Writes a recording as samples arrive. docs/formats.md describes the format. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

/* The first line is this and the version. */
#define RECORDING_MAGIC "#fpprof recording v"
enum { RECORDING_VERSION = 4 };

/* By FrameRole. */
static const char *const ROLE_NAMES[] = { "function", "truncated", "interrupt", "sleep",
                                          "unknown",  "task",      "core",      "ready",
                                          "waiting",  NULL };

/* By PassKind. */
static const char *const PASS_KIND_NAMES[] = { "exact", "timed", "sampled", "cut", NULL };

typedef struct Recorder Recorder;

/* Listens to `profile`. Asks `begin` for the stream only once there is something to write. */
Recorder *recorder_new(Profile *profile, FILE *(*begin)(void *data), void *data);
void recorder_free(Recorder *recorder);

/* Writes the summary. Returns 0, or the errno of the write at which the recording ends. */
int recorder_finish(Recorder *recorder);
