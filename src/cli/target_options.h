/* The options that choose a target and its core. */
#pragma once

#include "cli/options.h"
#include "session/session.h"

typedef struct {
    char *probe;
    char *speed;
    char *openocd;
    GPtrArray *openocd_arguments; /* its -f and -c, in their order; the owner unrefs it */
    char *gdb;
    char *qemu;
    char **qemu_arguments;
    char *seed;
    char *core;
    const char *chosen; /* once resolved: the option that chose the target, or NULL */
} TargetOptions;

void target_options_add(TargetOptions *target, Options *options);

/* After parsing: checks the options, and fills in `config`, which borrows from `target`. */
bool target_options_resolve(TargetOptions *target, SessionConfig *config, GError **error);
