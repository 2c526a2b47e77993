/* Takes one whole stack at a time from a core, learning from each how to halt it less next time.
 * A prediction that misses costs a wait, never a frame. */
#pragma once

#include "rtos/task.h"
#include "target/target.h"
#include "unwind/unwind.h"

typedef struct {
    bool failed;     /* every attempt met a link error or a reset, and the rest is invalid */
    CoreState found; /* unless running or sleeping, the core has not been left running for sure */
    bool is_held;    /* until sampler_release() */
    Snapshot snapshot;
    Stack stack;
} Sample;

/* Whether it shows the firmware at work or asleep. */
static inline bool sample_is_usable(const Sample *sample)
{
    return !sample->failed && !core_is_stopped(sample->found);
}

typedef struct Sampler Sampler;

/* `options` are those of `unwinder`. `image` may be NULL. */
Sampler *sampler_new(Target *target, const Image *image, const Unwinder *unwinder,
                     UnwindOptions options);
void sampler_free(Sampler *sampler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sampler, sampler_free)

/* What samples read besides, from now on. At most SAMPLER_MAX_EXTRAS spans, all readable. */
enum { SAMPLER_MAX_EXTRAS = PLAN_MAX_SPANS - 1 };
void sampler_also_read(Sampler *sampler, const Span *spans, size_t count);
void sampler_also_read_registers(Sampler *sampler, RegisterSet registers);

/* For a kernel whose running task's handle is at `current`, which
 * every sample must read. `name` is where a control block holds its task's name, if it does. From
 * now on a task is resumed only once its identity is in the snapshot. If its control block and
 * stack are those of none that was added, the sample `is_held`. */
void sampler_follow_tasks(Sampler *sampler, uint32_t current, Range name);

/* The latest sample's task, if its snapshot alone shows that; otherwise NULL. */
const Task *sampler_name_task(Sampler *sampler);

/* Names the task of the latest sample. On a target without guards, it must be permanent. */
void sampler_add_task(Sampler *sampler, const Task *task);

/* Halts, reads and resumes. The result lasts until the next call. NULL if the target failed. */
const Sample *sampler_take(Sampler *sampler, GError **error);

/* The same, but leaves the core halted, for the caller or the target's `close` to resume. */
const Sample *sampler_hold(Sampler *sampler, GError **error);

/* Finishes a sample that `is_held`. */
bool sampler_release(Sampler *sampler, GError **error);
