/* Reads the few raw bytes of DWARF that libdwarf does not interpret. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A read past `end` gives zeros, and leaves `at` beyond it. */
typedef struct {
    const uint8_t *bytes;
    size_t at, end;
} DwarfCursor;

uint8_t dwarf_cursor_byte(DwarfCursor *cursor);
uint32_t dwarf_cursor_uleb(DwarfCursor *cursor);

/* The value of an expression made of constants and sums, for an object at address 0. False, with
 * `value` unchanged, for any other expression. */
bool dwarf_cursor_evaluate(DwarfCursor *cursor, uint32_t *value);
