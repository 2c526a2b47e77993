/* One stack of one core, through every exception frame, with what explains it. */
#pragma once

#include "target/dump/dump.h"
#include "unwind/unwind.h"

typedef struct {
    Dump *dump; /* the registers, and the memory that was read */
    Stack stack;
    bool has_gap; /* a lockup has lost the pc: frames may be missing after the first */
} Backtrace;

typedef struct {
    const Image *image; /* may be NULL */
    const Unwinder *unwinder;
    UnwindOptions unwind;
    bool whole_stacks; /* also read what this walk does not need, and another one might */
} BacktraceOptions;

/* Leaves the core running, halted or locked up, as it was. */
Backtrace *backtrace_take(Target *target, const BacktraceOptions *options, GError **error);

/* The same, but it is no failure if resets or the firmware's end leave `*result` NULL. */
bool backtrace_try(Target *target, const BacktraceOptions *options, Backtrace **result,
                   GError **error);

void backtrace_free(Backtrace *backtrace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Backtrace, backtrace_free)
