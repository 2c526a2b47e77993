/* Files in memory, for a child to inherit. */
#pragma once

#include "base/error.h"

/* The descriptor of a new one that holds `size` bytes, or -1. */
int memory_file_new(const void *bytes, size_t size, GError **error);

/* `size` zeroed bytes, which a child can map through `descriptor`. */
void *shared_memory_new(size_t size, int *descriptor, GError **error);
void shared_memory_free(void *memory, size_t size);
