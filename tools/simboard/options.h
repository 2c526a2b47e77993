/* simboard's command line. */
#pragma once

#include "chip/chip.h"

/* Lists are NULL-terminated, and never NULL. */
typedef struct {
    char **elfs, **probes, **faults, **rams, **watches, **pokes, **command;
    char *report, *pid_file;
    ChipOptions chip;
    int seed, boot, gap, max_khz, bus_clocks;
    gboolean halted, disconnected, denied, stale_replies;
} Options;

/* Gives up on wrong usage. */
Options options_parse(char **arguments);

/* Reads two numbers with a colon between them, or gives up. */
void options_parse_pair(const char *text, uint32_t *first, uint32_t *second);
