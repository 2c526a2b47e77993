/* The functions and variables of an Image's symbol tables. */
#pragma once

#include "base/suggest.h"
#include "elf/image.h"

typedef struct {
    const char *raw_name; /* as the linker knows it; see symbol_name() */
    Range range;
    bool is_function; /* a label in code counts as one */
    /* False for assembly that states no size. Such a function's range runs to the next function
     * or variable, or to the end of its section. Such a variable's range is empty. */
    bool is_sized;
    bool is_weak;
    unsigned file; /* an index for image_file() */
} Symbol;

/* The name to show: demangled, and without the suffixes that vary between builds. */
const char *symbol_name(const Image *image, const Symbol *symbol);

/* One function for each entry address, under the best of its aliases, sorted by address. Ranges
 * overlap where assembly has several entries to the same code. */
const Symbol *image_functions(const Image *image, size_t *count);

/* The element of image_functions() that covers `address` and starts nearest to it; NULL in a gap.
 * The Thumb bit is ignored. */
const Symbol *image_function_at(const Image *image, uint32_t address);

/* Any function, alias, variable or linker symbol with this raw or shown name, or NULL. Of several,
 * a raw name beats a shown one, then the earlier file wins, then a global symbol. */
const Symbol *image_find_symbol(const Image *image, const char *name);

/* A new array of every Symbol with this raw or shown name, one for each address, best first. A
 * function has several if it is overloaded, static in several files, or cloned by the compiler. */
GPtrArray *image_find_symbols(const Image *image, const char *name);

/* Every symbol, aliases included, in no particular order. */
const Symbol *image_symbols(const Image *image, size_t *count);

/* Whether a $d mapping symbol marks `address` as a literal pool or a table amid code. */
bool image_is_literal(const Image *image, uint32_t address);

/* Considers the shown name of each function. */
void image_suggest_functions(const Image *image, Suggestion *suggestion);

/* For a mistyped name: as suggestion_hint(), among the shown names of the functions. */
char *image_function_hint(const Image *image, const char *name);
