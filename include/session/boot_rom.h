/* Reads a chip's boot ROM. */
#pragma once

#include "elf/rom.h"
#include "target/target.h"

/* Halts nothing. Leaves `*rom` NULL unless the target is known to have a ROM that is understood,
 * can be read, and is in no file of `image`, which may be NULL. */
bool boot_rom_read(Target *target, const Image *image, Rom **rom, GError **error);
