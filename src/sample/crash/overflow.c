#include "sample/crash/overflow.h"

#include "arm/debug_registers.h"
#include "arm/exception.h"
#include "elf/code.h"
#include "elf/main_stacks.h"
#include "sample/crash/dump_memory.h"
#include "sample/crash/faults.h"
#include "sample/crash/stack_scan.h"
#include "unwind/analysis/call_graph.h"

enum {
    CFSR_DACCVIOL = 1 << 1,
    CFSR_MSTKERR = 1 << 4,
    CFSR_MMARVALID = 1 << 7,
    CFSR_PRECISERR = 1 << 9,
    CFSR_STKERR = 1 << 12,
    CFSR_BFARVALID = 1 << 15,
    CFSR_STKOF = 1 << 20
};

/* An address this near the low end of a stack is there by no accident. */
enum { NEAR_BYTES = 256 };

/* How far below known RAM the sp of an unknown stack may be. */
enum { MAX_OVERRUN_BYTES = 64 * 1024 };

enum { MAX_EXCEPTION_FRAME = BASIC_PART_SIZE + FLOAT_PART_SIZE + 4 };

typedef struct {
    const char *name;
    bool is_task;
    uint32_t low, high; /* each is 0 if not known */
} KnownStack;

typedef struct {
    Target *target;
    const BacktraceOptions *options;
    Backtrace *backtrace;
    uint32_t cfsr; /* 0 unless a fault is being handled */
    Task task;     /* the current one */
    KnownStack stacks[MAX_MAIN_STACKS + 1];
    size_t stack_count;
} Examination;

static void add_main_stacks(Examination *exam)
{
    const Image *image = exam->options->image;
    MainStack stacks[MAX_MAIN_STACKS];
    size_t count = image ? main_stacks_find(image, stacks) : 0;
    for (const MainStack *stack = stacks; stack < stacks + count; stack++) {
        uint32_t low = main_stack_is_in_one_memory(image, *stack) ? stack->low : 0;
        exam->stacks[exam->stack_count++] = (KnownStack){ stack->name, false, low, stack->high };
    }
}

/* With several cores the right task is the one whose stack begins nearest above the PSP. */
static bool add_current_task(Examination *exam, const Rtos *rtos, GError **error)
{
    const Registers *registers = &exam->backtrace->dump->registers;
    uint32_t psp = registers->value[CPU_PSP], started = 1;
    if (!rtos || (rtos->core_count > 1 && !registers_has(registers, CPU_PSP)))
        return true;
    if (rtos->started && !rtos_read_word(exam->target, rtos->started, &started, error))
        return false;
    Task *best = &exam->task;
    for (unsigned core = 0; started && core < rtos->core_count; core++) {
        uint32_t handle;
        Task task;
        if (!rtos_read_word(exam->target, rtos_current_word(rtos, core), &handle, error) ||
            !rtos->ops->read_task(rtos, exam->target, handle, &task, error))
            return false;
        if (task.state == TASK_LISTED &&
            (best->state != TASK_LISTED || task.stack_high - psp < best->stack_high - psp))
            *best = task;
    }
    if (best->state == TASK_LISTED)
        exam->stacks[exam->stack_count++] =
            (KnownStack){ best->name, true, best->stack_low, best->stack_high };
    return true;
}

static bool is_near_low_end(const KnownStack *stack, uint32_t address)
{
    return stack->low && address - (stack->low - NEAR_BYTES) < 2 * NEAR_BYTES;
}

/* The stack that `sp`, which may be 0 for unknown, is in or has run out of. Threads on the PSP
 * can be anywhere, so a main stack is theirs only if they are at its end or in it. */
static KnownStack find_stack(const Examination *exam, uint32_t sp, bool on_psp)
{
    KnownStack best = { .name = on_psp ? "process" : "main" };
    for (const KnownStack *stack = exam->stacks; stack < exam->stacks + exam->stack_count;
         stack++) {
        bool is_in_it = stack->low && (sp >= stack->low || is_near_low_end(stack, sp));
        bool may_be = stack->is_task ? on_psp : !on_psp || is_in_it;
        if (may_be && sp <= stack->high && (!best.high || stack->high < best.high))
            best = *stack;
    }
    return best;
}

static void conclude(const Examination *exam, const KnownStack *stack)
{
    Overflow *overflow = &exam->backtrace->overflow;
    *overflow = (Overflow){ .is_certain = true, .is_task = stack->is_task };
    g_strlcpy(overflow->name, stack->name, sizeof overflow->name);
    if (stack->low && (!stack->is_task || exam->task.has_stack_size))
        overflow->range = (Range){ stack->low, stack->high - stack->low };
}

