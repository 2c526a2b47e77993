/* Which functions a pointer can lead to. Joins a Binary's cells through memory. */
#pragma once

#include "unwind/bound/binary.h"

typedef struct Pointers Pointers;

/* `binary` must outlive the result. */
Pointers *pointers_new(Binary *binary);
void pointers_free(Pointers *pointers);

/* The sets are of functions' entries. */
typedef struct {
    GHashTable *proven; /* they flow there */
    GHashTable
        *possible; /* their addresses are taken, and the pointer is not followed all the way */
    GHashTable *in_field; /* those of the latter that are stored at the offset that it came from */
    bool is_open;         /* it is not followed all the way */
    bool is_outside;      /* it may lead to code that no ELF holds */
    bool is_computed;     /* it may be the result of arithmetic, or nothing is known to set it */
} Targets;

/* Labels within the function at `site` are left out. */
Targets pointers_resolve(Pointers *pointers, CellId cell, uint32_t site);

/* The handlers that the firmware may put into a vector table, or a table of its choice may hold. */
Targets pointers_new_vectors(Pointers *pointers);

void targets_clear(Targets *targets);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Targets, targets_clear)

static inline bool targets_are_empty(const Targets *targets)
{
    return !g_hash_table_size(targets->proven) && !g_hash_table_size(targets->possible) &&
           !targets->is_outside && !targets->is_computed;
}
