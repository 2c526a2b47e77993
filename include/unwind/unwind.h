/* Turns registers and stack words into return addresses. It does no I/O: it names what it lacks. */
#pragma once

#include <glib.h>

#include "arm/snapshot.h"
#include "elf/symbols.h"

typedef struct CallGraph CallGraph;

typedef enum {
    UNWIND_AUTO, /* the right rule for each pc */
    UNWIND_FP,   /* the chain of frame records in r7 */
    UNWIND_DWARF /* CFI alone */
} UnwindMethod;

static const char *const UNWIND_NAMES[] = {
    [UNWIND_AUTO] = "auto", [UNWIND_FP] = "fp", [UNWIND_DWARF] = "dwarf", NULL
};

typedef enum {
    FRAME_HALTED,     /* `address` is the pc */
    FRAME_CALLER,     /* `address` is a return address, without its Thumb bit */
    FRAME_INTERRUPTED /* `address` is the stacked pc; the frame before this one is a handler */
} FrameKind;

typedef struct {
    FrameKind kind;
    uint32_t address;
    uint32_t sp;         /* its stack pointer, or 0 if the method cannot tell */
    uint32_t exc_return; /* FRAME_INTERRUPTED: the value that its handler will return with */
    uint32_t exception;  /* FRAME_INTERRUPTED: the one that it was itself handling, or 0 */
    bool lent_stack;     /* the frame before this one has its sp on another stack: a coroutine's */
} StackFrame;

typedef enum {
    /* Complete stacks. */
    END_ROOT,      /* the entry function, a task's function, or r7 = 0 */
    END_INTERRUPT, /* the last frame is a handler, and the walk was asked to stop there */

    /* The walk gets further if the snapshot is given what `Stack.missing` names. */
    END_NEEDS_WORD,
    END_NEEDS_REGISTER,

    /* Truncated for good. */
    END_NO_RULE,     /* no way to unwind from the last frame is known */
    END_NEVER_SAVED, /* the last frame's return address is stored nowhere */
    END_BAD_FRAME,   /* the chain left the stack, stopped rising or led outside the code */
    END_TOO_DEEP
} StackEnd;

/* How the stack of a walk that ends with END_ROOT began. Only ROOT_RESET rules out that frames
 * which the walk did not see are waiting elsewhere on the main stack. */
typedef enum {
    ROOT_NONE,
    ROOT_RESET,    /* start-up code */
    ROOT_THREAD,   /* a function that was entered with no caller, as a kernel starts a thread */
    ROOT_NEW_STACK /* code that left its callers behind on another stack */
} RootKind;

/* A walk goes through at most this many frames, and this many bytes of each stack. */
enum { STACK_MAX_FRAMES = 512, STACK_MAX_BYTES = 1 << 20 };

typedef struct {
    StackEnd end;
    RootKind root;
    uint32_t missing; /* an address or a CpuRegister */
    /* END_NEEDS_WORD: the rest of the walk may need a word below `missing` or on another stack,
     * or a register beyond unwinder_registers(). False promises that the words from `missing` to
     * the top of its stack are enough, whatever they hold. A walk through interrupts can promise
     * that only in Thread mode, which it learns from xPSR if the snapshot happens to hold it. */
    bool may_leave_stack;
    uint32_t extent;  /* one past the last word that the walk used on its last stack; 0 if none */
    uint32_t outside; /* where it ended for want of code that is in no ELF, or 0; see outside.h */
    /* If the walk ended at an exception frame: its EXC_RETURN, and the address just above it,
     * padding aside. Each is 0 if the walk did not get that far. */
    uint32_t exc_return;
    uint32_t exception_frame_end;
    uint32_t argument; /* see unwinder_watch_argument(); 0 if unknown */
    size_t depth;
    StackFrame frames[STACK_MAX_FRAMES]; /* innermost first */
} Stack;

typedef struct {
    UnwindMethod method;
    bool through_interrupts; /* go on into the code that a handler interrupted */
} UnwindOptions;

typedef struct Unwinder Unwinder;

/* Does all the slow work. `image` must outlive the result, and may be NULL for UNWIND_FP. */
Unwinder *unwinder_new(const Image *image, UnwindOptions options);
void unwinder_free(Unwinder *unwinder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Unwinder, unwinder_free)

/* Does that work again, once the image has gained code. */
void unwinder_rebuild(Unwinder *unwinder);

/* From now on, a stack says what the innermost call of any such function was given in r0, where
 * the function still has that. */
void unwinder_watch_argument(Unwinder *unwinder, uint32_t entry);

/* NULL without an image. With UNWIND_DWARF it has only direct calls, and no frame sizes. */
const CallGraph *unwinder_call_graph(const Unwinder *unwinder);

/* Whether a walk in Thread mode that starts below the initial sp stays between the two. */
bool unwinder_stays_below_initial_sp(const Unwinder *unwinder);

/* The registers that a walk within one stack can need from the halted core, at any pc. */
RegisterSet unwinder_registers(const Unwinder *unwinder);

/* The same for a core that is known to be halted at `pc`: often fewer. */
RegisterSet unwinder_registers_at(const Unwinder *unwinder, uint32_t pc);

/* Walks as far as `snapshot` allows. Quick enough to call while the core is halted: it neither
 * parses nor allocates. It asks only for words that decide the result. */
void unwinder_walk(const Unwinder *unwinder, const Snapshot *snapshot, Stack *stack);

static inline bool stack_is_complete(const Stack *stack)
{
    return stack->end == END_ROOT || stack->end == END_INTERRUPT;
}

/* A phrase for people, such as "reached the entry function". */
const char *stack_end_describe(StackEnd end);
