/* Where chosen functions keep an argument, at each of their instructions. */
#pragma once

#include "unwind/analysis/flow.h"

/* Follows the function at `entry`, and with it the argument in register `number`. The result
 * has neither its host nor its callees. */
Flow *arguments_follow(const Image *image, uint32_t entry, unsigned number);

/* For a node of such a flow: a register, a word above sp, or lost. */
Place arguments_place(const FlowNode *node);

typedef struct Arguments Arguments;

Arguments *arguments_new(void);
void arguments_free(Arguments *arguments);

void arguments_add_function(Arguments *arguments, const Image *image, uint32_t entry);

/* False outside those functions. `place` is a register, a word above sp, or lost. */
bool arguments_find(const Arguments *arguments, uint32_t position, Place *place);

/* The registers that hold an argument for longer than a prologue does. */
RegisterSet arguments_registers(const Arguments *arguments);
