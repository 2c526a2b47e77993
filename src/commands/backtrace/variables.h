/* The firmware's RAM, for a dump. GDB shows a variable that a dump lacks with its value from the
 * ELF, and does not say so. */
#pragma once

#include "elf/symbols.h"
#include "target/dump/dump.h"

/* Adds all known RAM, up to 16 MiB or a request to stop. It does not halt the core. */
bool variables_read(Target *target, const Image *image, Dump *dump, GError **error);

/* The first variable that `dump` lacks, or NULL. */
const Symbol *variables_find_missing(const Image *image, const Dump *dump);
