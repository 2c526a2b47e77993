/* Disassembly, by the toolchain's objdump. */
#pragma once

#include "base/error.h"
#include "elf/symbols.h"

/* Adds the instructions of `functions`, an array of Symbol, to `texts`, which maps an address to a
 * new string that is not yet printable. If `program` is NULL, PATH is searched for one. */
bool objdump_disassemble(const char *program, const Image *image, const GPtrArray *functions,
                         GHashTable *texts, GError **error);
