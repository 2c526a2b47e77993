/* What, by the ELF alone, will keep firmware from being profiled well. */
#pragma once

#include "unwind/analysis/audit.h"
#include "unwind/unwind.h"

typedef enum {
    SEVERITY_ERROR,   /* stacks will be wrong or lost wholesale, or the firmware is broken */
    SEVERITY_WARNING, /* some samples will be truncated, or say less than they could */
    SEVERITY_NOTE     /* likely harmless, or matters only to another unwinding method */
} Severity;

typedef struct {
    Severity severity;
    const char *kind;       /* a fixed word for scripts, such as "unknown-instruction" */
    const Symbol *function; /* NULL if it concerns the whole build */
    uint32_t address;       /* in `function` */
    char *problem;          /* a phrase; it follows the function's name if there is one */
    char *fix;
} Finding;

typedef enum {
    TRUST_NONE,   /* not built for the r7 walk */
    TRUST_PARTLY, /* truncated at some functions, such as prebuilt libraries */
    TRUST_CALLS   /* every function that makes a call has a frame record */
} WalkTrust;

typedef struct {
    GArray *list; /* of Finding, the most severe first */
    size_t functions, functions_with_gaps, functions_without_cfi;
    FrameRecordCounts records;
    WalkTrust trust;
    bool zeroes_r7;
} Findings;

/* Judges `image`, which must outlive the result, for sampling with `method`. */
Findings *findings_new(const Image *image, UnwindMethod method);
void findings_free(Findings *findings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Findings, findings_free)
