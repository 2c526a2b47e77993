/* Looks after a core while it runs, and deals with it when it stops by itself: at a semihosting
 * call, at a breakpoint of the firmware's own, or locked up. */
#pragma once

#include "elf/image.h"
#include "target/target.h"

typedef struct {
    TargetConsole console;
    bool resume; /* go on past a breakpoint, where the run would otherwise end */
    void (*warn)(const char *format, ...) G_GNUC_PRINTF(1, 2);
} AttendantOptions;

typedef struct Attendant Attendant;

/* `image` may be NULL. */
Attendant *attendant_new(Target *target, const Image *image, AttendantOptions options);
void attendant_free(Attendant *attendant);

/* Sets `served` if it has caused the halt, and has resumed the core. Of `registers`, it may use
 * sp, pc and xPSR. */
typedef bool (*HaltClaim)(void *data, const Registers *registers, bool *served, GError **error);

/* Offers each halt to `claim` first; with NULL, no longer. */
void attendant_claim_halts(Attendant *attendant, HaltClaim claim, void *data);

/* Looks at the core and, if it has stopped, gets it going again or fails and says why. */
bool attendant_check(Attendant *attendant, GError **error);

/* The same for a core that was just `found` in some state; looks again only if that is a stop. */
bool attendant_serve(Attendant *attendant, CoreState found, GError **error);

/* The seconds for which the core can be left alone: few, if the firmware has just made a call. */
double attendant_patience(const Attendant *attendant);

/* Whether it has failed for a breakpoint or a lockup, and not for the link. */
bool attendant_has_failed(const Attendant *attendant);

uint64_t attendant_calls_served(const Attendant *attendant);
