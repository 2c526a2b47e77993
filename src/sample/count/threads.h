/* Tells which thread goes on after a switch of stacks, whatever the kernel. Where the pc leaves
 * more than one, the core's registers decide. */
#pragma once

#include "sample/count/context.h"

typedef struct Threads Threads;

/* Both must outlive the result. */
Threads *threads_new(const CounterSetup *setup, const ContextSetup *contexts);
void threads_free(Threads *threads);

/* Ends all threads, and starts the one that runs from reset. */
Context *threads_reset(Threads *threads, const Block *first);

/* The thread of this number, brought up to date for `block`. */
Context *threads_resume(Threads *threads, const Block *block, unsigned number);

/* These need a core that is about to run `block`, in Thread mode. */

/* `thread` has moved to another stack. */
bool threads_note_stack(Threads *threads, Context *thread, GError **error);

/* `thread` ran last, and becomes the one that goes on, brought up to date for `block`. */
bool threads_switch(Threads *threads, Context **thread, const Block *block, StackSwitch *change,
                    GError **error);
