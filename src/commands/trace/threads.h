/* The stacks of a capture window of trace: one for all handlers, and one for each thread. It
 * decides to which of them each event, and the time before it, belongs. */
#pragma once

#include "commands/trace/call_stack.h"

/* Where an event ran, as far as the hooks can tell. */
typedef struct {
    uint32_t task; /* the value of the task variable */
    bool on_psp;
} ThreadKey;

typedef struct {
    Task task;
    uint32_t generation; /* tells apart the tasks that have had the same value, one after another */
} TaskRoot;

/* For a value of the task variable in the events at hand; false if that is no task. `entry` is the
 * task's first function, if they show it. */
typedef bool (*FindTask)(void *data, uint32_t task, const TracedFunction *entry, TaskRoot *root);

typedef struct {
    TraceLog *log;
    TraceSites *sites;
    FindTask find_task; /* may be NULL */
    void *data;

    CallStack handlers;
    GPtrArray *threads;
    struct Thread *current; /* that runs, or that lies under the handlers; NULL if not known */
    uint32_t task;
    bool was_in_handler;
    uint64_t batch; /* the caller counts them; a task is looked up once in each */
} TraceThreads;

/* The first four members are the caller's to set. */
void trace_threads_init(TraceThreads *threads);
void trace_threads_clear(TraceThreads *threads);

/* Ends all open calls. */
void trace_threads_reset(TraceThreads *threads);

/* Opens the calls on `stack`, which was copied at `event` and has the hook as its first frame. */
void trace_threads_inherit(TraceThreads *threads, const Stack *stack, const TraceEvent *event,
                           ThreadKey key);

/* Gives the `cycles` that came before `event` to the call that spent them, or is false if that is
 * not known. */
bool trace_threads_charge(TraceThreads *threads, const TraceEvent *event, ThreadKey key,
                          uint64_t cycles);

/* No call that is open now will count as timed. */
void trace_threads_mark_uncertain(TraceThreads *threads);

/* Follows trace_threads_charge() for the same event. */
void trace_threads_apply(TraceThreads *threads, const TraceEvent *event);
