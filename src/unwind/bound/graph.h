/* Who may call whom at what depth, and the deepest way on from each function. */
#pragma once

#include "unwind/bound/bound.h"

typedef struct Node Node;

typedef struct {
    Node *to;
    uint32_t depth;
    bool is_guess; /* only that its address is taken speaks for it */
    bool is_pointer, is_jump;
} Edge;

struct Node {
    char *name;
    uint32_t entry;
    uint32_t frame;
    GArray *edges;
    GPtrArray *unresolved;  /* its own */
    GPtrArray *assumptions; /* that its edges and limits rest on; static strings */
    unsigned wanted;        /* a bit for each ClaimKind about it that would settle `unresolved` */
    bool wants_outside;     /* so would the depth of code in no ELF */
    unsigned max_active;    /* 0 unless it is known how deep it recurses */

    /* Set by graph_solve(). */
    int64_t bound;
    guint index, component, inner_component;
    int64_t leaving;     /* the deepest way on with no call of a function that has `max_active` */
    int64_t recursing;   /* the depth of the deepest such call; NO_BOUND if there is none */
    const Edge *way_out; /* towards `leaving`; NULL if its own frame is the deepest */
    const Node *deepest_in_circle; /* of tail calls; mostly itself */
    const Node *last_active; /* if the bound is through recursion: where the last round starts */
};

/* An array of Nodes, which owns them. */
GPtrArray *graph_new(void);

/* Takes over `name`. */
Node *graph_add(GPtrArray *graph, char *name, uint32_t entry, uint32_t frame);

/* Gives each node its `component`: nodes that can call each other have the same. */
void graph_find_cycles(GPtrArray *graph);

/* Finds every bound, and adds recursion to what is unresolved. */
void graph_solve(GPtrArray *graph);

/* Appends PathSteps that add up to the bound of `node`. */
void graph_add_path(const Node *node, GArray *path);

/* A new array of `node` and all that it may call, nearest first. */
GPtrArray *graph_reach(const Node *node);

static inline Edge *node_edge(const Node *node, guint index)
{
    return &g_array_index(node->edges, Edge, index);
}

/* Takes over `name`. */
static inline void path_add(GArray *path, char *name, int64_t bytes)
{
    g_array_append_val(path, ((PathStep){ name, .bytes = bytes }));
}
