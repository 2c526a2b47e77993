/* Reads from a target the code that unwind/outside.h asks for. */
#pragma once

#include "target/dump/dump.h"
#include "unwind/unwind.h"

/* As unwinder_learn_outside(). Call it only once the core runs again. */
bool outside_reader_learn(Target *target, const Unwinder *unwinder, const Stack *stack);

/* Adds all that has been read, so that the dump gives the same walk. */
void outside_reader_add_to_dump(const Unwinder *unwinder, Dump *dump);
