#include "elf/dwarf_cursor.h"

#include "elf/libdwarf.h"

enum { MAX_OPERANDS = 8 };

uint8_t dwarf_cursor_byte(DwarfCursor *cursor)
{
    size_t at = cursor->at++;
    return at < cursor->end ? cursor->bytes[at] : 0;
}

uint32_t dwarf_cursor_uleb(DwarfCursor *cursor)
{
    uint32_t number = 0;
    for (unsigned shift = 0, byte = 0x80; byte & 0x80; shift += 7) {
        byte = dwarf_cursor_byte(cursor);
        number |= shift < 32 ? (byte & 0x7F) << shift : 0;
    }
    return number;
}

static bool read_constant(DwarfCursor *cursor, uint8_t operation, uint32_t *value)
{
    unsigned size = operation == DW_OP_const1u   ? 1
                    : operation == DW_OP_const2u ? 2
                    : operation == DW_OP_const4u ? 4
                                                 : 0;
    *value = 0;
    for (unsigned i = 0; i < size; i++)
        *value |= (uint32_t)dwarf_cursor_byte(cursor) << 8 * i;
    if (operation == DW_OP_constu)
        *value = dwarf_cursor_uleb(cursor);
    else if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31)
        *value = operation - DW_OP_lit0;
    else
        return size;
    return true;
}

bool dwarf_cursor_evaluate(DwarfCursor *cursor, uint32_t *value)
{
    uint32_t operands[MAX_OPERANDS] = { 0 };
    size_t top = 0;
    do {
        uint8_t operation = dwarf_cursor_byte(cursor);
        if (operation == DW_OP_plus_uconst) {
            operands[top] += dwarf_cursor_uleb(cursor);
        } else if (operation == DW_OP_plus && top) {
            top--;
            operands[top] += operands[top + 1];
        } else if (++top == MAX_OPERANDS || !read_constant(cursor, operation, &operands[top])) {
            return false;
        }
    } while (cursor->at < cursor->end);
    if (cursor->at > cursor->end)
        return false;
    *value = operands[top];
    return true;
}
