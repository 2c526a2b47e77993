/* One way of getting samples from one core into a profile: a mode. The loop says when. */
#pragma once

#include "rtos/rtos.h"
#include "sample/symbolizer.h"
#include "session/activity.h"
#include "session/entry_breakpoint.h"

/* All that it points to must outlive the collector. */
typedef struct {
    Target *target;
    Activity *activity;
    int core;           /* -1 unless several are sampled */
    const Image *image; /* may be NULL */
    const Unwinder *unwinder;
    UnwindOptions unwind;
    Symbolizer *symbolizer;
    Profile *profile;
    const Rtos *rtos; /* may be NULL */
    unsigned core_number;
    /* May be NULL. Halt mode shows it each sample, and the task at its root or NULL. */
    void (*observe)(void *data, const Stack *stack, StackId named, const Task *task);
    void *observer_data;
    const Entries *pass_end; /* a core that stands at one of these has left its pass */
} CollectorSetup;

typedef struct Collector Collector;

typedef struct {
    /* Adds up to `count` samples, dated `time`, or counts them in the run as failed. Adds none if
     * `found` comes out as CORE_HALTED or CORE_LOCKED_UP. */
    bool (*collect)(Collector *collector, double time, size_t count, CoreState *found,
                    GError **error);
    /* Puts back what it changed on the target, and frees `collector`. */
    bool (*close)(Collector *collector, GError **error);
} CollectorOps;

/* The first member of each mode's own structure. */
struct Collector {
    const CollectorOps *ops;
    CollectorSetup setup;
    size_t burst; /* the most samples that one call gives */
};

/* Halts, reads and resumes: whole stacks. */
Collector *halt_collector_new(const CollectorSetup *setup, GError **error);

/* Reads DWT_PCSR: no halts, and leaf functions only. */
Collector *pc_collector_new(const CollectorSetup *setup, GError **error);
