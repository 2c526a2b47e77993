/* The shadow stack of one thread, or of one run of a handler. */
#pragma once

#include "sample/count/call_tree.h"
#include "sample/count/counter.h"

typedef enum { ENTRY_CALL, ENTRY_BRANCH, ENTRY_JUMP } CallEntry; /* the last two are tail calls */

typedef struct {
    CallPath *path; /* on which its instructions run */
    CallEntry entry;
    uint32_t return_address;
    const Symbol *caller, *function; /* may be NULL */
    uint32_t address;                /* that was called */
    bool is_counted;                 /* not if it only goes on with its caller's source function */
    uint64_t start;                  /* the context's `executed` at that moment */
} OpenCall;

typedef struct Context Context;

/* Hears of each counted call, while that is the context's innermost one. */
typedef struct {
    const Image *image;
    CallTree *tree;
    void (*begin)(void *data, const Context *context);
    void (*end)(void *data, const Context *context, bool has_returned);
    void *data;
} ContextSetup;

struct Context {
    const ContextSetup *setup;
    unsigned number; /* of a thread; 0 for a handler */
    OpenCall *calls; /* outermost first, and at least one */
    size_t depth, capacity;
    const Block *last; /* that has run; where it led is known only once the next one does */
    uint64_t executed;
    /* While calls end only to make room for a tail call: the depth of that one. Otherwise 0. */
    size_t replaced_depth;
    bool is_switching; /* it has changed sp, and has yet to jump */
};

Context *context_new(const ContextSetup *setup, unsigned number, CallPath *root,
                     const Block *first);

/* Ends the calls that are still open. */
void context_free(Context *context, bool has_returned);

static inline OpenCall *context_top(const Context *context)
{
    return &context->calls[context->depth - 1];
}

/* Whether the code says that `address` can come next. */
bool context_expects(const Context *context, uint32_t address);

/* How many of its frames are in `function`, and could go on there. */
size_t context_count_frames(const Context *context, const Symbol *function);

/* Brings the stack up to date for `block` to run next. */
void context_follow(Context *context, const Block *block);

/* Ends calls, as a longjmp does, until at most `frames` are left in `function`. */
void context_unwind(Context *context, const Symbol *function, size_t frames);
