/* Turns the addresses of a stack into a profile's frames. It may parse DWARF, so use it only while
 * the core runs. */
#pragma once

#include "profile/profile.h"
#include "unwind/unwind.h"

/* Where a stack was taken, as far as the stack itself does not say. */
typedef struct {
    const char *task; /* NULL if there is no RTOS, or no task yet */
    int core;         /* -1 unless several are sampled */
    bool task_is_idle;
    bool in_handler; /* makes [interrupt] the root, as END_INTERRUPT does */
    bool asleep;
} StackContext;

typedef struct Namer Namer;

/* `image` may be NULL, and frames are then addresses. */
Namer *namer_new(const Image *image, Profile *profile);
void namer_free(Namer *namer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Namer, namer_free)

/* `stack` may have no frames if the core was asleep. */
StackId namer_stack(Namer *namer, const Stack *stack, StackContext context);
