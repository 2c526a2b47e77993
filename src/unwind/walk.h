/* The state of one walk, shared by the steps within a stack and the steps between stacks.
 *
 * Each function here that returns false has ended the walk and said why in `walk->stack`. */
#pragma once

#include "unwind/analysis/arguments.h"
#include "unwind/analysis/call_graph.h"
#include "unwind/analysis/kernel_code.h"
#include "unwind/analysis/origins.h"
#include "unwind/outside_code.h"
#include "unwind/rule_table.h"
#include "unwind/unwind.h"

struct Unwinder {
    const Image *image; /* NULL, as are the next four, for the r7 walk with no ELF */
    CallGraph *calls;
    Origins *origins;
    KernelCode *kernel;
    RuleTable *rules;
    OutsideCode *outside;
    Arguments *arguments; /* NULL unless some are watched */
    UnwindOptions options;
    bool uses_trustzone;
    bool lends_stacks;     /* by a rule with RULE_ON_OTHER_STACK, or to system calls */
    bool calls_out;        /* some rule has RULE_CALLS_OUT, or there is a ROM */
    RegisterSet registers; /* unwinder_registers() */
    RegisterSet inherited; /* those that a frame can need from the frames inside it */
};

/* Of the image or of code outside it. NULL if there is none. */
static inline const Rule *unwinder_rule_at(const Unwinder *unwinder, uint32_t position)
{
    const Rule *rule = unwinder->rules ? rule_table_at(unwinder->rules, position) : NULL;
    return rule ? rule : outside_code_rule_at(unwinder->outside, position);
}

/* Where one of the present frame's registers is. It is fetched only if a rule needs it. */
typedef struct {
    enum { LOCATION_LOST, LOCATION_CORE, LOCATION_MEMORY, LOCATION_VALUE } kind;
    uint32_t at; /* a CpuRegister, an address or the value */
} Location;

typedef enum { FACT_UNKNOWN, FACT_FALSE, FACT_TRUE } Fact;

/* What the frames so far have shown of one security state. It overrides the core's registers. */
typedef struct {
    uint32_t sp[2]; /* MSP and PSP, where the walk left them; 0 if it has not been there */
    Fact threads_use_psp;
} Bank;

typedef struct {
    const Unwinder *unwinder;
    const Snapshot *snapshot;
    Stack *stack;

    Location registers[CPU_XPSR + 1];
    RegisterSet wanted; /* those that this step or a later one may fetch */
    uint32_t sp;        /* of the present frame; a lower bound in the r7 walk */
    uint32_t floor;     /* words below this are dead; above `sp` only after outlined code popped */
    uint32_t top;       /* the present stack ends here or below */

    Fact in_thread;
    bool changed_stack;
    bool left_lent_stack; /* by the last rule */
    bool is_tentative;    /* of a rule that may not be the right one */
    bool left_system_call;
    bool met_watched_function;
    bool changed_security;
    Bank banks[2]; /* Non-secure, Secure */
} Walk;

static inline const StackFrame *walk_last_frame(const Walk *walk)
{
    return &walk->stack->frames[walk->stack->depth - 1];
}

void walk_to_end(Walk *walk);
bool walk_end(Walk *walk, StackEnd end);
bool walk_end_at_root(Walk *walk, RootKind root);
bool walk_core_register(Walk *walk, CpuRegister number, uint32_t *value);
bool walk_register(Walk *walk, CpuRegister number, uint32_t *value);
bool walk_stack_word(Walk *walk, uint32_t address, uint32_t *word);

/* Reads a word that need not be on the present stack. */
bool walk_system_word(Walk *walk, uint32_t address, uint32_t *word);

/* Moves to the stack that `sp` points into. */
void walk_enter_stack(Walk *walk, uint32_t sp);

/* Moves up the present stack. */
bool walk_rise(Walk *walk, uint32_t sp);

/* Adds a frame whose stack pointer is `walk->sp`. */
bool walk_add_frame(Walk *walk, FrameKind kind, uint32_t address, uint32_t exc_return);
