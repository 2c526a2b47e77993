/* One stack of one core, through every exception frame, with what explains it. */
#pragma once

#include "rtos/rtos.h"
#include "sample/crash/last_words.h"
#include "target/dump/dump.h"
#include "unwind/unwind.h"

/* Why frames may be missing in the middle of a backtrace. */
typedef enum {
    BREAK_NONE,
    BREAK_LOCKUP,      /* the pc is lost */
    BREAK_NOT_STACKED, /* the core could not write an exception frame */
    BREAK_OVERRUN      /* frames lay beyond the end of their stack, and did not survive there */
} BacktraceBreak;

typedef struct {
    bool is_certain; /* otherwise the rest means nothing */
    bool is_task;
    char name[TASK_NAME_BYTES]; /* the task's, a MainStack's, or "process" */
    Range range;                /* empty unless both ends are known */
} Overflow;

typedef struct {
    Dump *dump; /* the registers, and the memory that was read */
    Stack stack;
    BacktraceBreak broken_by;
    Stack outer; /* the frames beyond the break that are certain; often none */
    Overflow overflow;
    LastWords last_words;
} Backtrace;

/* Reads more while the core is halted, and may add it to the backtrace's dump. */
typedef struct {
    bool (*read)(void *data, Backtrace *backtrace, GError **error); /* may be NULL */
    void *data;
} BacktraceHook;

typedef struct {
    const Image *image; /* may be NULL */
    const Unwinder *unwinder;
    UnwindOptions unwind;
    bool whole_stacks; /* also read what this walk does not need, and another one might */
    BacktraceHook hook;
} BacktraceOptions;

/* Leaves the core running, halted or locked up, as it was. */
Backtrace *backtrace_take(Target *target, const BacktraceOptions *options, GError **error);

/* The same, but it is no failure if resets or the firmware's end leave `*result` NULL. */
bool backtrace_try(Target *target, const BacktraceOptions *options, Backtrace **result,
                   GError **error);

void backtrace_free(Backtrace *backtrace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Backtrace, backtrace_free)
