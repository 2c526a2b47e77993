/* Says which task a stack belongs to, reading as little of the target as it can. */
#pragma once

#include "profile/raw_sample.h"

static const Task TASK_UNKNOWN = { .name = "?" };

/* For one core. A Task that it returns is valid until the next call. */
typedef struct Tasks Tasks;

Tasks *tasks_new(const Rtos *rtos, const Image *image, Target *target, unsigned core);
void tasks_free(Tasks *tasks);

/* Reads every task, while the core runs. Without it, the first sample of each is not sure. */
bool tasks_learn_all(Tasks *tasks, GError **error);

/* The task at the root of `stack`, or NULL, for a core that is still halted. `current` is the
 * kernel's current handle, or 0. `in_handler` is whether the innermost frame is a handler's. */
bool tasks_find_root(Tasks *tasks, const Stack *stack, bool in_handler, uint32_t current,
                     const Task **task, GError **error);

/* The same for a stack that was taken with `snapshot`, and whose core may have run on since. */
bool tasks_recall_root(Tasks *tasks, const Stack *stack, const Snapshot *snapshot, bool is_halted,
                       uint32_t current, const Task **task, GError **error);

/* Copies the tasks whose handles were current a moment ago. One that is not sure is TASK_UNKNOWN,
 * and where a handle leads to none the name is empty. */
bool tasks_recall(Tasks *tasks, const uint32_t *handles, size_t count, Task *found, GError **error);

/* Whether the last root was sure, or would have been with the core running. If not, the control
 * block may have changed hands before it was read. */
bool tasks_root_was_known(const Tasks *tasks);

/* What a halt should read besides the current handle, so that the next root is sure: the names in
 * reused control blocks. Returns how many spans there are. */
size_t tasks_halt_spans(const Tasks *tasks, Span *spans, size_t max_count);

/* Whether a task has been seen to come or go. */
bool tasks_have_changed(const Tasks *tasks);

/* Puts `sample` on `task`, which may be NULL. A handler in which a kernel idles is no interrupt. */
void sample_set_task(RawSample *sample, const Task *task);

/* If `stack` is in such a handler, ends it there: no task was interrupted. */
void stack_end_at_idle_handler(Stack *stack, const Rtos *rtos, uint32_t current);

/* The frame at which handlers interrupted a thread on the process stack, or NULL. */
const StackFrame *stack_interrupted_process(const StackFrame *frames, size_t depth);
