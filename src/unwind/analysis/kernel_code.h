/* What the instructions show of a kernel, whichever it is: how it starts threads, switches
 * between them and serves their system calls. */
#pragma once

#include "unwind/analysis/call_graph.h"

typedef struct Flow Flow;

typedef enum {
    POINTER_UNKNOWN, /* such as one in a table */
    POINTER_HOOK,    /* it is only handed to code that starts no thread */
    POINTER_THREAD   /* it is handed to code that does */
} PointerUse;

typedef struct {
    PointerUse use; /* of its address */
    bool has_svc;
    bool sets_psp;
    bool is_wrapper; /* the kernel starts threads in it, and it calls their functions */
} KernelRole;

enum { MAX_SVC_VARIABLES = 8 };

typedef struct {
    bool starts_on_psp;    /* the reset handler moves to the PSP */
    bool uses_coprocessor; /* such as the FPU, which makes exception frames larger */
    bool has_system_calls; /* some function is kernel_code_is_exit() */
    uint32_t wrapper_call; /* the return address of the only wrapper's call, or 0 */
    /* The words that an SVC handler loads, if it sets the PSP. */
    uint32_t svc_variables[MAX_SVC_VARIABLES];
    size_t svc_variable_count;
} KernelFacts;

typedef struct KernelCode KernelCode;

/* `image` and `graph` must outlive the result. */
KernelCode *kernel_code_new(const Image *image, const CallGraph *graph);
void kernel_code_free(KernelCode *kernel);

void kernel_code_add_flow(KernelCode *kernel, const Flow *flow);

/* Draws the conclusions, once the graph is complete. */
void kernel_code_settle(KernelCode *kernel);

const KernelFacts *kernel_code_facts(const KernelCode *kernel);

/* All false for NULL. */
KernelRole kernel_code_role(const KernelCode *kernel, const CallNode *function);

/* Whether `function` is an SVC that nothing calls, and so is there to be returned to. */
bool kernel_code_is_exit(const KernelCode *kernel, const CallNode *function);
