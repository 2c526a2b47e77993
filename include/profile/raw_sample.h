/* What every mode emits, and the sinks that take it. A raw sample holds addresses and no names. */
#pragma once

#include "elf/source.h"
#include "rtos/rtos.h"
#include "unwind/unwind.h"

typedef enum {
    STATE_RUNNING,
    STATE_ASLEEP, /* the core is in WFI or WFE */
    STATE_READY,  /* the task could run, and another does */
    STATE_WAITING /* the task is blocked or suspended */
} SampleState;

typedef enum {
    EXTENT_WHOLE,
    EXTENT_TRUNCATED, /* outer frames are missing */
    EXTENT_LEAF       /* the mode sees no callers */
} StackExtent;

/* A trace knows calls, not places. Each of its frames stands for just one of the functions that
 * are inlined in each other at the frame's address. */
typedef struct {
    uint8_t level;   /* 0 is the function that holds the code, and 1 is inlined in that */
    bool is_inlined; /* this call of it was, which `level` does not tell */
} TracedCall;

/* What it points to lasts only as long as the call to the sink. */
typedef struct RawSample {
    double time;         /* seconds since the run began */
    double weight;       /* 1, a trace's cycles, or how often a counted instruction ran */
    uint64_t call_count; /* how many of those runs began a call */
    bool in_burst;       /* read in one burst with the sample before it, so not independent of it */

    unsigned core;
    bool is_multicore; /* the run samples other cores too */
    const Task *task;  /* at the root, or NULL; a recording keeps its handle, name and `is_idle` */
    uint32_t argument; /* of an async task's poll function, which tells its instance; or 0 */
    SampleState state;
    unsigned exception;   /* the active one; 0 in Thread mode, or if the mode did not read it */
    bool is_handler_root; /* the stack begins with a handler, and not with what it interrupted */

    StackExtent extent;
    size_t depth;             /* may be 0 for a core that sleeps, or a truncated stack */
    const StackFrame *frames; /* innermost first; a recording keeps their kinds and addresses */
    const TracedCall *calls;  /* in a trace, one for each frame; otherwise NULL */

    /* An async task that is not being polled has these, innermost first, and no frames. */
    size_t await_count;
    const SourceFrame *awaits;
} RawSample;

/* It is called while the core runs, so it may be slow. */
typedef struct {
    void (*add)(void *data, const RawSample *sample);
    void *data;
} SampleSink;
