/* What the parts of src/elf share. */
#pragma once

#include "elf/elf_file.h"
#include "elf/ranges.h"
#include "elf/rom.h"
#include "elf/symbols.h"

typedef struct DebugInfo DebugInfo;
typedef struct SymbolTable SymbolTable;

typedef struct {
    ImageFile facts;
    unsigned index;
    ElfFile *elf;
    char *identity;
    char **producers;
    VectorTable vectors;
    GArray *handlers; /* of uint32_t */
    DebugInfo *debug;
} LoadedFile;

struct Image {
    GPtrArray *files; /* of LoadedFile */
    GArray *segments;
    GArray *ram;
    SymbolTable *symbols;
    GArray *cfi_rows;
    Rom *rom; /* or NULL */
    GStringChunk *text;
    GQueue *warnings;
};

/* A printable form of `text`, which must itself last as long as the image. */
const char *image_printable(const Image *image, const char *text);

void image_warn(const Image *image, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The steps of image_open(), in their order. Each relies on those before it. */
bool memory_add_segments(Image *image, const LoadedFile *file, GError **error);
bool symbols_load(Image *image, GError **error);
void vectors_find(const Image *image, LoadedFile *file);
void memory_find_ram(Image *image);
void cfi_load(Image *image);

/* Adds Symbols that lie in no file, and the Ranges of data amid their code. */
void symbols_add_functions(Image *image, const GArray *functions, const GArray *literals);

/* Those of a C++ function, or NULL. `raw_name` must last as long as the image. */
const char *symbols_parameters(const Image *image, const char *raw_name);

void symbol_table_free(SymbolTable *table);

/* Whether all of `range` is code of this file, and not hidden by an earlier file. */
bool memory_is_code_of(const Image *image, const LoadedFile *file, Range range);

/* Whether debug information for a function at `range` may be true. What describes a function that
 * the linker dropped is left at address 0, where many chips have code. */
bool could_be_function_of(const Image *image, const LoadedFile *file, Range range);
