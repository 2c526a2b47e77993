/* Turns DWARF into DwarfTables with libdwarf.
 *
 * All of this but dwarf_reader_preload() runs in a worker, whose end frees the reader. What can be
 * read is kept when something else is damaged. */
#pragma once

#include "elf/dwarf_tables.h"
#include "elf/internal.h"

typedef struct DwarfSession DwarfSession;

typedef struct {
    const Image *image;
    const LoadedFile *file;
    DwarfSession *session; /* NULL at first */
    DwarfTables *tables;   /* where results go */
} DwarfReader;

/* Reads the sections into memory, so that the firmware may be rebuilt during a run. Returns their
 * size once uncompressed. */
uint64_t dwarf_reader_preload(const ElfFile *elf);

/* The rows of each FDE that could describe one of the file's functions. */
void dwarf_reader_frames(DwarfReader *reader);

/* One entry for each compilation unit, with its extents. */
void dwarf_reader_units(DwarfReader *reader);

/* The entries, extents, lines and sequences of the unit whose entry is at `offset`. */
void dwarf_reader_unit(DwarfReader *reader, uint32_t offset);
