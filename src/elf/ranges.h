/* Arrays whose elements hold a Range and are sorted by it. */
#pragma once

#include <stddef.h>

#include "elf/image.h"

/* For comparison functions. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Orders elements that begin with a Range, by address and then the longest first. */
int range_compare(const void *a, const void *b);

/* The last element that starts at or below `address`, or NULL. `offset` is that of its Range. */
void *ranges_floor(const GArray *array, size_t offset, uint32_t address);

/* The same, if it contains `address`. */
void *ranges_find(const GArray *array, size_t offset, uint32_t address);

/* The same within `count` elements from index `first` on. */
void *ranges_find_among(const GArray *array, size_t offset, size_t first, size_t count,
                        uint32_t address);

/* Removes each element that overlaps an earlier one. */
void ranges_drop_overlaps(GArray *array, size_t offset);

/* Sorts an array of plain Ranges, and joins those that touch. */
void ranges_merge(GArray *array);

/* Its data is never NULL, so that callers may add a count of 0 to it. */
#define ARRAY_OF(type) g_array_sized_new(FALSE, TRUE, sizeof(type), 1)
