/* Finds the objects of one type among the firmware's variables, from its debug information. */
#pragma once

#include "elf/image.h"

enum { INSTANCE_NAME_BYTES = 64, MAX_INSTANCES = 1024 };

typedef struct {
    Range range;
    char name[INSTANCE_NAME_BYTES]; /* as C would write it, such as "port.workers[2]" */
} Instance;

/* A new array of the Instances of `struct NAME` in RAM, within structures and arrays too. With
 * `by_rows`, the innermost dimension of an array of them counts as one. It reads every unit. */
GArray *image_find_instances(const Image *image, const char *name, bool by_rows);
