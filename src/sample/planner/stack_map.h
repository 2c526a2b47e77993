/* Where it is safe and worth while to read ahead: the ELF's RAM, and the stacks seen so far. */
#pragma once

#include "unwind/unwind.h"

enum { STACK_MAP_MAX_SEEN = 64 };

typedef struct {
    const Image *image; /* may be NULL */
    uint32_t main_top;  /* the initial sp; 0 if unknown or not to be trusted */
    size_t seen_count;
    Range seen[STACK_MAP_MAX_SEEN];
} StackMap;

StackMap stack_map_new(const Image *image);

/* The words from `address` to the top of `task_stack`, if it lies there, or else of the main stack;
 * none unless all are known to be RAM. */
Span stack_map_to_top(const StackMap *map, Range task_stack, uint32_t address);

/* The word at `address`, and as many after it as are known to be RAM, up to `limit` in all. */
Span stack_map_ahead(const StackMap *map, uint32_t address, uint32_t limit);

void stack_map_learn(StackMap *map, const Stack *stack);
