/* A number for each byte of an image's code, found in constant time. All start as 0. */
#pragma once

#include "elf/image.h"

/* Code past this limit is left out, as if it were not in the image. */
enum { CODE_MAP_MAX_BYTES = 64 << 20 };

typedef struct CodeMap CodeMap;

CodeMap *code_map_new(const Image *image);
void code_map_free(CodeMap *map);

/* NULL outside the code. */
uint32_t *code_map_at(const CodeMap *map, uint32_t address);
