/* Finds a panic or a failed assertion on a stack, and its message. */
#pragma once

#include "sample/crash/last_words.h"
#include "unwind/analysis/call_arguments.h"

enum { PANIC_MAX_TEXT = 512 };

/* Where a message's parts are. */
typedef struct {
    Target *target;
    const Image *image;
} Firmware;

/* The outermost, if there are several. Its text is raw. */
Panic panic_find(Firmware firmware, const Stack *stack, const Registers *registers);

/* Fills in the place and the message, if `address` holds a core::panic::PanicInfo. */
void rust_panic_read(Firmware firmware, uint32_t address, Panic *panic);
