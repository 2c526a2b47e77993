/* Where control goes after one instruction. */
#pragma once

#include "unwind/bound/walker.h"

void control_jump(Walker *walker, Machine machine, uint32_t address, uint32_t target);

/* Returns whether the path goes on to the next instruction. */
bool control_step(Walker *walker, Machine *machine, uint32_t address,
                  const ThumbInstruction *instruction);
