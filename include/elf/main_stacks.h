/* Where the linker put the stacks that no kernel creates. */
#pragma once

#include "elf/image.h"

enum { MAX_MAIN_STACKS = 3, MAIN_STACK_MAX_BYTES = 16 << 20 };

typedef struct {
    const char *name; /* "main", "core1" or "interrupts" */
    uint32_t low;     /* 0 if no symbol says */
    uint32_t high;    /* one past its last byte; 0 if not known */
} MainStack;

/* Returns how many there are. The first is always "main". */
size_t main_stacks_find(const Image *image, MainStack stacks[MAX_MAIN_STACKS]);

/* A stack that was moved to another RAM may leave its low end's symbol behind. */
bool main_stack_is_in_one_memory(const Image *image, MainStack stack);
