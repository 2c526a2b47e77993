/* Follows the core from block to block, through exceptions, resets and switches of threads. */
#pragma once

#include "sample/count/context.h"

typedef struct Shadow Shadow;

/* Both must outlive the result. */
Shadow *shadow_new(const CounterSetup *setup, const ContextSetup *contexts);

/* Ends the calls that are still open. */
void shadow_free(Shadow *shadow);

/* NULL before the first block. */
Context *shadow_running(const Shadow *shadow);

/* For a core that is about to run the code at `address`. */
bool shadow_find_mode(Shadow *shadow, uint32_t address, bool *in_handler, GError **error);

/* Returns the context in which `block` runs, whose `last` the caller must then set. */
Context *shadow_enter(Shadow *shadow, const Block *block);

/* The same for a core that is about to run `block`, amid a switch of stacks. */
bool shadow_arrive(Shadow *shadow, const Block *block, StackSwitch *change, GError **error);

/* The same for a thread that a handler has switched to, by its number. */
void shadow_resume(Shadow *shadow, const Block *block, unsigned thread);

/* A new array of StackFrames, innermost first, through every handler. */
GArray *shadow_backtrace(const Shadow *shadow);
