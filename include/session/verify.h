/* Makes sure that the target runs the code of the ELF files: with other code, every name and
 * every stack would be wrong. */
#pragma once

#include "elf/image.h"
#include "target/target.h"

/* Compares the code where it is stored: all of it up to 256 KiB, and beyond that evenly spread
 * blocks. Only the firmware itself must be readable. A difference is a FAILURE_INPUT, unless it is
 * in a reserved vector or in constants outside any function. */
bool verify_code(Target *target, const Image *image, GError **error);
