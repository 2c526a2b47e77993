/* A sequence of lines starts in file 1. For DWARF 5, libdwarf's dated releases start it in file 0,
 * and only the line program itself tells those rows from the ones that are truly in file 0. */
#include "elf/libdwarf.h"

/* Offsets in a DWARF 5 header. Each length counts from its own end. */
enum { UNIT_LENGTH = 0, HEADER_LENGTH = 8, OPCODE_BASE = 17 };

typedef struct {
    const uint8_t *bytes;
    size_t at, end;
} Cursor;

static uint8_t next_byte(Cursor *cursor)
{
    return cursor->at < cursor->end ? cursor->bytes[cursor->at++] : 0;
}

static uint32_t next_number(Cursor *cursor)
{
    uint32_t number = 0;
    for (unsigned shift = 0, byte = 0x80; byte & 0x80; shift += 7) {
        byte = next_byte(cursor);
        number |= shift < 32 ? (byte & 0x7F) << shift : 0;
    }
    return number;
}

static size_t end_by_length(const uint8_t *header, size_t field)
{
    uint32_t length;
    memcpy(&length, header + field, sizeof length);
    return field + sizeof length + GUINT32_FROM_LE(length);
}

/* Returns whether the instruction ends a sequence. */
static bool skip_extended(Cursor *cursor)
{
    size_t length = next_number(cursor), end = cursor->at + length;
    bool is_end = length && next_byte(cursor) == DW_LNE_end_sequence;
    cursor->at = end;
    return is_end;
}

GArray *libdwarf_rows_in_first_file(const uint8_t *table, size_t size)
{
    GArray *rows = ARRAY_OF(bool);
    if (size <= OPCODE_BASE + (size_t)DW_LNS_set_isa)
        return rows;
    Cursor cursor = { table, end_by_length(table, HEADER_LENGTH),
                      MIN(end_by_length(table, UNIT_LENGTH), size) };
    for (bool is_first = true; cursor.at < cursor.end;) {
        uint8_t opcode = next_byte(&cursor);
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
                next_number(&cursor);
        }
    }
    return rows;
}
