/* DWARF as flat arrays without pointers, the form in which it leaves the worker that runs
 * libdwarf. */
#pragma once

#include "elf/cfi.h"
#include "elf/ranges.h"

/* An offset into DwarfTables.text; 0 for none. */
typedef uint32_t TextOffset;

typedef enum {
    ENTRY_UNIT,
    ENTRY_NAMESPACE,
    ENTRY_FUNCTION,
    ENTRY_INLINED,
    ENTRY_VARIABLE,
    ENTRY_RECORD, /* a structure, class or union */
    ENTRY_MEMBER,
    ENTRY_VARIANTS, /* of a Rust enum or future: the member that is the tag, and then each variant
                     */
    ENTRY_VARIANT,
    ENTRY_ARRAY,
    ENTRY_DIMENSION,
    ENTRY_POINTER,
    ENTRY_ALIAS, /* a typedef or a qualifier */
    ENTRY_SCALAR
} EntryKind;

/* A DIE. Lexical blocks are dissolved, and kinds that nothing asks for are left out. */
typedef struct {
    uint32_t offset; /* in .debug_info; `origin` and `type` hold such offsets, or 0 */
    uint32_t origin; /* the entry that this one completes or is an instance of */
    uint32_t type;
    uint32_t parent; /* an index, below this entry's own except for a unit */
    uint32_t end;    /* the index that follows its descendants */
    TextOffset name; /* for a unit, its producer */
    TextOffset linkage_name;
    TextOffset file; /* of an inlined call, or of a function or member */
    uint32_t line;   /* of an inlined call, or of a definition */
    /* A type's size, a member's offset, a dimension's length, a tag or a variable's address. */
    uint32_t number;
    uint32_t first_extent, extent_count;
    uint8_t kind;           /* an EntryKind */
    uint8_t is_declaration; /* for a unit: its entries are in a .dwo file */
    uint8_t is_external;
    uint8_t has_tag; /* a variant without one stands for all other tags */
} DwarfEntry;

typedef struct {
    Range range;
    TextOffset file;
    uint32_t line;
} DwarfLine;

/* Lines that follow each other in one section. */
typedef struct {
    Range range;
    uint32_t first_line, line_count;
    uint32_t first_row_line; /* that of its first row, even if the row covers no code */
} DwarfSequence;

enum { DWARF_TABLE_COUNT = 7 };

typedef union {
    struct {
        GArray *text;    /* of char */
        GArray *damage;  /* of TextOffset: what first went wrong, if anything did */
        GArray *entries; /* of DwarfEntry, by offset */
        GArray *extents; /* of Range: the code of entries */
        GArray *lines;
        GArray *sequences;
        GArray *cfi_rows; /* FDE by FDE */
    };
    GArray *all[DWARF_TABLE_COUNT];
} DwarfTables;

void dwarf_tables_init(DwarfTables *tables);
void dwarf_tables_clear(DwarfTables *tables);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DwarfTables, dwarf_tables_clear)

TextOffset dwarf_tables_add_text(DwarfTables *tables, const char *text);

/* NULL for none. Not yet printable. */
const char *dwarf_tables_text(const DwarfTables *tables, TextOffset offset);

/* Whether every index is within bounds. A worker may have corrupted its own memory. */
bool dwarf_tables_are_valid(const DwarfTables *tables);
