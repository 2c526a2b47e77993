/* Leaves one frame by one rule, and looks up what is known of a frame. */
#pragma once

#include "unwind/walk.h"

static const uint32_t LR_AT_RESET = 0xFFFFFFFF;

/* A return address may lie past its function's end. */
static inline uint32_t frame_position(const StackFrame *frame)
{
    return frame->address - (frame->kind == FRAME_CALLER);
}

/* These two give NULL if there is none. */
const Rule *walk_rule_at(const Walk *walk, uint32_t address);
const Rule *walk_rule_of_call(const Walk *walk, uint32_t return_address);

/* Of the last frame's function. NULL, and all false, if it has none. */
const CallNode *walk_last_node(const Walk *walk);
Origin walk_last_origin(const Walk *walk);
KernelRole walk_last_role(const Walk *walk);

bool walk_follows_call(const Walk *walk, uint32_t address);

/* Whether `lr` follows a call that can have led to `function`. */
bool walk_may_return_to(const Walk *walk, uint32_t lr, const CallNode *function);

/* Leaves the last frame: the registers and sp become those that its function was entered with.
 * A `return_address` that is not 0 is known already. */
bool walk_apply_rule(Walk *walk, const Rule *rule, uint32_t *return_address);

/* The same by a rule that knows no return address. */
bool walk_leave_frame(Walk *walk, const Rule *rule);

/* Whether `rule` would give `function` a return address that it can have. This may read a word
 * that belongs to no frame. Returns false only if the snapshot lacks something. */
bool walk_try_rule(const Walk *walk, const Rule *rule, const CallNode *function, bool *fits);
