/* libdwarf, with one API for its dated releases (20210528) and its numbered ones (0.9 on). What
 * differs between them is here and in libdwarf.c, and nowhere else.
 *
 * Calls pass NULL for their Dwarf_Error: a handler notes errors in the reader's tables. */
#pragma once

#if __has_include(<libdwarf.h>)
#include <dwarf.h>
#include <libdwarf.h>
#else
#include <libdwarf/dwarf.h>
#include <libdwarf/libdwarf.h>
#endif

#include "elf/dwarf_reader.h"

#ifndef DW_LIBDWARF_VERSION_MAJOR
#define dwarf_dealloc_ranges dwarf_ranges_dealloc
#define dw_offset dw_offset_or_block_len
#endif

typedef enum { SECTIONS_OF_FRAMES, SECTIONS_OF_UNITS } SectionGroup;

/* The reader's handle, opened on first use; NULL if the sections are missing or unreadable. One
 * reader serves one group. */
Dwarf_Debug libdwarf_open(DwarfReader *reader, SectionGroup group);

/* A section's bytes from `offset` on, and their `size`, which is 0 if there are none. */
const uint8_t *libdwarf_section(const DwarfReader *reader, const char *name, uint64_t offset,
                                size_t *size);

void libdwarf_note_damage(DwarfReader *reader, const char *cause);

/* Adds a unit's lines and sequences. Returns the TextOffset of each of its files, by number. */
GArray *libdwarf_read_lines(DwarfReader *reader, Dwarf_Debug dwarf, Dwarf_Die unit);
