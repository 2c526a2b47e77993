#include "commands/stack/proof.h"

#include "arm/exception.h"
#include "elf/symbols.h"
#include "sample/tasks.h"
#include "unwind/analysis/frame_size.h"

enum {
    READ_AHEAD_WORDS = 64,
    /* Above a thread's first frame: alignment, a heap block's excess, thread-local data. */
    MAX_HEADROOM_BYTES = 256,
    TASK_PADDING_BYTES = 8,  /* never written, so it may hold anything */
    LIBRARY_START_BYTES = 64 /* for start-up code that reaches main through a pointer */
};

struct Prover {
    const Image *image;
    const Unwinder *unwinder;
    uint32_t entry, main, initial_sp;
    /* A kernel gives main's frames to its handlers, while tasks still point to main's locals. */
    uint32_t start_up_bytes;
    bool knows_start_up;
    Snapshot snapshot;
    Stack stack;
};

static void measure_start_up(Prover *prover, const Rtos *rtos)
{
    uint32_t from_entry = 0, from_main = 0;
    bool by_entry = unwinder_depth_at_stack_switch(prover->unwinder, prover->entry, &from_entry);
    bool by_main = unwinder_depth_at_stack_switch(prover->unwinder, prover->main, &from_main);
    prover->knows_start_up =
        by_main || (by_entry && !(rtos && prover->main)) || !image_resets_msp(prover->image);
    prover->start_up_bytes = from_entry >= from_main ? from_entry : from_main + LIBRARY_START_BYTES;
}

Prover *prover_new(const Image *image, const Unwinder *unwinder, const Rtos *rtos)
{
    Prover *prover = g_new0(Prover, 1);
    prover->image = image;
    prover->unwinder = unwinder;
    if (!image)
        return prover;
    const Symbol *main = image_find_symbol(image, "main");
    const VectorTable *vectors = image_file(image, 0)->vectors;
    prover->entry = image_file(image, 0)->entry;
    prover->main = main ? main->range.address : 0;
    prover->initial_sp = vectors ? vectors->initial_sp : 0;
    measure_start_up(prover, rtos);
    return prover;
}

void prover_free(Prover *prover)
{
    g_free(prover);
}

RegisterSet prover_registers(const Prover *prover)
{
    RegisterSet pointers =
        REGISTER_BIT(CPU_PC) | REGISTER_BIT(CPU_SP) | REGISTER_BIT(CPU_MSP) | REGISTER_BIT(CPU_PSP);
    return pointers | REGISTER_BIT(CPU_XPSR) |
           (prover->image ? unwinder_registers(prover->unwinder) : 0);
}

static bool fetch_word(Prover *prover, Target *target, const StackUsage *usage, bool *fetched,
                       GError **error)
{
    uint32_t address = prover->stack.missing;
    bool is_inside = address >= usage->low && address < usage->high;
    Span span = { address, is_inside ? MIN(READ_AHEAD_WORDS, (usage->high - address + 3) / 4) : 1 };
    uint32_t *words = snapshot_add(&prover->snapshot, span);
    *fetched = false;
    return !words || target->ops->read(target, span, words, fetched, error);
}

static bool fetch_register(Prover *prover, Target *target, bool *fetched, GError **error)
{
    const Plan plan = { .registers = REGISTER_BIT(prover->stack.missing) };
    Outcome outcome = { 0 };
    if (!target->ops->snapshot(target, &plan, &prover->snapshot, &outcome, error))
        return false;
    *fetched = outcome.result == PLAN_DONE &&
               registers_has(&prover->snapshot.registers, prover->stack.missing);
    return true;
}

/* `is_live` if `registers` are the core's, which then has the rest. */
static bool walk_from(Prover *prover, Target *target, const StackUsage *usage,
                      const Registers *registers, bool is_live, GError **error)
{
    snapshot_clear(&prover->snapshot);
    prover->snapshot.registers = *registers;
    for (bool fetched = true; fetched;) {
        unwinder_walk(prover->unwinder, &prover->snapshot, &prover->stack);
        StackEnd end = prover->stack.end;
        fetched = false;
        if ((end == END_NEEDS_WORD && !fetch_word(prover, target, usage, &fetched, error)) ||
            (end == END_NEEDS_REGISTER && is_live &&
             !fetch_register(prover, target, &fetched, error)))
            return false;
    }
    return true;
}

