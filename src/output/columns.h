/* Printable UTF-8 text, measured in the columns that it takes in a terminal. */
#pragma once

#include <stddef.h>

size_t columns_of(const char *text);

/* The length in bytes of the longest start of `text` that fits into `columns`. */
size_t columns_fit(const char *text, size_t columns);
