/* The effect of one instruction on a Machine, but for that on the flow of control. */
#pragma once

#include "unwind/bound/machine.h"

typedef struct {
    Term pc;      /* if the instruction computes or loads one */
    bool sets_sp; /* by a value that does not come from sp */
    Term sp;      /* that value; sp itself is left as it was */
} Effect;

Effect execute(Scope scope, Machine *machine, const ThumbInstruction *instruction,
               uint32_t address);
