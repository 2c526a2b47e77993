/* Counts every instruction and every call on QEMU, in place of the sampling loop. Its samples are
 * single instructions, weighted by how often they ran on that stack. */
#pragma once

#include "sample/collector.h"
#include "sample/passes.h"

/* Times and costs are in instructions. */
typedef struct {
    uint32_t function; /* the address that was called */
    const Task *task;  /* may be NULL */
    bool in_handler;
    unsigned thread; /* numbers the threads, on each of which calls nest */
    uint64_t time;
    /* At its end: */
    uint64_t cost;     /* with its callees, and without handlers and other threads */
    bool has_returned; /* and was not left by a longjmp, a throw or the end of the run */
} CountedCall;

/* Both functions or neither are NULL. */
typedef struct {
    void (*begin)(void *data, const CountedCall *call);
    void (*end)(void *data, const CountedCall *call);
    void *data;
} CallListener;

/* All that it points to must outlive the counter. */
typedef struct {
    const Cores *cores; /* one, from qemu_counting_open() */
    const Image *image;
    const Unwinder *unwinder;
    UnwindOptions unwind;
    const Rtos *rtos; /* may be NULL */
    Profile *profile;

    double duration;    /* or INFINITY */
    uint64_t max_calls; /* or UINT64_MAX */
    /* If not NULL, only whole passes count, and each one's samples come just before its cost. */
    const PassOptions *passes;
    CallListener calls;
} CounterSetup;

/* Whether the firmware has a semihosting call, without which it cannot exit. */
bool counter_may_see_exit(const Image *image);

typedef struct InstructionCounter InstructionCounter;

/* Free it only once the target is closed, since a check for a crash may let that run on. */
InstructionCounter *counter_new(const CounterSetup *setup);
void counter_free(InstructionCounter *counter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(InstructionCounter, counter_free)

/* As loop_run(). */
bool counter_run(InstructionCounter *counter, Poller poller, GError **error);

PassFindings counter_pass_findings(const InstructionCounter *counter);

/* After the run: borrows the StackFrames, innermost first, if it ended in a lockup. Otherwise NULL.
 * Where the core was stopped, an address is only that of some instruction nearby. */
const GArray *counter_lockup_stack(const InstructionCounter *counter);

/* After the run: fails if it ended in a pass that hangs, which would otherwise just be left out. */
bool counter_check_last_pass(const InstructionCounter *counter, GError **error);
