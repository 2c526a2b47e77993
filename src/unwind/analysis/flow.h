/* Follows every path from one entry address, and finds the FrameState at each instruction. */
#pragma once

#include "elf/symbols.h"
#include "unwind/analysis/frame_state.h"

/* What a function does to its caller. */
typedef struct {
    bool returns;
    bool is_opaque; /* it may leave for somewhere other than its return address */
    bool leaves_image;
    bool is_fragment; /* it pops a frame that it did not push, so it can only be jumped to */
    bool zeroes_r7;   /* a hook of the start-up code may, to end the chain of frame records */
    uint16_t clobbers;
    /* Only if it returns with another sp, as outlined code may. */
    const FrameState *exit;
    /* The address of a BLX by which it calls its return address, so as to run again after its
     * caller; else 0. `exit` is the state there, and the rest is part of the caller's flow. */
    uint32_t call_back;
} Summary;

static inline bool summary_is_ordinary(const Summary *summary)
{
    return !summary->is_fragment && !summary->exit;
}

/* One instruction. In an IT block there are two, one for each outcome of the block's condition. */
typedef struct FlowNode {
    uint32_t address;
    ThumbInstruction instruction;
    FrameState state; /* before it */
    uint8_t it_state; /* ITSTATE, or 0 outside a block */
    bool outcome;     /* of the even condition code of the pair that the block uses */
    bool is_queued;
    bool is_call;           /* executed, and no mere jump */
    uint32_t after_call;    /* the call that led here first, if one did: it may never return */
    const Summary *callee;  /* if `is_call` */
    struct FlowNode *other; /* the same instruction, reached with a frame that does not fit */
    bool is_other;
    bool calls_back; /* is a callee's `call_back`, and its own flow has the rule for this pc */
} FlowNode;

/* A jump that enters another function as if it were called. */
typedef struct {
    uint32_t target;
    FrameState state;
    bool returns;
} FlowJump;

typedef struct FlowHost FlowHost;

/* What a flow needs from the analysis of the whole image. */
struct FlowHost {
    const Image *image;
    const FrameState *at_entry; /* NULL for frame_state_at_entry() */
    bool has_landing_pads;      /* C++ exceptions enter code to which no branch leads */
    size_t steps_left;          /* for all flows together, so that no input takes long */
    /* The result outlives the flow. */
    const Summary *(*summarize)(FlowHost *host, uint32_t entry, bool is_called);
    /* A libgcc switch helper that is called with `return_address` may return to `target`. */
    void (*note_case)(FlowHost *host, uint32_t target, uint32_t return_address);
};

typedef struct Flow {
    FlowHost *host;
    uint32_t entry;
    GPtrArray *nodes;
    GArray *jumps;    /* of FlowJump; one may be there in several of its states */
    unsigned written; /* the registers that anything here may change */
    Summary summary;  /* its `exit` points into the flow */
    bool returns_after_switch;
    bool is_cut_short; /* the states are not to be trusted */

    /* The rest is for flow.c and flow_step.c. */
    Range interior; /* no function starts here, which spares most searches for one */
    GHashTable *by_key;
    GQueue queue;
    GQueue after_calls; /* these wait until the certain paths are done */
    GHashTable *endless_calls;
    bool must_restart;
    unsigned conflicts;
    bool has_two_frames; /* some node has an `other`, and so some paths may be impossible */
    struct Joined {
        bool is_set;
        FrameState state;
    } exits, framed_jumps, frameless_jumps, returned_calls;
} Flow;

Flow *flow_new(FlowHost *host, uint32_t entry);
void flow_free(Flow *flow);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Flow, flow_free)

/* NULL if it was not reached. `outcome` is true outside IT blocks. */
FlowNode *flow_node_at(const Flow *flow, uint32_t address, bool outcome);

/* The way into a FlowNode. */
typedef struct {
    uint32_t address;
    uint8_t it_state;
    bool outcome;
    uint32_t after_call;
} FlowEdge;

void flow_arrive(Flow *flow, FlowEdge edge, const FrameState *state);

/* Takes the node's state through its instruction, to all that can follow it. */
void flow_step(Flow *flow, FlowNode *node);
