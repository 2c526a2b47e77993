/* Who calls or jumps to whom, and how much stack each function takes.
 *
 * A new graph has the direct calls and branches of all the code. The analysis then adds what only
 * following the paths can show: targets in registers, frames, and where control goes unseen. */
#pragma once

#include "elf/symbols.h"

typedef struct CallNode CallNode;

typedef enum {
    EDGE_CALL,
    EDGE_JUMP,    /* a tail call, or a way into shared code: `to` returns to the caller of `from` */
    EDGE_HANDOVER /* a jump with the return address lost or the stack replaced: lr means nothing */
} EdgeKind;

typedef struct {
    EdgeKind kind;
    CallNode *from, *to;
    uint32_t return_address; /* for a direct jump, the address after the first one */
    uint32_t frame_size;     /* the most that `from` has on the stack at that point */
    bool is_direct;          /* the target is in the instruction */
    bool is_followed;        /* the analysis has been there */
    bool enters_midway;      /* not at the entry of `to` */
    bool switches_stack;     /* EDGE_HANDOVER: `to` may start on another stack */
} CallEdge;

struct CallNode {
    const Symbol *function;
    GSList *out, *in;    /* of CallEdge; direct ones by falling address */
    uint32_t frame_size; /* the most that it has on the stack itself, in bytes */
    bool has_frame_size; /* false before the analysis, and if sp moves by an unknown amount */
    bool calls_unknown;  /* through a pointer, or out of the image */
    bool jumps_unknown;
    uint32_t indirect_jump; /* the address after its first jump through a pointer, or 0 */
    bool is_address_taken;
    bool is_in_variable; /* its address is the first value of a variable, or is stored in one */
    bool crosses_security;
};

typedef struct CallGraph CallGraph;

/* `image` must outlive the result. */
CallGraph *call_graph_new(const Image *image);
void call_graph_free(CallGraph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallGraph, call_graph_free)

/* Parallel to image_functions(). */
CallNode *call_graph_nodes(const CallGraph *graph, size_t *count);

/* Of the function that covers `address`; NULL if none does. */
CallNode *call_graph_node_at(const CallGraph *graph, uint32_t address);

/* Of the function that `value` is a pointer to; NULL if it is none. */
CallNode *call_graph_pointee(const CallGraph *graph, uint32_t value);

/* These find the edge, or add it. NULL if no function covers `target`. */
CallEdge *call_graph_add_call(CallGraph *graph, CallNode *from, uint32_t return_address,
                              uint32_t target);
CallEdge *call_graph_add_jump(CallGraph *graph, CallNode *from, uint32_t target);

/* False only if the call that ends at `return_address` certainly leads neither to `function` nor,
 * by jumps, on to it. Takes a bounded time and allocates nothing. */
bool call_graph_may_lead_to(const CallGraph *graph, uint32_t return_address,
                            const CallNode *function);

/* The same for any function that passes `test`. */
typedef bool CallNodeTest(const CallNode *function, const void *data);
bool call_graph_may_lead_to_any(const CallGraph *graph, uint32_t return_address, CallNodeTest *test,
                                const void *data);
