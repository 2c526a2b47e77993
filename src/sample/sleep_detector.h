/* Tells from a halt whether the core was asleep. DHCSR.S_SLEEP cannot: a halt clears it, and on a
 * slow link a read before the halt is already stale. */
#pragma once

#include "elf/image.h"
#include "target/target.h"
#include "unwind/unwind.h"

typedef struct {
    CoreState before; /* what the target found just before it halted the core */
    const Snapshot *snapshot;
    const Stack *stack;
} HaltInfo;

typedef struct SleepDetector SleepDetector;

/* `image` may be NULL. */
SleepDetector *sleep_detector_new(Target *target, const Image *image);
void sleep_detector_free(SleepDetector *detector);

/* These read whatever else sleep_detector_state() needs: the first before the core is resumed,
 * and only what could not be read afterwards, as in sleep; the second after. */
bool sleep_detector_read_code(SleepDetector *detector, HaltInfo halt, GError **error);
bool sleep_detector_update(SleepDetector *detector, HaltInfo halt, GError **error);

/* What every halt must read from now on. Its count is 0 if there is nothing. */
Span sleep_detector_span(const SleepDetector *detector);

/* The state of the core at the moment of the halt. */
CoreState sleep_detector_state(const SleepDetector *detector, HaltInfo halt);
