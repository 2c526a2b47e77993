/* Names a handler by its vector. A handler that ends in a tail call leaves no frame on the stack,
 * so its frame is put back from the vector table that the core uses.
 *
 * The code alone tells which vector leads to a function, unless several do. Only then does a halt
 * need to read the exception number. */
#pragma once

#include "target/target.h"
#include "unwind/unwind.h"

typedef struct Handlers Handlers;

/* Starts from the ELF's table. The arguments must outlive the result; `image` may be NULL. */
Handlers *handlers_new(const Image *image, const Unwinder *unwinder, Target *target);
void handlers_free(Handlers *handlers);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Handlers, handlers_free)

/* Follows VTOR, to a table that the firmware has moved or changed. */
bool handlers_refresh(Handlers *handlers, GError **error);

/* The words of a table that is not the ELF's, and where they are; NULL if there is none. */
const uint32_t *handlers_moved_table(const Handlers *handlers, Span *span);

/* Whether samples must hold xPSR. A stack that could not be named without it turns this on. */
bool handlers_need_xpsr(const Handlers *handlers);

/* Returns `stack`, or a copy with the missing frames that lasts until the next call. It may read
 * the target, so call it while the core runs. NULL if the target failed. */
const Stack *handlers_restore(Handlers *handlers, const Stack *stack, const Registers *registers,
                              GError **error);
