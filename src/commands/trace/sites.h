/* What the code says about the places from which hooks and traced functions are called. */
#pragma once

#include "profile/symbolizer.h"

typedef struct TraceSites TraceSites;

/* There is one for each function, with all its copies, so they are compared as pointers. */
typedef struct {
    ProfileFrame identity; /* its name and definition */
    uint32_t address;      /* where it was first seen, */
    uint8_t level;         /* and how deeply it is inlined there */
    FrameId frames[2];     /* by whether it is inlined */
} TracedFunction;

/* A place in the code. Its functions are the innermost inlined one first, and the one that holds
 * the code last. */
typedef struct {
    size_t depth;
    const TracedFunction **functions;
    bool *has_hooks;   /* for each of them */
    bool has_source;   /* debug information would have shown inlined functions */
    bool follows_call; /* as a true return address does */
    bool enters;       /* it follows the entry hook of the function that holds it */
    bool leaves;       /* it follows the exit hook of the innermost function */
    bool may_jump;     /* that function can be left by longjmp or a throw, with no hook between */
    /* The bytes from sp up to the caller's sp, once the call has returned; 0 if not known. */
    uint32_t frame_size;
} Site;

TraceSites *trace_sites_new(const Image *image, const Unwinder *unwinder, Symbolizer *symbolizer);
void trace_sites_free(TraceSites *sites);

/* The function that a hook was told of. */
const TracedFunction *trace_sites_function(TraceSites *sites, uint32_t address);

/* The call that returns to `address`; NULL outside the functions of the image. */
const Site *trace_sites_call(TraceSites *sites, uint32_t address);

/* The same for the instruction at `address`. */
const Site *trace_sites_instruction(TraceSites *sites, uint32_t address);

/* Whether a function can be left without its exit hook: by longjmp, or by a C++ exception. */
bool trace_sites_can_jump(const TraceSites *sites);

static inline const TracedFunction *site_holder(const Site *site)
{
    return site->functions[site->depth - 1];
}

static inline bool site_holder_has_hooks(const Site *site)
{
    return site->has_hooks[site->depth - 1];
}
