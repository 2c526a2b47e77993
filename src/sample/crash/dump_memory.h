/* Fills a dump from a target's memory, and walks the stacks that it then holds. */
#pragma once

#include "target/dump/dump.h"
#include "unwind/unwind.h"

bool dump_holds(const Dump *dump, uint32_t address);

/* Adds the words from `start` up to `end`, or up to the first that cannot be read. */
bool dump_read_range(Target *target, uint64_t start, uint64_t end, Dump *dump, GError **error);

/* Walks from the registers in `snapshot`, to which it adds the dump's words as it needs them. */
void dump_walk(const Dump *dump, const Unwinder *unwinder, Snapshot *snapshot, Stack *stack);
