/* The open calls of one stack, kept from the events of trace hooks.
 *
 * Entries and exits are not simply paired, since longjmp and exceptions skip exits. Each event
 * says where on the stack it happened, and that decides which calls are still open. */
#pragma once

#include "commands/trace/sites.h"
#include "profile/calls.h"

typedef struct {
    const TracedFunction *function;
    bool is_entry;
    bool is_last; /* of the events that are known to follow each other without a gap */
    unsigned exception;
    uint32_t sp;
    /* The sp of the caller of the function that holds the code; a lower bound unless `is_sized`. */
    uint32_t frame_end;
    bool is_sized;
    bool is_tail_call;
    const Site *hook;   /* where the hook was called; NULL for a tail call, or in unknown code */
    const Site *caller; /* where the holder of that code was called; NULL if nowhere known */
    bool has_no_caller; /* it is a handler or the first function of a task */
} TraceEvent;

/* What all the stacks of a trace share. */
typedef struct {
    Profile *profile;
    Symbolizer *symbolizer;
    unsigned core;
    Calls *calls;
    bool can_jump;
    uint64_t now;   /* for the events of `calls` */
    double seconds; /* for samples */
} TraceLog;

typedef struct {
    TraceLog *log;
    uint32_t track;
    bool is_handlers;
    bool has_task;
    Task task;
    bool is_complete; /* no call is open but those in `open` */
    GArray *open;     /* outermost first */
} CallStack;

/* `task` may be NULL. */
void call_stack_init(CallStack *stack, TraceLog *log, uint32_t track, const Task *task);

/* Moves the open calls to another task, and to another track. */
void call_stack_move(CallStack *stack, uint32_t track, const Task *task);

/* Ends the open calls, which will not be seen to return. */
void call_stack_clear(CallStack *stack);

/* A frame that was found on a copy of the stack. */
typedef struct {
    const Site *site;
    uint32_t sp;
    bool is_root;           /* of a handler or a thread */
    bool is_shown_unhooked; /* although it has no hooks */
    bool skips_innermost;   /* which has not been entered yet, or has been left */
} FoundFrame;

/* Opens the calls of a frame that lies inside all the open ones. */
void call_stack_inherit(CallStack *stack, FoundFrame frame);

/* Opens the call that `event` ends, whose frame is gone since the hook was tail-called. */
void call_stack_inherit_exiting(CallStack *stack, const TraceEvent *event);

/* `event` is an element of an array, in which it may look ahead as far as `is_last`. */
void call_stack_apply(CallStack *stack, const TraceEvent *event);

/* Gives time to the innermost call. False if none is open. */
bool call_stack_charge(CallStack *stack, uint64_t cycles);

/* Some time of the open calls has not been measured, so they do not count as timed. */
void call_stack_mark_uncertain(CallStack *stack);

/* Whether `event` lies among the open calls' frames, or is called straight from the innermost. */
bool call_stack_holds(const CallStack *stack, const TraceEvent *event);

/* Whether `event` cannot have happened on this stack. */
bool call_stack_excludes(const CallStack *stack, const TraceEvent *event);
