/* Says whose a control block was at some moment, although it is read only afterwards and may have
 * changed hands since. In order of preference, that is sure
 *  - if the core is still halted, or the name does not depend on the block's contents;
 *  - if the name's words were read at that moment, and are those of a task seen there before;
 *  - if the kernel counts its changes, and has counted none;
 *  - if the block is as it was before, and many looks have shown no task there to be short-lived.
 */
#pragma once

#include "rtos/rtos.h"

typedef struct TaskBlocks TaskBlocks;

TaskBlocks *task_blocks_new(const Rtos *rtos, Target *target);
void task_blocks_free(TaskBlocks *blocks);

/* The calls that follow ask about a moment that has just passed. `snapshot`, which may be NULL, has
 * what was read then. The Tasks of the last moment are no longer valid. */
void task_blocks_start_moment(TaskBlocks *blocks, const Snapshot *snapshot, bool is_halted);

/* `task` becomes NULL if `handle` leads to none. `sp` and `entry` are the task's stack pointer and
 * first function as its stack showed them, or 0. */
bool task_blocks_find(TaskBlocks *blocks, uint32_t handle, uint32_t sp, uint32_t entry,
                      const Task **task, GError **error);

/* Whether the answer about `handle`, or every answer about this moment, is sure without a halt. */
bool task_blocks_was_known(const TaskBlocks *blocks, uint32_t handle);
bool task_blocks_were_known(const TaskBlocks *blocks);

/* Of all the kernel's tasks, the one on whose stack `sp` is, or NULL. */
bool task_blocks_find_holder(TaskBlocks *blocks, uint32_t sp, const Task **task, GError **error);

/* Reads every task, so that no first sample of one is unsure. */
bool task_blocks_learn_all(TaskBlocks *blocks, GError **error);

/* The names in the blocks that were reused last, at most `max_count`. Returns how many. */
size_t task_blocks_name_spans(const TaskBlocks *blocks, Span *spans, size_t max_count);

/* Whether a task has been seen to come or go since the first look. */
bool task_blocks_have_changed(const TaskBlocks *blocks);
