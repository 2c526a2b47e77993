/* Finds the functions that tasks and further cores start with. */
#pragma once

#include "unwind/bound/edges.h"

typedef struct {
    const Node *entry;
    Node *root;    /* the entry, or the kernel's function that calls it */
    char *name;    /* may be NULL */
    uint32_t size; /* of its stack; 0 if unknown */
    bool is_core;  /* it has a main stack, and handlers of its own */
} TaskRoot;

/* A new array of TaskRoots. Adds nodes to the graph, and a sentence to `unlisted` for each place
 * that starts a task whose entry is unknown. */
GArray *tasks_find(Edges *edges, GPtrArray *unlisted);
