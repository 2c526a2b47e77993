/* Reads one file's symbol table. */
#pragma once

#include "elf/function_bounds.h"

/* Appends ElfSymbols to `symbols` in order of address, and to `literals` the Ranges of data amid
 * code. */
bool symbol_reader_read(const Image *image, const LoadedFile *file, GArray *symbols,
                        GArray *literals, GError **error);
