/* Makes the graph of a Binary, with what the user and the libraries' authors know. */
#pragma once

#include "unwind/bound/graph.h"
#include "unwind/bound/pointers.h"

typedef struct {
    Binary *binary;
    Pointers *pointers;
    const BoundSetup *setup;
    GPtrArray *graph;
    GHashTable *by_entry;
    Node *outside;
    Node *installed; /* has no edges, and nothing unresolved, if the vectors stay as they are */
} Edges;

/* Fails if a claim names no function. Call edges_clear() even then. */
bool edges_build(Edges *edges, const Image *image, const BoundSetup *setup, GError **error);
void edges_clear(Edges *edges);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Edges, edges_clear)

/* `entry` is that of a function or of a vector. */
Node *edges_node(const Edges *edges, uint32_t entry);

/* A new array of the Nodes with this name, or that match it as a pattern. */
GPtrArray *edges_find(const Edges *edges, const char *name);

/* A new array of the Nodes whose entries are in `set`, by address. */
GPtrArray *edges_nodes_of(const Edges *edges, GHashTable *set);

/* Whether the handler at `entry` never returns, as that of an unused vector does not. */
bool edges_is_trap(const Edges *edges, uint32_t entry);
