/* What is known of functions in common libraries and kernels, by their names. */
#pragma once

#include "elf/symbols.h"

typedef enum {
    TRAIT_LONG_JUMP = 1 << 0, /* loads sp to go back to a frame that is still on the stack */
    TRAIT_SET_JUMP = 1 << 1,
    TRAIT_NO_RETURN = 1 << 2,
    TRAIT_START_UP = 1 << 3, /* whatever it puts into sp is the top of the main stack */
    TRAIT_COPIES = 1 << 4,   /* as memcpy does */
    TRAIT_FILLS = 1 << 5,    /* as memset does */
    TRAIT_TASK_WRAPPER = 1 << 6,
    TRAIT_NO_STREAM = 1 << 7, /* newlib keeps it at an offset that a stream's function also has */
    TRAIT_SETS_SIGNAL = 1 << 8,
    TRAIT_TASK_EXIT = 1 << 9, /* a task's entry would return to it */
    TRAIT_ENDS_TASK = 1 << 10
} Trait;

enum { NO_ARGUMENT = -1 };

typedef struct TaskCreator {
    const char *function;
    int entry, name, size; /* the numbers of these arguments */
    unsigned size_unit;
    const char *wrapper; /* calls the entry; may be NULL */
    bool starts_core;
    bool takes_structure; /* its first argument points to the others */
} TaskCreator;

/* A task that a kernel makes for itself, by a call that may have been inlined. */
typedef struct {
    const char *function;
    const char *name; /* may be NULL */
    const char *if_linked;
    const char *const *stacks; /* the names that its stack's array goes by; may be NULL */
} KernelTask;

typedef enum {
    CALLBACK_NONE,
    CALLBACK_HANDLER,
    CALLBACK_ALARM,
    CALLBACK_DRIVER,
    CALLBACK_PRINTER,
    CALLBACK_INPUT
} CallbackKind;

/* A function that is given a callback. */
typedef struct Registrar {
    const char *function;
    CallbackKind kind;
    int argument;    /* counted in words */
    unsigned fields; /* if it is a structure: how many of its first words are callbacks */
} Registrar;

typedef struct Library Library;

Library *library_new(const Image *image);
void library_free(Library *library);

/* These are of the function that starts at `entry`. */
bool library_has_trait(const Library *library, uint32_t entry, Trait trait);
const TaskCreator *library_task_creator(const Library *library, uint32_t entry);
const Registrar *library_registrar(const Library *library, uint32_t entry);

/* The only functions that a library calls through the pointers in its own structures. */
typedef struct {
    /* Patterns; both end with NULL. A variable stands for the functions that call through it. */
    const char *const *callers, *const *callees;
    const char *assumption;
    const char *if_linked;
    Trait unless_called;     /* from a function without that trait; may be 0 */
    CallbackKind registered; /* these are callees too, and it holds only if all are known */
} KnownCalls;

/* A function that is never on the stack more than so often. */
typedef struct {
    const char *function;
    unsigned times;
    const char *assumption;
    const char *if_linked;
} KnownRecursion;

/* Functions that only some others call by pointer. */
typedef struct {
    const char *callees; /* a pattern */
    const char *callers; /* likewise; NULL for all but those that the callees lead to */
    const char *assumption;
    /* It does not hold if a function matches the first pattern and none the second, since a caller
     * may then have been inlined. Both may be NULL. */
    const char *needs_caller, *caller;
} KnownCallers;

/* Each ends with an entry of zeros. */
extern const KernelTask KERNEL_TASKS[];
extern const KnownCallers KNOWN_CALLERS[];
extern const KnownCalls KNOWN_CALLS[];
extern const KnownRecursion KNOWN_RECURSIONS[];

/* What is on the stack between an exception's frame and a handler that was installed. */
uint32_t library_dispatch_bytes(const Image *image);

/* The function by which the image's kernel calls each task's entry, or NULL. */
const char *library_task_wrapper(const Image *image);
