/* Help with a mistyped symbol. */
#pragma once

#include "elf/image.h"

/* As suggestion_hint(), among the shown names of the functions. */
char *image_function_hint(const Image *image, const char *name);
