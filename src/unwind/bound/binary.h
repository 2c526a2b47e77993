/* What following all of the firmware's code has found.
 *
 * The unwinder's analysis may guess, since a walk checks each step against the stack. Nothing
 * checks a bound, so this one errs only upwards, and names what it cannot follow. */
#pragma once

#include "unwind/bound/cells.h"
#include "unwind/bound/objects.h"

enum { ARGUMENT_REGISTERS = 4 };

typedef enum {
    CALL_DIRECT,
    CALL_POINTER,
    CALL_POINTER_JUMP, /* a tail call, or a computed goto */
    CALL_SUPERVISOR
} CallKind;

/* A call, or a jump to another routine. */
typedef struct {
    CallKind kind;
    uint32_t address;
    uint32_t depth;   /* the bytes that the caller then has on the stack */
    uint32_t target;  /* an address if it is direct, and else a CellId */
    CellId arguments; /* of a call by pointer: the first of a cell for each of r0 to r3 */
} Call;

static inline bool call_is_by_pointer(const Call *call)
{
    return call->kind == CALL_POINTER || call->kind == CALL_POINTER_JUMP;
}

typedef enum {
    OBSTACLE_NONE,
    OBSTACLE_ALLOCA,
    OBSTACLE_GROWS,
    OBSTACLE_NEW_STACK,
    OBSTACLE_UNBALANCED,
    OBSTACLE_JUMP,
    OBSTACLE_INSTRUCTION,
    OBSTACLE_TOO_LARGE
} Obstacle;

/* All the code that one entry leads to without a call. */
typedef struct {
    uint32_t entry;
    uint32_t frame;        /* the most that it has on the stack, in bytes */
    uint32_t helper_frame; /* the same, with that of a helper which jumps through a table for it */
    GArray *calls;
    Obstacle obstacle; /* the first that kept it from being followed */
    uint32_t obstacle_address;
    bool returns;
    bool is_fragment; /* it works on its caller's frame, so it is followed as part of each caller */
    bool is_done;
    bool is_presumed;  /* a caller took it for an ordinary function before it was done */
    struct Term *exit; /* r0 to r12 when it returns */
} Routine;

/* A call that starts a task. */
typedef struct {
    const struct TaskCreator *creator;
    uint32_t caller, address;
    CellId entry;
    uint32_t name, size; /* its arguments, or 0 where they are not constant */
} Creation;

/* A call that hands a library a function for later. */
typedef struct {
    const struct Registrar *registrar;
    CellId function;
} Registration;

typedef struct {
    const Image *image;
    Objects *objects;
    Cells *cells;
    GHashTable *routines; /* by entry */
    GArray *creations, *registrations;
    GHashTable *literals;   /* a set of the addresses of words that only code reads */
    GHashTable *anchors;    /* an address from which code reaches other objects, to their Range */
    uint32_t saved_context; /* the most that a handler puts below the PSP */
    bool lends_psp;         /* the PSP is passed on, so there may be more */
    bool sets_psp;
    bool has_fpu; /* some code uses its registers */
    bool is_secure;
    bool exceeds_armv6m; /* some instruction is not of that architecture */

    /* For routine.c. */
    struct Library *library;
    bool has_throws;
    GQueue postponed;
    size_t steps_left;
    unsigned nesting;
} Binary;
