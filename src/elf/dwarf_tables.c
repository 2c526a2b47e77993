#include "elf/dwarf_tables.h"

#include "arm/registers.h"

void dwarf_tables_init(DwarfTables *tables)
{
    *tables = (DwarfTables){
        .text = g_array_new(TRUE, FALSE, sizeof(char)),
        .damage = ARRAY_OF(TextOffset),
        .entries = ARRAY_OF(DwarfEntry),
        .extents = ARRAY_OF(Range),
        .lines = ARRAY_OF(DwarfLine),
        .sequences = ARRAY_OF(DwarfSequence),
        .cfi_rows = ARRAY_OF(CfiRow),
    };
}

void dwarf_tables_clear(DwarfTables *tables)
{
    for (size_t i = 0; i < DWARF_TABLE_COUNT; i++)
        g_array_unref(tables->all[i]);
}

/* Each string follows a terminator, which keeps offset 0 free. The array supplies the last. */
TextOffset dwarf_tables_add_text(DwarfTables *tables, const char *text)
{
    if (!text || !*text)
        return 0;
    TextOffset offset = g_array_append_vals(tables->text, "", 1)->len;
    g_array_append_vals(tables->text, text, strlen(text));
    return offset;
}

const char *dwarf_tables_text(const DwarfTables *tables, TextOffset offset)
{
    return offset && offset < tables->text->len ? tables->text->data + offset : NULL;
}

static bool is_slice_of(const GArray *array, uint64_t first, uint64_t count)
{
    return first + count <= array->len;
}

static bool row_is_valid(const CfiRow *row)
{
    for (size_t i = 0; i < CFI_REGISTER_COUNT; i++)
        if (row->registers[i].place == CFI_IN_REGISTER &&
            (uint32_t)row->registers[i].value > CPU_LR)
            return false;
    return row->cfa_register <= CPU_LR;
}

bool dwarf_tables_are_valid(const DwarfTables *tables)
{
    for (size_t i = 0; i < tables->entries->len; i++) {
        const DwarfEntry *entry = &g_array_index(tables->entries, DwarfEntry, i);
        if (entry->parent > i || entry->end <= i || entry->end > tables->entries->len ||
            !is_slice_of(tables->extents, entry->first_extent, entry->extent_count))
            return false;
    }
    for (size_t i = 0; i < tables->sequences->len; i++) {
        const DwarfSequence *sequence = &g_array_index(tables->sequences, DwarfSequence, i);
        if (!sequence->line_count ||
            !is_slice_of(tables->lines, sequence->first_line, sequence->line_count))
            return false;
    }
    for (size_t i = 0; i < tables->cfi_rows->len; i++)
        if (!row_is_valid(&g_array_index(tables->cfi_rows, CfiRow, i)))
            return false;
    return true;
}
