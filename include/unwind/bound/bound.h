/* The most that each stack can be used, from the firmware's code alone. */
#pragma once

#include "elf/image.h"

#define NO_BOUND ((int64_t)-1)

/* These stand where a function's name can. */
#define OUTSIDE_NAME "[outside]"       /* all code that no ELF holds */
#define NEW_VECTORS_NAME "[installed]" /* calls the handlers that are installed at run time */

typedef enum {
    CLAIM_TASK,      /* it is a task's entry, with a stack of `number` bytes, or 0 if unknown */
    CLAIM_CALLS,     /* its pointers lead only to `callees`, and to what the ELF proves */
    CLAIM_RECURSION, /* at most `number` calls of it are under way at once */
    CLAIM_DEPTH,     /* it takes at most `number` bytes, with all that it calls */
    CLAIM_PRIORITY   /* handlers with the same `number` do not interrupt each other */
} ClaimKind;

/* What the user knows of some functions. Names may hold the wildcards * and ?. */
typedef struct {
    ClaimKind kind;
    char *text; /* how it was put, for messages */
    char *function;
    char **callees;
    uint32_t number;
} Claim;

typedef struct {
    GArray *claims;
    unsigned nesting; /* how many handlers of configurable priority can be active; 0 for all */
    /* NULL, or the calls that were seen in runs: a caller's shown name to a set of its callees'. */
    GHashTable *seen_calls;
} BoundSetup;

typedef enum { BOUND_MAIN, BOUND_HANDLER, BOUND_TASK } BoundKind;

typedef struct {
    char *name; /* a function's, or in brackets what else is on the stack */
    int64_t bytes;
    bool is_function;
    uint32_t entry; /* if so */
} PathStep;

typedef struct {
    BoundKind kind;
    char *name;    /* of a main stack, or else of the function that it starts with */
    char *task;    /* the name that its task is created with; may be NULL */
    uint32_t size; /* 0 if unknown */
    int64_t bound;
    GArray *path;          /* PathSteps that add up to the bound; empty if there is none */
    GPtrArray *unresolved; /* sentences that say why there is none */
} StackBound;

typedef struct {
    char *name;
    uint32_t entry;
    int64_t frame; /* NO_BOUND if it could not be followed */
    int64_t bound; /* with all that it calls, and no exception */
} FunctionBound;

typedef struct {
    GArray *stacks;
    GArray *functions;
    GPtrArray *assumptions; /* each completes "It is assumed that" */
    GPtrArray *unlisted;    /* sentences on tasks that `stacks` may lack */
    GArray *wanted; /* Claims, with only a kind and a function, that stacks lack for a bound */
} Bounds;

/* Whether a kernel calls its tasks' entries from the function of this name. */
bool is_task_wrapper(const char *name);

/* Fails if a claim names no function, or the image has no vector table. */
Bounds *bounds_new(const Image *image, const BoundSetup *setup, GError **error);
void bounds_free(Bounds *bounds);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Bounds, bounds_free)
