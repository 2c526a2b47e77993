/* One file's DWARF, read a compilation unit at a time.
 *
 * Nothing here fails: what is missing or damaged becomes a warning of the image. */
#pragma once

#include "elf/unit.h"

DebugInfo *debug_info_open(const Image *image, LoadedFile *file);
void debug_info_free(DebugInfo *debug);

/* Fills the empty `tables` with the CFI. */
void debug_info_read_frames(DebugInfo *debug, DwarfTables *tables);

/* NULL past the last. Its tables are empty until unit_read(). */
Unit *debug_info_unit(DebugInfo *debug, size_t index);

/* The unit with code at `address`, or NULL. It may not be read yet. */
Unit *debug_info_unit_at(DebugInfo *debug, uint32_t address);

/* The unit that holds the entry at `offset`, or NULL. */
Unit *debug_info_unit_holding(DebugInfo *debug, uint32_t offset);

/* Fills the empty `tables` with the unit at `offset`. */
void debug_info_read_unit(DebugInfo *debug, uint32_t offset, DwarfTables *tables);
