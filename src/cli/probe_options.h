/* The options for a chip behind a probe, on USB or through OpenOCD, and the cores on that chip. */
#pragma once

#include "cli/options.h"
#include "probe/bus.h"
#include "probe/openocd/openocd.h"
#include "session/cores.h"

enum { ALL_CORES = -1 };

typedef struct {
    char *selector;
    char *openocd;
    char *speed;
    OpenocdOptions parsed;
} ProbeOptions;

/* One set of them can exist at a time. */
void probe_options_add(ProbeOptions *probe, Options *options);
void probe_options_clear(void);

/* Whether --openocd-config or --openocd-command was given. */
bool probe_options_start_openocd(void);

bool probe_options_check(ProbeOptions *probe, GError **error);

Link *probe_options_open(const ProbeOptions *probe, GError **error);

/* Adds core `wanted`, or ALL_CORES, to `cores`. */
bool probe_open_cores(Link *link, int wanted, Cores *cores, GError **error);
