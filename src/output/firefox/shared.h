/* What all tracks share: stacks, frames, functions, files and strings. Each gets its row when it is
 * first used, so the file has no name that it does not show. */
#pragma once

#include "output/firefox/columns.h"
#include "output/writers.h"

typedef enum {
    CATEGORY_OTHER,
    CATEGORY_THREAD,
    CATEGORY_HANDLER,
    CATEGORY_IDLE,
    CATEGORY_READY,
    CATEGORY_WAITING
} Category;

typedef struct Shared Shared;

Shared *shared_new(const WriteRequest *request);
void shared_free(Shared *shared);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Shared, shared_free)

/* Each returns an index into its table. */
unsigned shared_string(Shared *shared, const char *text);
unsigned shared_stack(Shared *shared, const ProfileStack *stack);

/* A new array for the profile's `meta`. */
json_t *categories_to_json(void);

/* Writes the members `libs` and `shared`. Nothing may be added after that. */
void shared_write(Shared *shared, Gzip *out);
