/* The firmware as a flashing tool sees it. Its ELF files are the tests' own, and trusted. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint32_t load_address, run_address;
    uint32_t file_size, memory_size;
    bool writable;
    const uint8_t *bytes;
} ProgramSegment;

typedef struct {
    const char *name;
    uint32_t address; /* Without the Thumb bit. */
    uint32_t size;
    bool is_unsized; /* The file gives no size, so it is taken to reach the next function. */
} ProgramSymbol;

typedef struct {
    GArray *segments;      /* ProgramSegment */
    GArray *symbols;       /* ProgramSymbol */
    GArray *functions;     /* ProgramSymbol: by address, without aliases or overlaps. */
    uint32_t vector_table; /* Of the first file. */
    uint32_t initial_sp;
    GPtrArray *files;
} Program;

/* Reads the files of the NULL-terminated `paths`, or gives up. */
Program *program_load(const char *const *paths);
void program_free(Program *program);

/* Both return NULL if there is none. */
const ProgramSymbol *program_symbol(const Program *program, const char *name);
const ProgramSymbol *program_function_at(const Program *program, uint32_t address);
