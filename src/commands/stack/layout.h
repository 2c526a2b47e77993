/* Where the linker put the stacks, and what else may be in their memory. */
#pragma once

#include "commands/stack/usage.h"

/* Adds the main stack of each core to `usages`. One whose ends are not certain is excluded. */
void layout_add_main_stacks(const Image *image, GPtrArray *usages);

/* Excludes `usage` if code or a variable lies in it, other than one that holds all of it. */
void layout_check_neighbours(const Image *image, StackUsage *usage);

/* The heap that lies after the firmware's data. */
typedef struct {
    Range range;             /* as far as the ELF tells; empty if nothing allocates from it */
    uint32_t break_variable; /* where sbrk keeps its present end; 0 if unknown */
} Heap;

/* `image` may be NULL. */
Heap heap_find(const Image *image);

/* Excludes `usage` if the heap is meant to share its memory, or has grown into it. */
bool heap_check(const Heap *heap, Target *target, StackUsage *usage, GError **error);