static bool is_start_up(const Prover *prover, const StackFrame *frame)
{
    const Symbol *function =
        image_function_at(prover->image, frame->address - (frame->kind == FRAME_CALLER));
    return function &&
           (function->range.address == prover->main || function->range.address == prover->entry);
}

/* A return address above the outermost frame is that of a frame which the walk did not reach. */
static bool is_at_top(const Prover *prover, Target *target, const StackUsage *usage,
                      const StackFrame *outermost, bool *at_top, GError **error)
{
    uint32_t size;
    uint32_t top = unwinder_frame_size(prover->unwinder, outermost, &size) ? outermost->sp + size
                   : stack_usage_holds(usage, prover->stack.extent)
                       ? MAX(outermost->sp, prover->stack.extent)
                       : outermost->sp;
    uint32_t high = usage->high - (usage->task.state != TASK_INVALID ? TASK_PADDING_BYTES : 0);
    uint32_t words[MAX_HEADROOM_BYTES / 4];
    Span span = { top, top < high ? (high - top) / 4 : 0 };
    *at_top = span.count <= G_N_ELEMENTS(words);
    if (*at_top && span.count > 0 && !target->ops->read(target, span, words, at_top, error))
        return false;
    for (uint32_t i = 0; *at_top && i < span.count; i++)
        *at_top = !(words[i] & 1 && image_function_at(prover->image, words[i]));
    return true;
}

/* `needs_start_up` on the stack that the firmware boots on, where no other root is the true one. */
static bool fills_stack(const Prover *prover, Target *target, const StackUsage *usage,
                        bool needs_start_up, bool *fills, GError **error)
{
    const StackFrame *outermost = NULL;
    *fills = false;
    for (size_t i = 0; i < prover->stack.depth; i++) {
        const StackFrame *frame = &prover->stack.frames[i];
        /* Frames that wait for a coroutine may lie below its sp. */
        if (frame->lent_stack && stack_usage_holds(usage, frame->sp)) {
            *fills = false;
            return true;
        }
        if (stack_usage_holds(usage, frame->sp)) {
            outermost = frame;
            *fills |= is_start_up(prover, frame);
        }
    }
    return *fills || !outermost || needs_start_up ||
           is_at_top(prover, target, usage, outermost, fills, error);
}

static bool check_saved(Prover *prover, Target *target, const StackUsage *usage, const OwnSp *sp,
                        bool *proven, GError **error)
{
    return !sp->context.known || (walk_from(prover, target, usage, &sp->context, false, error) &&
                                  fills_stack(prover, target, usage, false, proven, error));
}

/* Threads run elsewhere, so this stack holds only handlers and what start-up left behind. */
static void protect_start_up(const Prover *prover, StackUsage *usage, OwnSp *sp)
{
    if (!stack_usage_holds(usage, prover->initial_sp))
        return;
    if (prover->knows_start_up && prover->start_up_bytes < prover->initial_sp - usage->low) {
        sp->value = MIN(sp->value, prover->initial_sp - prover->start_up_bytes);
        return;
    }
    stack_usage_defer(
        usage, "tasks may use the locals of main, whose extent is not known; fill it at boot");
    sp->value = 0;
}

bool prover_check(Prover *prover, const HaltedCores *halted, StackUsage *usage, OwnSp *sp,
                  GError **error)
{
    if (!prover->image)
        return true;
    Target *target = halted->cores->core[sp->core].target;
    const Registers *registers = &halted->registers[sp->core];
    bool is_msp = sp->source == CPU_MSP;
    bool is_idle_msp = is_msp && sp->value != registers->value[CPU_SP];
    bool proven = false;
    if (sp->is_saved) {
        if (!check_saved(prover, target, usage, sp, &proven, error))
            return false;
    } else if (!is_idle_msp) {
        bool is_boot_stack = stack_usage_holds(usage, prover->initial_sp) && sp->source != CPU_PSP;
        if (!walk_from(prover, target, usage, registers, true, error))
            return false;
        is_idle_msp =
            is_msp && stack_interrupted_process(prover->stack.frames, prover->stack.depth);
        if (!is_idle_msp && !fills_stack(prover, target, usage, is_boot_stack, &proven, error))
            return false;
    }
    if (is_idle_msp) {
        protect_start_up(prover, usage, sp);
    } else if (!proven) {
        stack_usage_defer(usage,
                          "no backtrace reached its top, so live frames may lie below sp, as under "
                          "a coroutine; fill it at boot");
        sp->value = 0;
    }
    return true;
}
