/* Makes values flow through the firmware's variables and tables, and finds the ones that leak. */
#pragma once

#include "unwind/bound/binary.h"

typedef struct {
    Binary *binary;
    GHashTable *leaked;     /* a set of the entries of the functions that are in ANY_POINTER */
    GHashTable *virtuals;   /* likewise those in vtables, which only a load from one can give */
    GArray *address_points; /* the addresses in vtables that objects may hold */
    GArray *escaped;        /* Ranges that unknown pointers may lead to; sorted, and apart */
    GArray *words, *spans;  /* the CELL_STOREs of at most a word, by address, and the rest */
} Memory;

Memory *memory_new(Binary *binary);
void memory_free(Memory *memory);

/* Brings the fields up to date with new flows. */
void memory_settle(Memory *memory);

/* A CELL_LOAD that all the stores in `range` flow into. */
CellId memory_load(Memory *memory, uint32_t origin, Range range);

bool memory_has_escaped(const Memory *memory, Range range);

/* Whether the ELF has data or variables at `address`. */
bool memory_is_known(const Memory *memory, uint32_t address);

/* Whether `value` is the address of a function, with its Thumb bit. */
bool points_to_function(const Image *image, uint32_t value);

/* A word of the ELF's data, even if it is only a variable's first value. 0 if there is none. */
uint32_t initial_word(const Image *image, uint32_t address);

Range vector_table_range(const Image *image, unsigned file);
