/*
 * The true call stack, kept from the calls, returns and exceptions that the core executes.
 * It never reads the stack or any debug information, so it can judge an unwinder.
 *
 * A tail call replaces its caller. A BL into the middle of its own function is a jump, but in
 * assembly without sizes it is a call of a routine that has no symbol.
 */
#pragma once

#include "cpu/program.h"

typedef struct Shadow Shadow;

typedef struct {
    /* The next instruction to run if `is_pc`, and otherwise a return address (no Thumb bit). */
    uint32_t address;
    uint32_t sp;        /* At that instruction, or when the call was made. */
    bool is_pc;         /* The innermost frame, and each that an exception interrupted. */
    uint16_t exception; /* Of the handler that the frame belongs to; 0 in Thread mode. */
} ShadowFrame;

typedef struct {
    uint64_t calls;        /* By BL, BLX, tail call or exception. */
    uint64_t instructions; /* Its own, without its callees'. */
} ShadowCounts;

/* Where an exception's frame is, and what it resumes. */
typedef struct {
    uint32_t address;
    uint32_t pc, sp, lr;
    bool on_process_stack;
    bool returns_to_svc; /* The instruction at `lr` is one. */
} ShadowSuspension;

Shadow *shadow_new(const Program *program);
void shadow_free(Shadow *shadow);

void shadow_reset(Shadow *shadow);
void shadow_count(Shadow *shadow, uint32_t pc, unsigned instructions);
void shadow_call(Shadow *shadow, uint32_t return_address, uint32_t target, uint32_t sp);
void shadow_jump(Shadow *shadow, uint32_t from, uint32_t target, uint32_t sp);
/* The running code moved to another stack, and so has no callers any more. */
void shadow_abandon_stack(Shadow *shadow);
/* The same, if `sp` is back where the outermost call was made. A coroutine keeps its callers. */
void shadow_load_sp(Shadow *shadow, uint32_t sp);
void shadow_enter_exception(Shadow *shadow, unsigned exception, ShadowSuspension suspended);
/*
 * Goes on with whatever was suspended at that frame. Any other frame starts a new task, unless an
 * SVC leads to code that will return to another SVC. That is a system call on a stack of its own:
 * a tail call, which lasts until the caller's sp is back.
 */
void shadow_leave_exception(Shadow *shadow, ShadowSuspension resumed);

/*
 * Replaces the content of `frames` with ShadowFrames, innermost first. `process` describes the
 * frame at the PSP: once a handler has switched tasks, it is the new one that lies under it.
 */
void shadow_frames(const Shadow *shadow, uint32_t pc, uint32_t sp, ShadowSuspension process,
                   GArray *frames);

/* Parallel to the program's functions. */
const ShadowCounts *shadow_counts(const Shadow *shadow);
