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

typedef struct Symbolizer Symbolizer;

/* `image` may be NULL, and frames are then addresses. */
Symbolizer *symbolizer_new(const Image *image, Profile *profile);
void symbolizer_free(Symbolizer *symbolizer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Symbolizer, symbolizer_free)

/* `stack` may have no frames if the core was asleep. */
StackId symbolizer_stack(Symbolizer *symbolizer, const Stack *stack, StackContext context);
