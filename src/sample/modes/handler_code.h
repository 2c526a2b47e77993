/* The functions that, going by direct calls, only exception handlers run. */
#pragma once

#include "elf/image.h"

/* A new set of `const Symbol *`. A function that nothing calls directly is taken for a task's.
 * This needs no unwind rules, which pc mode does not make, so it reads just the direct calls. */
GHashTable *handler_code_find(const Image *image);
