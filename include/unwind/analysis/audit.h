/* What the code alone says about how well its stacks can be walked. */
#pragma once

#include "elf/symbols.h"
#include "unwind/gap.h"

typedef struct Audit Audit;

/* Analyses all the code. `image` must outlive the result, which owns what the queries return. */
Audit *audit_new(const Image *image);
void audit_free(Audit *audit);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Audit, audit_free)

/* A function with instructions at which UNWIND_AUTO gives a truncated stack. */
typedef struct {
    const Symbol *function;
    GapCause cause;     /* at `address` */
    uint32_t address;   /* of the first such instruction */
    uint32_t affected;  /* how many there are */
    uint32_t total;     /* the function's instructions */
    bool hides_callers; /* one is a call, so samples in the callee are truncated too */
    /* The core passes in an instant, as in a context switch, or only before or after main(). */
    bool is_negligible;
} Gap;

/* Sorted by address. Roots, such as the reset handler and tasks' functions, have no gaps. */
const Gap *audit_gaps(const Audit *audit, size_t *count);

/* How the functions use r7. The r7 walk goes on only through those that make a frame record. */
typedef struct {
    size_t with_record;    /* r7 points at the caller's r7 and the return address */
    size_t misplaced;      /* r7 points elsewhere in the frame, as GCC's frame pointer does */
    size_t without_record; /* the others that make calls: the walk ends at them */
    const Symbol *example; /* the largest of `misplaced` and `without_record`, or NULL */
    /* Whether main, or without one most functions that make calls, makes a record. False means
     * that the firmware was not built for the r7 walk; true still leaves prebuilt libraries. */
    bool is_built_for_walk;
    bool is_by_gcc_alone;
} FrameRecordCounts;

FrameRecordCounts audit_records(const Audit *audit);

/* Whether the reset handler passes control on with r7 = 0. */
bool audit_zeroes_r7(const Audit *audit);

typedef enum {
    INSTRUMENTED_BY_COUNTER, /* -fprofile-instr-generate: the update overwrites registers */
    INSTRUMENTED_BY_HOOK     /* -finstrument-functions: the call overwrites lr and arguments */
} Instrumentation;

typedef struct {
    const Symbol *function;
    Instrumentation kind;
} InstrumentedNaked;

/* Naked functions that the compiler has broken by putting code before their body. */
const InstrumentedNaked *audit_instrumented_naked(const Audit *audit, size_t *count);
