/* Follows pointers that the firmware holds. They may be wild, so no peripheral is read. */
#pragma once

#include "elf/image.h"
#include "target/target.h"

/* Constants come from the ELF, since a dump has none. False if the bytes cannot be had. */
bool data_read(Target *target, const Image *image, uint32_t address, void *bytes, uint32_t size);
