/* How each function can be entered. Where a frame holds no return address, this may still tell
 * who called, or that nobody did. */
#pragma once

#include "unwind/analysis/call_graph.h"

typedef struct {
    /* Known from the start. */
    bool is_entry;   /* a reset handler */
    bool is_handler; /* of another vector */
    /* Set by the analysis. */
    bool never_returns;
    bool loses_caller; /* at one of its calls or jumps, its own return address is nowhere */
    /* Set by origins_settle(). */
    bool is_called;     /* directly, or by tail calls from one that is */
    bool follows_reset; /* a reset handler leads to it by jumps alone */
    bool is_start_up;   /* that, or it loses its caller and only start-up code leads to it */
    bool starts_stack;  /* it is jumped to on a stack that was set up for it */
    /* The return address of its one call, if nothing else in the image refers to it; else 0. */
    uint32_t sole_caller;
    /* Start-up code calls it for good, and may zero its frame along with the rest of RAM. */
    bool may_be_cleared;
} Origin;

typedef struct Origins Origins;

/* `image` and `graph` must outlive the result. */
Origins *origins_new(const Image *image, const CallGraph *graph);
void origins_free(Origins *origins);

/* Draws the conclusions from the graph, once that is complete. */
void origins_settle(Origins *origins);

/* Of the function that covers `address`; NULL if none does. */
Origin *origins_at(const Origins *origins, uint32_t address);

/* Whether `sp` is where a task's stack would be: in a variable, or above every main stack. */
bool origins_is_task_stack(const Origins *origins, uint32_t sp);

/* Where the main stack of one of the files ends, or 0 if it has no vector table. That is the
 * initial sp, unless this lies amid a variable, all of which a kernel may later give a thread. */
uint32_t origins_main_top(const Origins *origins, size_t file);
