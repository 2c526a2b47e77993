/* Reads one file's symbol table, and decides what is a function. */
#pragma once

#include "elf/internal.h"

typedef struct {
    Symbol symbol;
    bool is_global; /* or weak */
    bool is_typed;  /* declared a function or an object, and so no mere label */
    uint32_t section_end;
} ElfSymbol;

/* Appends ElfSymbols to `symbols` in order of address, and to `literals` the Ranges of data amid
 * code. */
bool symbol_reader_read(const Image *image, const LoadedFile *file, GArray *symbols,
                        GArray *literals, GError **error);
