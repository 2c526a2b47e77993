/* A simulator spaces samples in instructions, and skips the time that the core sleeps. Waiting
 * would then have no samples. A WFI may return at once, so one that does keeps the firmware's
 * timing, and makes instructions a measure of time. */
#pragma once

#include "elf/image.h"
#include "target/target.h"

/* Replaces each WFI in the memory of a target that `replays` with a NOP. */
bool sleepless_patch(Target *target, const Image *image, GError **error);