static bool scan_from(Examination *exam, const KnownStack *stack, uint32_t floor, uint64_t end,
                      StackScan *found, GError **error)
{
    const BacktraceOptions *options = exam->options;
    Backtrace *backtrace = exam->backtrace;
    floor = (floor + 3) & ~3u;
    end = MIN(MIN(end, (uint64_t)floor + STACK_SCAN_MAX_BYTES), stack->high ? stack->high : end);
    if (floor >= end)
        return true;
    if (!dump_read_range(exam->target, floor, end & ~3ull, backtrace->dump, error))
        return false;
    /* Only this method knows how large each frame is. */
    g_autoptr(Unwinder) own = NULL;
    if (options->unwind.method != UNWIND_AUTO)
        own = unwinder_new(options->image, (UnwindOptions){ UNWIND_AUTO, true });
    *found = stack_scan(backtrace->dump, options->image, own ? own : options->unwinder, floor,
                        &backtrace->outer);
    return true;
}

static const Range *ram_of(const Image *image, const KnownStack *stack, uint32_t sp)
{
    if (stack->high)
        return image_ram_at(image, stack->high - 1);
    size_t count;
    const Range *ram = image_ram(image, &count);
    for (size_t i = 0; i < count; i++)
        if (sp < range_end(ram[i]))
            return ram[i].address <= (uint64_t)sp + MAX_OVERRUN_BYTES ? &ram[i] : NULL;
    return NULL;
}

/* Looks above `sp`: in all the known RAM, and if that shows nothing, in the stack's own memory. */
static bool find_outer_frames(Examination *exam, const KnownStack *stack, uint32_t sp,
                              StackScan *found, GError **error)
{
    const Image *image = exam->options->image;
    *found = (StackScan){ 0 };
    exam->backtrace->outer.depth = 0;
    if (!image || !sp)
        return true;
    const Range *ram = ram_of(image, stack, sp);
    if (ram && !scan_from(exam, stack, MAX(sp, ram->address), range_end(*ram), found, error))
        return false;
    return found->lowest_sp || !stack->low ||
           scan_from(exam, stack, MAX(sp, stack->low), stack->high, found, error);
}

/* The exception frame of a fault. */
typedef struct {
    uint32_t exc_return;     /* 0 if there is none */
    uint32_t end;            /* at least the interrupted sp, less 4; 0 if not known */
    Stack *stack;            /* that it is in or ends; NULL after a lockup */
    const StackFrame *frame; /* what the walk made of it, or NULL */
} FaultFrame;

static uint32_t frame_size(uint32_t exc_return)
{
    return BASIC_PART_SIZE + (exc_return & EXC_RETURN_FTYPE ? 0 : FLOAT_PART_SIZE);
}

static void find_fault_in(Stack *stack, unsigned *exception, FaultFrame *fault)
{
    for (const StackFrame *frame = stack->frames; frame < stack->frames + stack->depth; frame++) {
        if (frame->kind != FRAME_INTERRUPTED)
            continue;
        if (exception_is_fault(*exception))
            *fault = (FaultFrame){ frame->exc_return, frame->sp, stack, frame };
        *exception = frame->exception;
    }
    if (stack->exc_return && exception_is_fault(*exception))
        *fault = (FaultFrame){ stack->exc_return, stack->exception_frame_end, stack, NULL };
}

/* The outermost, since the walk passed the others. A handler that finds no room on its stack locks
 * up at its first push. */
static FaultFrame find_fault_frame(Backtrace *backtrace)
{
    const Registers *registers = &backtrace->dump->registers;
    unsigned exception = registers->value[CPU_XPSR] & XPSR_EXCEPTION_MASK;
    FaultFrame fault = { 0 };
    find_fault_in(&backtrace->stack, &exception, &fault);
    find_fault_in(&backtrace->outer, &exception, &fault);
    uint32_t lr = registers->value[CPU_LR];
    if (fault.exc_return || backtrace->dump->state != CORE_LOCKED_UP || !is_exc_return(lr))
        return fault;
    CpuRegister sp = exc_return_uses_psp(lr) ? CPU_PSP : CPU_SP;
    uint32_t end = registers_has(registers, sp) ? registers->value[sp] + frame_size(lr) : 0;
    return (FaultFrame){ .exc_return = lr, .end = end };
}

/* At a stack limit the core writes the frame only if that fits, and the instruction that faulted
 * must then have asked for more room than the frame took. Anything else is an older frame. */
static bool fits_above_limit(const Image *image, const StackFrame *frame)
{
    ThumbInstruction next;
    if (!image || !frame || !thumb_fetch(image, frame->address, &next) ||
        !(next.writes & REGISTER_BIT(CPU_SP)))
        return false;
    if (next.operation == THUMB_STORE)
        return next.writeback < -BASIC_PART_SIZE;
    if (next.operation == THUMB_ADD_IMMEDIATE && next.rn == CPU_SP)
        return (int32_t)next.immediate < -BASIC_PART_SIZE;
    return next.operation != THUMB_LOAD;
}

