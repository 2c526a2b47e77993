#include "unwind/kernel_steps.h"

#include "elf/code.h"
#include "unwind/analysis/frame_step.h"
#include "unwind/boundary.h"

/* How far above a system call's stack the kernel's note of the caller may be. */
enum { MAX_NOTE_WORDS = 8 };

/* Goes past an exception frame, for which only EXC_RETURN would tell `has_floats`. */
typedef bool Crossing(Walk *walk, bool has_floats);

typedef struct {
    StackEnd end;
    uint64_t digest; /* of the frames */
} Trial;

static bool is_in_ram(const Walk *walk, uint32_t address, uint32_t size)
{
    const Range *ram = image_ram_at(walk->unwinder->image, address);
    return ram && address % 4 == 0 && range_end(*ram) - address >= size;
}

/* Walks to the end, and takes it all back. False if the snapshot lacks something. */
static bool try_crossing(const Walk *walk, Crossing *cross, bool has_floats, Trial *trial)
{
    Stack *stack = walk->stack;
    size_t depth = stack->depth;
    uint32_t extent = stack->extent;
    Walk tentative = *walk;
    tentative.is_tentative = true;
    if (cross(&tentative, has_floats))
        walk_to_end(&tentative);
    *trial = (Trial){ stack->end, 0 };
    for (size_t i = depth; i < stack->depth; i++)
        trial->digest = trial->digest * 0x100000001B3 + stack->frames[i].address;
    stack->depth = depth;
    stack->extent = extent;
    stack->root = ROOT_NONE;
    return trial->end != END_NEEDS_WORD && trial->end != END_NEEDS_REGISTER;
}

/* One size of frame must lead to a root, and the other to the same frames or to nonsense. */
static bool cross_either(Walk *walk, Crossing *cross)
{
    bool may_have_floats = kernel_code_facts(walk->unwinder->kernel)->uses_coprocessor;
    Trial basic, extended = { .end = END_BAD_FRAME };
    if (!try_crossing(walk, cross, false, &basic) ||
        (may_have_floats && !try_crossing(walk, cross, true, &extended)))
        return false;
    if (basic.end == END_ROOT && (extended.end == END_BAD_FRAME || extended.digest == basic.digest))
        return cross(walk, false);
    if (extended.end == END_ROOT && basic.end == END_BAD_FRAME)
        return cross(walk, true);
    return walk_end(walk, END_NEVER_SAVED);
}

static bool cross_to_thread(Walk *walk, bool has_floats)
{
    const uint32_t to_thread_on_psp = 0xFFFFFFED;
    if (!boundary_leave_handler(walk, to_thread_on_psp | (has_floats ? 0 : EXC_RETURN_FTYPE),
                                false))
        return false;
    /* A thread that has yet to run may be the first, which is started from the main stack. */
    bool is_at_entry =
        call_graph_pointee(walk->unwinder->calls, walk_last_frame(walk)->address | 1);
    return !is_at_entry || !walk_last_node(walk)->is_address_taken ||
           walk_end(walk, END_NEVER_SAVED);
}

bool kernel_leave_context_switch(Walk *walk)
{
    uint32_t psp;
    if (!walk_core_register(walk, CPU_PSP, &psp))
        return false;
    /* Before the first thread it may point anywhere. */
    return is_in_ram(walk, psp, BASIC_PART_SIZE) ? cross_either(walk, cross_to_thread)
                                                 : walk_end(walk, END_NEVER_SAVED);
}

static bool has_svc(const CallNode *function, const void *kernel)
{
    return kernel_code_role(kernel, function).has_svc;
}

static bool follows_system_call(const Walk *walk, uint32_t lr)
{
    const Unwinder *unwinder = walk->unwinder;
    return lr & 1 && walk_follows_call(walk, lr) &&
           call_graph_may_lead_to_any(unwinder->calls, lr, has_svc, unwinder->kernel);
}

/* `lr` becomes the stacked one if `frame` is that of a function's final SVC, and 0 otherwise. */
static bool read_svc_frame(Walk *walk, uint32_t frame, uint32_t *lr)
{
    enum { SVC_LENGTH = 2 };
    uint32_t stacked_lr, pc;
    *lr = 0;
    if (!is_in_ram(walk, frame, BASIC_PART_SIZE))
        return true;
    if (!walk_system_word(walk, frame + BASIC_PART_LR, &stacked_lr) ||
        !walk_system_word(walk, frame + BASIC_PART_PC, &pc))
        return false;
    bool is_returning = (pc | 1) == stacked_lr;
    if ((is_returning || thumb_is_svc(walk->unwinder->image, pc - SVC_LENGTH)) &&
        follows_system_call(walk, stacked_lr))
        *lr = stacked_lr;
    return true;
}

static bool add_system_caller(Walk *walk, uint32_t sp, uint32_t lr)
{
    walk_enter_stack(walk, sp);
    walk->left_lent_stack = true;
    return walk_add_frame(walk, FRAME_CALLER, lr, 0);
}

static bool cross_svc_frame(Walk *walk, bool has_floats)
{
    uint32_t lr, xpsr;
    if (!walk_system_word(walk, walk->sp + BASIC_PART_LR, &lr) ||
        !walk_system_word(walk, walk->sp + BASIC_PART_XPSR, &xpsr))
        return false;
    uint32_t size = BASIC_PART_SIZE + (has_floats ? FLOAT_PART_SIZE : 0);
    return add_system_caller(walk, walk->sp + size + (xpsr & XPSR_PADDED ? 4 : 0), lr);
}

static bool leave_by_svc_frame(Walk *walk, uint32_t frame)
{
    walk->sp = frame;
    return cross_either(walk, cross_svc_frame);
}

/* A kernel with several threads keeps each one's sp and lr with its stack for system calls. */
static bool leave_by_note(Walk *walk)
{
    uint32_t end = MIN(walk->top - walk->sp, 4 * MAX_NOTE_WORDS) + walk->sp;
    for (uint32_t at = walk->sp; end - at >= 8 && is_in_ram(walk, at, 8); at += 4) {
        uint32_t sp, lr, stacked_lr;
        if (!walk_system_word(walk, at, &sp) || !walk_system_word(walk, at + 4, &lr))
            return false;
        if (!is_in_ram(walk, sp, 4) || !follows_system_call(walk, lr))
            continue;
        if (!read_svc_frame(walk, sp, &stacked_lr))
            return false;
        return stacked_lr == lr ? leave_by_svc_frame(walk, sp) : add_system_caller(walk, sp, lr);
    }
    return walk_end(walk, END_NEVER_SAVED);
}

bool kernel_leave_system_call(Walk *walk)
{
    if (walk->left_system_call)
        return walk_end(walk, END_BAD_FRAME);
    walk->left_system_call = true;
    const KernelFacts *facts = kernel_code_facts(walk->unwinder->kernel);
    uint32_t found = 0;
    for (size_t i = 0; i < facts->svc_variable_count; i++) {
        uint32_t frame, lr;
        if (!walk_system_word(walk, facts->svc_variables[i], &frame) ||
            !read_svc_frame(walk, frame, &lr))
            return false;
        if (lr && found && found != frame)
            return walk_end(walk, END_NEVER_SAVED);
        found = lr ? frame : found;
    }
    return found ? leave_by_svc_frame(walk, found) : leave_by_note(walk);
}
