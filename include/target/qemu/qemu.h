/* Firmware on a qemu-system-arm of our own, which stops at exact instruction counts.
 *
 * Its clock counts executed instructions, and the firmware runs only inside `run_until`. */
#pragma once

#include "target/target.h"

typedef struct {
    const char *machine;
    const char *const *arguments; /* more for QEMU; ends with NULL, or is NULL */
    const char *const *elves;     /* the firmware first; ends with NULL */
    unsigned core;
    double duration;  /* of virtual time, sleep included, after which it ends; or INFINITY */
    uint64_t samples; /* that `max_rate` must give before the firmware exits; 0 for any number */
    TargetConsole console;
    bool counts; /* is for qemu_counting_open() */
} QemuOptions;

/* The machine stands at its reset vector. `options` must outlive the result. */
Target *qemu_target_open(const QemuOptions *options, GError **error);