/* Armv6-M has no CFSR, and elsewhere STKERR may be left from an earlier fault. */
static bool was_not_stacked(const Examination *exam, const FaultFrame *fault)
{
    const Dump *dump = exam->backtrace->dump;
    const Image *image = exam->options->image;
    if (exam->cfsr & CFSR_MSTKERR)
        return true;
    if (exam->cfsr & CFSR_STKOF)
        return !fits_above_limit(image, fault->frame);
    uint32_t start = fault->end - frame_size(fault->exc_return);
    bool is_in_ram = fault->end && image && image_ram_at(image, start);
    if (exam->cfsr & CFSR_STKERR)
        return !(is_in_ram && fault->frame);
    return !dump_holds(dump, CFSR) && !fault->frame && fault->end && image && !is_in_ram &&
           !dump_holds(dump, start);
}

/* 0 if the status registers hold none. */
static uint32_t fault_address(const Examination *exam)
{
    const Dump *dump = exam->backtrace->dump;
    return exam->cfsr & CFSR_MMARVALID   ? dump_word_or_zero(dump, MMFAR)
           : exam->cfsr & CFSR_BFARVALID ? dump_word_or_zero(dump, BFAR)
                                         : 0;
}

/* A stack pointer that has been overwritten fails to stack too, but is not at a stack's end. */
static bool is_at_stack_end(const Examination *exam, const FaultFrame *fault,
                            const KnownStack *stack, StackScan found)
{
    if (is_near_low_end(stack, fault->end ? fault->end : fault_address(exam)))
        return true;
    /* A lockup may have come from the handler's own stack. */
    if (exam->cfsr & CFSR_STKOF)
        return exam->backtrace->dump->state != CORE_LOCKED_UP ||
               !exc_return_uses_psp(fault->exc_return);
    return found.reaches_floor &&
           (!stack->low || fault->end < stack->low + (stack->high - stack->low) / 2);
}

static bool examine_lost_frame(Examination *exam, const FaultFrame *fault, GError **error)
{
    Backtrace *backtrace = exam->backtrace;
    Stack *inner = &backtrace->stack;
    if (fault->stack == inner) {
        inner->depth = fault->frame ? (size_t)(fault->frame - inner->frames) : inner->depth;
        inner->exc_return = fault->exc_return;
    }
    inner->end = END_BAD_FRAME;
    backtrace->broken_by = BREAK_NOT_STACKED;

    KnownStack stack = find_stack(exam, fault->end, exc_return_uses_psp(fault->exc_return));
    StackScan found;
    if (!find_outer_frames(exam, &stack, fault->end ? fault->end + 4 : 0, &found, error))
        return false;
    if (is_at_stack_end(exam, fault, &stack, found))
        conclude(exam, &stack);
    else
        backtrace->outer.depth = 0;
    return true;
}

/* Whether the instruction at `address` lowers sp or stores through it. */
static bool uses_stack(const Image *image, uint32_t address)
{
    ThumbInstruction next;
    if (!image || !thumb_fetch(image, address, &next) || next.rn != CPU_SP)
        return false;
    return next.operation == THUMB_STORE || (next.operation == THUMB_ADD_IMMEDIATE &&
                                             next.rd == CPU_SP && (int32_t)next.immediate < 0);
}

/* The fault's frame had room, though a larger push or a store among the locals had none. */
static bool faulted_on_stack(const Examination *exam, const FaultFrame *fault)
{
    if (!fault->frame)
        return false;
    bool has_caller = fault->frame + 1 < fault->stack->frames + fault->stack->depth;
    return exam->cfsr & CFSR_STKOF ||
           (exam->cfsr & (CFSR_DACCVIOL | CFSR_PRECISERR) && has_caller &&
            uses_stack(exam->options->image, fault->frame->address));
}

/* The address of the instruction after the one at the pc, if that one cannot fault; or else 0. */
static uint32_t pc_after_safe_step(const Image *image, const Registers *registers)
{
    uint32_t pc = registers->value[CPU_PC];
    ThumbInstruction step;
    if (!image || !thumb_fetch(image, pc, &step))
        return 0;
    switch (step.operation) {
    case THUMB_CALL:
    case THUMB_BRANCH:
        return step.immediate;
    case THUMB_CALL_REGISTER:
        return registers->value[step.rn] & ~1u;
    case THUMB_CONSTANT:
    case THUMB_ADD_IMMEDIATE:
        return step.rd == CPU_PC ? 0 : pc + step.length;
    default:
        return 0;
    }
}

/* A simulator shows a lockup as it was at the last instruction that it counted, which is the one
 * that faulted or the one before. */
