/* One file's DWARF, read a compilation unit at a time.
 *
 * Nothing here fails: what is missing or damaged becomes a warning of the image. */
#pragma once

#include "elf/dwarf_tables.h"
#include "elf/internal.h"

/* Code, and the index of the unit or entry that describes it. */
typedef struct {
    Range range;
    uint32_t index;
} Extent;

typedef struct {
    const Image *image;
    const LoadedFile *file;
    uint32_t offset;
    const char *producer;
    bool is_read, is_indexed;
    DwarfTables tables;
    GArray *functions; /* of Extent, sorted; none that the linker dropped */
    GHashTable *names; /* what node_function_name() has found, by entry */
    GHashTable *types; /* of Type, by entry */
} Unit;

DebugInfo *debug_info_open(const Image *image, LoadedFile *file);
void debug_info_free(DebugInfo *debug);

/* Fills the empty `tables` with the CFI. */
void debug_info_read_frames(DebugInfo *debug, DwarfTables *tables);

/* NULL past the last. Its tables are empty until it is read. */
Unit *debug_info_unit(DebugInfo *debug, size_t index);

/* The unit that claims `address`, or NULL. Claims that start at 0 do not count. */
Unit *debug_info_unit_at(DebugInfo *debug, uint32_t address);

/* Those claims, as Extents. All but one at most are of code that the linker dropped. */
const GArray *debug_info_extents_at_zero(DebugInfo *debug);

/* The unit that holds the entry at `offset`, or NULL. */
Unit *debug_info_unit_holding(DebugInfo *debug, uint32_t offset);

/* Fills the unit's tables, the first time. */
void debug_info_read_unit(Unit *unit);
