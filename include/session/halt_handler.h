/* Polls a core while it runs, and deals with it when it stops by itself: at a semihosting
 * call, at a breakpoint of the firmware's own, or locked up. */
#pragma once

#include "elf/image.h"
#include "target/target.h"

typedef struct {
    TargetConsole console;
    bool resume; /* go on past a breakpoint, where the run would otherwise end */
    void (*warn)(const char *format, ...) G_GNUC_PRINTF(1, 2);
} HaltHandlerOptions;

typedef struct HaltHandler HaltHandler;

/* `image` may be NULL. */
HaltHandler *halt_handler_new(Target *target, const Image *image, HaltHandlerOptions options);
void halt_handler_free(HaltHandler *handler);

/* Sets `served` if it has caused the halt, and has resumed the core. Of `registers`, it may use
 * sp, pc and xPSR. */
typedef bool (*HaltClaim)(void *data, const Registers *registers, bool *served, GError **error);

/* Offers each halt to `claim` first; with NULL, no longer. */
void halt_handler_claim_halts(HaltHandler *handler, HaltClaim claim, void *data);

/* Looks at the core and, if it has stopped, gets it going again or fails and says why. */
bool halt_handler_check(HaltHandler *handler, GError **error);

/* The same for a core that was just `found` in some state; looks again only if that is a stop. */
bool halt_handler_serve(HaltHandler *handler, CoreState found, GError **error);

/* The seconds for which the core can be left alone: few, if the firmware has just made a call. */
double halt_handler_poll_interval(const HaltHandler *handler);

/* Whether it has failed for a breakpoint or a lockup, and not for the link. */
bool halt_handler_has_failed(const HaltHandler *handler);

uint64_t halt_handler_calls_served(const HaltHandler *handler);
