/* From addresses to the source: inlined functions, files and lines.
 *
 * A compilation unit is parsed when it is first asked about, so ask only while the core runs. */
#pragma once

#include "elf/definition.h"
#include "elf/image.h"

typedef struct {
    const char *function; /* as symbol_name() gives it, inlined or not; NULL in no function */
    const char *file;     /* NULL if unknown */
    uint32_t line;        /* 0 if unknown */
    /* Its name in the debug information, or NULL. It has no scopes, but has the arguments of a
     * generic function, which Rust's symbols leave out. */
    const char *declared_as;
} SourceFrame;

enum { SOURCE_MAX_FRAMES = 128 };

/* Fills `frames`, innermost first, and returns how many: at least one. The last is the function
 * that holds `address`, and the others are inlined in it. For a caller, pass an address inside
 * the call: the return address, without its Thumb bit, minus 1. */
size_t image_source_at(const Image *image, uint32_t address, SourceFrame frames[SOURCE_MAX_FRAMES]);

/* Of one of those functions: the one that is inlined `level` deep, or at 0 holds `address`. */
Definition image_definition_at(const Image *image, uint32_t address, size_t level);

/* Whether the debug information has a function of this name, which may exist only inlined. It may
 * read every unit. */
bool image_declares_function(const Image *image, const char *name);

/* A new table, from the name of each function that is inlined in another to the name of one such
 * other, which has a symbol. It borrows the names, and reads every unit. */
GHashTable *image_inlined_functions(const Image *image);

/* The compiler of the code at `address`, with its options where it records them, as in
 * "GNU C17 12.2.1 -mthumb -O2". NULL without debug information. */
const char *image_producer_at(const Image *image, uint32_t address);
