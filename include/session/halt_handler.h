/* Polls a core while it runs, and deals with it when it stops by itself: at a semihosting
 * call, at a breakpoint of the firmware's own, or locked up. */
#pragma once

#include "elf/image.h"
#include "target/target.h"

typedef struct {
    TargetConsole console;
    bool resume; /* continue past a breakpoint, where the run would otherwise end */
    void (*warn)(const char *format, ...) G_GNUC_PRINTF(1, 2);
} HaltHandlerOptions;

typedef struct HaltHandler HaltHandler;

/* `image` may be NULL. */
HaltHandler *halt_handler_new(Target *target, const Image *image, HaltHandlerOptions options);
void halt_handler_free(HaltHandler *handler);

/* Sets `served` if it has caused the halt, and has resumed the core. Of `registers`, it may use
 * sp, pc and xPSR. */
typedef bool (*HaltHook)(void *data, const Registers *registers, bool *served, GError **error);

/* Offers each halt to `hook` first. NULL removes the hook. */
void halt_handler_set_hook(HaltHandler *handler, HaltHook hook, void *data);

/* Polls the core. If it has stopped, resumes it or fails with the reason. */
bool halt_handler_check(HaltHandler *handler, GError **error);

/* The same for a core that was just `found` in some state; polls only if that is halted. */
bool halt_handler_serve(HaltHandler *handler, CoreState found, GError **error);

/* Seconds until the next poll: short just after a semihosting call. */
double halt_handler_poll_interval(const HaltHandler *handler);

/* Whether a failure was due to a breakpoint or a lockup, rather than a link error. */
bool halt_handler_has_failed(const HaltHandler *handler);

uint64_t halt_handler_semihosting_calls(const HaltHandler *handler);