static bool locks_up_on_stack(const Examination *exam)
{
    const Image *image = exam->options->image;
    const Dump *dump = exam->backtrace->dump;
    if (dump->state != CORE_LOCKED_UP || exam->backtrace->stack.depth < 2)
        return false;
    uint32_t next = pc_after_safe_step(image, &dump->registers);
    return uses_stack(image, dump->registers.value[CPU_PC]) || (next && uses_stack(image, next));
}

/* Whether `frame` and the next lie side by side, and not on two stacks. */
static bool adjoins_next(const Examination *exam, const StackFrame *frame)
{
    const CallGraph *calls = unwinder_call_graph(exam->options->unwinder);
    const CallNode *node =
        calls ? call_graph_node_at(calls, frame->address - (frame->kind == FRAME_CALLER)) : NULL;
    const StackFrame *next = frame + 1;
    bool is_interrupted = next->kind == FRAME_INTERRUPTED;
    return node && node->has_frame_size && frame->sp && !next->lent_stack &&
           !(is_interrupted && exc_return_uses_psp(next->exc_return)) &&
           next->sp - frame->sp <= node->frame_size + (is_interrupted ? MAX_EXCEPTION_FRAME : 0);
}

/* The stack whose low end one of the frames reaches across, or NULL. */
static const KnownStack *find_crossed(const Examination *exam, const Stack *frames)
{
    for (const StackFrame *frame = frames->frames; frame + 1 < frames->frames + frames->depth;
         frame++)
        for (const KnownStack *stack = exam->stacks; stack < exam->stacks + exam->stack_count;
             stack++)
            if (frame->sp < stack->low && frame[1].sp >= stack->low && frame[1].sp <= stack->high &&
                adjoins_next(exam, frame))
                return stack;
    return NULL;
}

static bool last_frame_is_on_psp(const Backtrace *backtrace)
{
    const Stack *stack = &backtrace->stack;
    for (size_t i = stack->depth; i-- > 0;)
        if (stack->frames[i].kind == FRAME_INTERRUPTED)
            return exc_return_uses_psp(stack->frames[i].exc_return);
    const Registers *registers = &backtrace->dump->registers;
    return registers_has(registers, CPU_MSP) &&
           registers->value[CPU_MSP] != registers->value[CPU_SP];
}

/* The walk has ended below a stack, where memory is missing or is in use for something else. That
 * stack has overflowed if it is full of live frames. */
static bool examine_overrun(Examination *exam, GError **error)
{
    Backtrace *backtrace = exam->backtrace;
    const Stack *inner = &backtrace->stack;
    uint32_t sp = inner->frames[inner->depth - 1].sp;
    KnownStack stack = find_stack(exam, sp, last_frame_is_on_psp(backtrace));
    if (!sp || sp >= stack.low || inner->exc_return || inner->end == END_NEEDS_REGISTER)
        return true;
    StackScan found = { 0 };
    if (!scan_from(exam, &stack, stack.low, stack.high, &found, error))
        return false;
    if (found.lowest_sp && found.lowest_sp < stack.low + NEAR_BYTES) {
        conclude(exam, &stack);
        if (inner->end != END_TOO_DEEP) {
            backtrace->broken_by = BREAK_OVERRUN;
            return true;
        }
    }
    backtrace->outer.depth = 0;
    return true;
}

bool overflow_examine(Target *target, const Rtos *rtos, const BacktraceOptions *options,
                      Backtrace *backtrace, GError **error)
{
    Examination exam = { .target = target, .options = options, .backtrace = backtrace };
    if (faults_are_active(backtrace->dump, &backtrace->stack))
        exam.cfsr = dump_word_or_zero(backtrace->dump, CFSR);
    add_main_stacks(&exam);
    if (!add_current_task(&exam, rtos, error))
        return false;

    FaultFrame fault = find_fault_frame(backtrace);
    if (fault.exc_return && was_not_stacked(&exam, &fault))
        return examine_lost_frame(&exam, &fault, error);
    const KnownStack *crossed = find_crossed(&exam, &backtrace->stack);
    if (!crossed)
        crossed = find_crossed(&exam, &backtrace->outer);
    if (crossed) {
        conclude(&exam, crossed);
    } else if (locks_up_on_stack(&exam)) {
        const Registers *registers = &backtrace->dump->registers;
        uint32_t sp = registers->value[CPU_SP];
        KnownStack stack = find_stack(
            &exam, sp, !registers_in_handler(registers) && task_stack_contains(&exam.task, sp));
        conclude(&exam, &stack);
    } else if (faulted_on_stack(&exam, &fault)) {
        KnownStack stack = find_stack(&exam, fault.end, exc_return_uses_psp(fault.exc_return));
        conclude(&exam, &stack);
    } else if (!stack_is_complete(&backtrace->stack) && !backtrace->outer.depth) {
        return examine_overrun(&exam, error);
    }
    return true;
}
