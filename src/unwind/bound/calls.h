/* What a call passes to its callee, and what it does to the registers. */
#pragma once

#include "unwind/bound/walker.h"

void call_pointer(Walker *walker, Machine *machine, Call call, Term target);

/* Returns whether control comes back. */
bool call_routine(Walker *walker, Machine *machine, uint32_t address, uint32_t entry);

/* Its handler finds the registers in the exception frame, and RTX passes a function in r7. */
void call_supervisor(Walker *walker, Machine *machine, uint32_t address);
