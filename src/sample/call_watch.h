/* Follows one call from its entry to its return, with breakpoints. */
#pragma once

#include "sample/handler_exit.h"

typedef struct {
    uint32_t return_address;
    uint32_t sp;
} CallFrame;

/* After so many more entries during a call, as in a recursion, the others pass unseen. */
enum { MAX_INNER_CALLS = 16 };

/* Set the first three members once. */
typedef struct {
    const Image *image;
    const Entries *entries;
    bool has_kernel;

    Entries stops;        /* where the core is to halt next */
    bool is_doubtful;     /* a longjmp may have left the call, and a later one have returned */
    bool has_missed_call; /* ever: another task's call may have outlasted the one followed */

    RunningHandler handler; /* its exception is 0 unless the call ends a handler */
    CallFrame call;
    bool may_switch_tasks;
    bool watches_entries;
    CallFrame inner[MAX_INNER_CALLS]; /* the calls that began during it, and are still open */
    size_t inner_count;
    size_t inner_entries;
} CallWatch;

typedef enum { CALL_GOES_ON, CALL_HAS_RETURNED, CALL_WAS_LEFT } CallState;

/* The first is for a core that is halted at an entry, and the second for one at any of the `stops`.
 * Both may step, and keep `registers` up to date. */
bool call_watch_begin(CallWatch *watch, EntryBreakpoint *breakpoint, Registers *registers,
                      CallState *state, GError **error);
bool call_watch_serve(CallWatch *watch, EntryBreakpoint *breakpoint, Registers *registers,
                      CallState *state, GError **error);
