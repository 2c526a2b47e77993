/* Breakpoints that halt a core each time it enters one function. */
#pragma once

#include "elf/symbols.h"
#include "target/target.h"

/* A function has several entries if it is overloaded, static in several files, or cloned. */
enum { ENTRIES_MAX = 8 };

typedef struct {
    const char *name;
    size_t count;
    uint32_t address[ENTRIES_MAX];
} Entries;

bool entries_contain(const Entries *entries, uint32_t address);

/* Does nothing if it is there already, or if there is no room. */
void entries_add(Entries *entries, uint32_t address);

typedef struct {
    Target *target;
    Entries armed; /* none at first */
    /* An interrupt came before the first instruction, so the same entry will hit it again. */
    bool expects_repeat;
    uint32_t repeat_pc, repeat_sp;
    Snapshot snapshot;
} EntryBreakpoint;

/* Moves it to `entries`, or with NULL takes it away. The core may be running. */
bool entry_breakpoint_set(EntryBreakpoint *breakpoint, const Entries *entries, GError **error);

/* For a core that it has halted with `registers`: whether that entry has been reported before. */
bool entry_breakpoint_is_repeat(EntryBreakpoint *breakpoint, const Registers *registers);

/* For such a core: moves it as entry_breakpoint_set() does, steps off it, and resumes
 * it. */
bool entry_breakpoint_release(EntryBreakpoint *breakpoint, const Registers *registers,
                              const Entries *next, GError **error);

/* For a halted core: takes it away, steps, and brings `registers` up to date. */
bool entry_breakpoint_step(EntryBreakpoint *breakpoint, Registers *registers, GError **error);

/* Takes it away, and resumes a core that it has halted in the meantime. */
bool entry_breakpoint_finish(EntryBreakpoint *breakpoint, GError **error);
