/* Follows a handler to its return. The address that it interrupted is no use for that: another
 * handler may be chained to this one, or a task switch may go elsewhere. */
#pragma once

#include "session/entry_breakpoint.h"

/* So many breakpoints even a Cortex-M0 has. */
enum { MAX_STOPS = 4 };

typedef struct {
    const Image *image;
    const Entries *entries;
    unsigned exception;
    uint32_t sp; /* at the entry */
} RunningHandler;

/* For a core that is halted in the handler. It may step, and keeps `registers` up to date. Unless
 * the handler `has_returned` then, it cannot return without coming to one of the `stops`. */
bool handler_follow(const RunningHandler *handler, EntryBreakpoint *breakpoint,
                    Registers *registers, Entries *stops, bool *has_returned, GError **error);
