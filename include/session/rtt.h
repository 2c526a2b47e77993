/* SEGGER's RTT, through which much firmware logs. */
#pragma once

#include "elf/image.h"
#include "target/target.h"

/* Whether a channel to the host is full and set to block, so that the firmware spins until a log
 * reader comes. False also if the firmware has no RTT or the target cannot be read. */
bool rtt_is_blocked(Target *target, const Image *image);
