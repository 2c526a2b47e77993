/* Follows one task for --wall, if it can without a halt.
 *
 * One batch reads the words that give the task's state, then its context and stack, then the first
 * words again. If they are the same, and it was never current, it stayed blocked: the stack is
 * proven, and is remembered. If not, the look is not dropped, which would lose short waits. The
 * first words still tell which wait it was, and that one's stack is recalled. */
#pragma once

#include "sample/collector.h"

/* A task that is not running. Counted with g_rc_box. */
typedef struct {
    SampleState state;
    uint32_t saved_sp, object;
    StackExtent extent;
    size_t depth;
    StackFrame frames[];
} Wait;

typedef struct Tracker Tracker;

/* `setup` must outlive it. */
Tracker *tracker_new(const CollectorSetup *setup, const Task *task);
void tracker_free(Tracker *tracker);

const Task *tracker_task(const Tracker *tracker);

/* Whether the last look found the task ended, or its control block another's. */
bool tracker_is_gone(const Tracker *tracker);

/* Whether the task changes state so often that a batch cannot keep up with it. */
bool tracker_needs_halt(const Tracker *tracker);

/* A look while the core runs: appends the Spans to read, and later takes their words off the front
 * of `words`. Before the scheduler `has_started`, no task is current. */
void tracker_add_spans(const Tracker *tracker, GArray *spans);
bool tracker_take_words(Tracker *tracker, const uint32_t **words, bool has_started, GError **error);

/* A look at the memory of a halted core, which replaces the other. */
bool tracker_look_halted(Tracker *tracker, Target *memory, bool is_running, GError **error);

/* Once for each sample: borrows where the task waits, or NULL if it does not. `is_running` is what
 * the halt found. */
const Wait *tracker_settle(Tracker *tracker, bool is_running);
