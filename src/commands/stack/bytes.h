/* Sizes and addresses in the options of `stack`. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Decimal or 0x hexadecimal, and optionally times 1024 by a K. */
bool parse_number(const char *text, uint32_t *value);
