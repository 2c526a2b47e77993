/* Proves that nothing lives below a stack pointer. That holds only if the frames above it fill the
 * stack to its top: a coroutine whose stack is a local array has its parent's frames below it. */
#pragma once

#include "commands/stack/own_sp.h"
#include "unwind/unwind.h"

typedef struct Prover Prover;

/* `unwinder` must go through interrupts. With no `image` there is no walk, and sp is trusted. */
Prover *prover_new(const Image *image, const Unwinder *unwinder, const Rtos *rtos);
void prover_free(Prover *prover);

/* What HaltedCores must hold of each core. */
RegisterSet prover_registers(const Prover *prover);

/* Lowers `sp->value` to where the stack is proven dead, or zeroes it and says why in `usage`. */
bool prover_check(Prover *prover, const HaltedCores *halted, StackUsage *usage, OwnSp *sp,
                  GError **error);
