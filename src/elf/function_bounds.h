/* Decides which symbols are functions, and where each ends. Symbol tables leave both open. */
#pragma once

#include "elf/internal.h"

typedef struct {
    Symbol symbol;
    bool is_global; /* or weak */
    bool is_typed;  /* declared a function or an object, and so no mere label */
    uint32_t section_end;
} ElfSymbol;

/* From a $t or $d mapping symbol to the next. */
typedef struct {
    Range range;
    bool is_data;
} MappedRange;

/* Takes one file's ElfSymbols, with `is_function` set for all that could be one, and its
 * MappedRanges in order. Sorts the symbols by address, and corrects their kinds and sizes. */
void function_bounds_find(const Image *image, GArray *symbols, const GArray *mappings);
