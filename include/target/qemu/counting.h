/* Firmware on a qemu-system-arm of our own, which reports every instruction that it executes.
 *
 * The firmware runs only inside `run_until`, which may overshoot. It can be read, but not written
 * or stopped at a breakpoint, and only r0 to r15 and xPSR are known. */
#pragma once

#include "target/qemu/qemu.h"
#include "target/qemu/tokens.h"

/* A switch of stacks that is under way, for the observer to fill in. */
typedef struct {
    bool has_restored; /* set beforehand: a handler has run an instruction with TOKEN_RESTORES */
    unsigned thread;   /* from 1 up: the one that runs now, or that a handler has interrupted */
    bool will_repeat;  /* a switch like this one leads to the same thread, and needs no pause */
    bool is_over;
    bool has_new_stack; /* which may be where another was */
} StackSwitch;

/* The core stands still during these calls, so the target may be read. Its registers are those of
 * the instruction in question in `translate` and `arrive`. */
typedef struct {
    /* Replaces the addresses of a block of instructions with their tokens. */
    bool (*translate)(void *data, uint32_t *block, size_t length, GError **error);
    /* Takes the log, and returns how many instructions it stands for. */
    uint64_t (*execute)(void *data, const uint32_t *tokens, size_t count);
    /* `token` is about to run. Called only during a switch. */
    bool (*arrive)(void *data, uint32_t token, StackSwitch *change, GError **error);
    uint32_t (*address_of)(void *data, uint32_t token);
} QemuObserverOps;

/* The machine stands at its reset vector. `options` must outlive the result. */
Target *qemu_counting_open(const QemuOptions *options, GError **error);

/* Needed before the firmware runs, and for as long as it may. */
void qemu_counting_observe(Target *target, const QemuObserverOps *ops, void *data);

/* For the observer: makes `run_until` return before the firmware runs any further. */
void qemu_counting_yield(Target *target);

static const char QEMU_TIME_IS_UP[] = "the virtual time is up, counting sleep";
