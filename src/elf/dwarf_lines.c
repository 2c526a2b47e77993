#include "elf/dwarf_cursor.h"
#include "elf/libdwarf.h"

/* Offsets in a DWARF 5 header. Each length counts from its own end. */
enum { UNIT_LENGTH = 0, HEADER_LENGTH = 8, OPCODE_BASE = 17 };

static size_t end_by_length(const uint8_t *header, size_t field)
{
    uint32_t length;
    memcpy(&length, header + field, sizeof length);
    return field + sizeof length + GUINT32_FROM_LE(length);
}

/* Returns whether the instruction ends a sequence. */
static bool skip_extended(DwarfCursor *cursor)
{
    size_t length = dwarf_cursor_uleb(cursor), end = cursor->at + length;
    bool is_end = length && dwarf_cursor_byte(cursor) == DW_LNE_end_sequence;
    cursor->at = end;
    return is_end;
}

/* A sequence of lines starts in file 1. For DWARF 5, libdwarf's dated releases start it in file 0,
 * and only the line program itself tells those rows from the ones that are truly in file 0.
 * Returns a bool for each row of `table`: whether its file was never set. */
static GArray *rows_in_first_file(const uint8_t *table, size_t size)
{
    GArray *rows = ARRAY_OF(bool);
    if (size <= OPCODE_BASE + (size_t)DW_LNS_set_isa)
        return rows;
    DwarfCursor cursor = { table, end_by_length(table, HEADER_LENGTH),
                           MIN(end_by_length(table, UNIT_LENGTH), size) };
    for (bool is_first = true; cursor.at < cursor.end;) {
        uint8_t opcode = dwarf_cursor_byte(&cursor);
        if (opcode >= table[OPCODE_BASE] || opcode == DW_LNS_copy) {
            g_array_append_val(rows, is_first);
        } else if (opcode == 0) {
            if (skip_extended(&cursor)) {
                g_array_append_val(rows, is_first);
                is_first = true;
            }
        } else if (opcode == DW_LNS_fixed_advance_pc) {
            cursor.at += sizeof(uint16_t);
        } else {
            is_first &= opcode != DW_LNS_set_file;
            for (int operands = table[MIN((size_t)OPCODE_BASE + opcode, size - 1)]; operands--;)
                dwarf_cursor_uleb(&cursor);
        }
    }
    return rows;
}

static GArray *read_files(DwarfReader *reader, Dwarf_Debug dwarf, Dwarf_Die unit,
                          Dwarf_Unsigned version)
{
    /* Before DWARF 5, files are numbered from 1. */
    GArray *files = g_array_set_size(ARRAY_OF(TextOffset), version < 5);
    char **paths;
    Dwarf_Signed count;
    if (dwarf_srcfiles(unit, &paths, &count, NULL) != DW_DLV_OK)
        return files;
    for (Dwarf_Signed i = 0; i < count; i++) {
        /* Libraries that were built out of tree climb half a dozen folders. */
        g_autofree char *direct =
            g_path_is_absolute(paths[i]) ? g_canonicalize_filename(paths[i], NULL) : NULL;
        TextOffset path = dwarf_tables_add_text(reader->tables, direct ? direct : paths[i]);
        g_array_append_val(files, path);
        dwarf_dealloc(dwarf, paths[i], DW_DLA_STRING);
    }
    dwarf_dealloc(dwarf, paths, DW_DLA_LIST);
    return files;
}

typedef struct {
    Dwarf_Line *rows;
    Dwarf_Signed count;
    const GArray *files;
    const GArray *in_first_file; /* of bool, by row; may be empty */
} LineTable;

static bool read_row(const LineTable *table, size_t index, DwarfLine *line, Dwarf_Bool *is_end)
{
    Dwarf_Line row = table->rows[index];
    const GArray *files = table->files;
    Dwarf_Addr address;
    Dwarf_Unsigned file, number, isa, discriminator;
    Dwarf_Bool ends_prologue, begins_epilogue;
    if (dwarf_lineaddr(row, &address, NULL) || dwarf_line_srcfileno(row, &file, NULL) ||
        dwarf_lineno(row, &number, NULL) || dwarf_lineendsequence(row, is_end, NULL) ||
        dwarf_prologue_end_etc(row, &ends_prologue, &begins_epilogue, &isa, &discriminator, NULL))
        return false;
    /* libdwarf, up to 2.1 at least, reports the start of an epilogue as the end of a sequence. */
    *is_end = *is_end && !begins_epilogue;
    if (index < table->in_first_file->len && g_array_index(table->in_first_file, bool, index))
        file = 1;
    *line = (DwarfLine){
        .range.address = address & ~1u,
        .file = file < files->len ? g_array_index(files, TextOffset, file) : 0,
        .line = number,
    };
    return true;
}

/* A row lasts until the next. Of several at one address, the last one counts. */
static void add_line(DwarfTables *tables, DwarfSequence *sequence, DwarfLine line, uint32_t end)
{
    if (end <= line.range.address || line.range.address < range_end(sequence->range))
        return;
    line.range.size = end - line.range.address;
    g_array_append_val(tables->lines, line);
    sequence->range.size = end - sequence->range.address;
    sequence->line_count++;
}

static void read_rows(DwarfTables *tables, const LineTable *table)
{
    DwarfSequence sequence = { 0 };
    DwarfLine previous = { 0 }, line;
    Dwarf_Bool was_end = true, is_end;
    for (Dwarf_Signed i = 0; i < table->count && read_row(table, i, &line, &is_end); i++) {
        if (was_end)
            sequence = (DwarfSequence){ line.range, tables->lines->len, 0, line.line };
        else
            add_line(tables, &sequence, previous, line.range.address);
        if (is_end && sequence.line_count)
            g_array_append_val(tables->sequences, sequence);
        previous = line;
        was_end = is_end;
    }
}

GArray *libdwarf_read_lines(DwarfReader *reader, Dwarf_Debug dwarf, Dwarf_Die unit)
{
    Dwarf_Unsigned version;
    Dwarf_Small table_count;
    Dwarf_Line_Context context;
    if (dwarf_srclines_b(unit, &version, &table_count, &context, NULL) != DW_DLV_OK)
        return ARRAY_OF(TextOffset);
    GArray *files = read_files(reader, dwarf, unit, version);
    Dwarf_Unsigned offset;
    size_t size = 0;
    const uint8_t *bytes = NULL;
    if (version >= 5 && dwarf_srclines_table_offset(context, &offset, NULL) == DW_DLV_OK)
        bytes = libdwarf_section(reader, ".debug_line", offset, &size);
    g_autoptr(GArray) in_first_file = rows_in_first_file(bytes, size);
    LineTable table = { .files = files, .in_first_file = in_first_file };
    if (dwarf_srclines_from_linecontext(context, &table.rows, &table.count, NULL) == DW_DLV_OK)
        read_rows(reader->tables, &table);
    dwarf_srclines_dealloc_b(context);
    return files;
}
