/* Where chosen functions keep their first argument, at each of their instructions. */
#pragma once

#include "elf/image.h"
#include "unwind/rule.h"

typedef struct Arguments Arguments;

Arguments *arguments_new(void);
void arguments_free(Arguments *arguments);

void arguments_add_function(Arguments *arguments, const Image *image, uint32_t entry);

/* False outside those functions. `place` is a register, a word above sp, or lost. */
bool arguments_find(const Arguments *arguments, uint32_t position, Place *place);

/* The registers that hold an argument for longer than a prologue does. */
RegisterSet arguments_registers(const Arguments *arguments);
