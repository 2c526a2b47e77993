#include "sample/tasks.h"

#include "arm/exception.h"
#include "elf/symbols.h"
#include "sample/task_blocks.h"

enum { MAX_OVERFLOW = 4096 };

struct Tasks {
    const Rtos *rtos;
    const Image *image;
    unsigned core;
    TaskBlocks *blocks;
    Task renamed;
};

Tasks *tasks_new(const Rtos *rtos, const Image *image, Target *target, unsigned core)
{
    Tasks *tasks = g_new(Tasks, 1);
    *tasks = (Tasks){ rtos, image, core, .blocks = task_blocks_new(rtos, target) };
    return tasks;
}

void tasks_free(Tasks *tasks)
{
    if (tasks)
        task_blocks_free(tasks->blocks);
    g_free(tasks);
}

bool tasks_learn_all(Tasks *tasks, GError **error)
{
    task_blocks_start_moment(tasks->blocks, NULL, false);
    return task_blocks_learn_all(tasks->blocks, error);
}

const StackFrame *stack_interrupted_process(const StackFrame *frames, size_t depth)
{
    for (size_t i = 0; i < depth; i++)
        if (frames[i].kind == FRAME_INTERRUPTED && exc_return_uses_psp(frames[i].exc_return))
            return &frames[i];
    return NULL;
}

static uint32_t code_address(const StackFrame *frame)
{
    return frame->address - (frame->kind == FRAME_CALLER);
}

static uint32_t function_of(const Image *image, const StackFrame *frame)
{
    const Symbol *function = image_function_at(image, code_address(frame));
    return function ? function->range.address : 0;
}

/* A kernel names a current task as soon as one is created, while main is still running. */
static bool starts_at_reset(const Image *image, const Stack *stack)
{
    uint32_t root = function_of(image, &stack->frames[stack->depth - 1]);
    return root && root == image_file(image, 0)->entry;
}

/* The function that the task was created with, or 0 if `stack` does not show it. */
static uint32_t entry_of(const Tasks *tasks, const Stack *stack)
{
    const StackFrame *last = &stack->frames[stack->depth - 1];
    uint32_t root = function_of(tasks->image, last);
    if (tasks->rtos->task_wrapper && root == tasks->rtos->task_wrapper)
        return last->kind == FRAME_CALLER ? function_of(tasks->image, last - 1) : 0;
    return stack->end == END_ROOT ? root : 0;
}

static const Task *find_idle_handler(const Rtos *rtos, const Stack *stack, uint32_t current)
{
    const Task *idle = NULL;
    for (size_t i = 0; i < stack->depth && !idle; i++)
        idle = rtos_idle_task_at(rtos, code_address(&stack->frames[i]), current);
    return idle;
}

static bool has_overflowed(const Tasks *tasks, const Task *task, uint32_t sp)
{
    return tasks->core < tasks->rtos->core_count && sp <= task->stack_low &&
           task->stack_low - sp < MAX_OVERFLOW;
}

/* From `frame` outwards. A system call or a coroutine runs on a stack that is not its task's. */
static uint32_t sp_on_own_stack(const Stack *stack, const StackFrame *frame)
{
    uint32_t sp = frame->sp;
    while (++frame < stack->frames + stack->depth)
        sp = frame->lent_stack ? frame->sp : sp;
    return sp;
}

/* In the midst of a switch the kernel names one task while the stack is still another's. */
static bool find_owner(Tasks *tasks, uint32_t sp, uint32_t entry, bool may_be_switching,
                       uint32_t current, const Task **task, GError **error)
{
    const Task *named;
    if (!task_blocks_find(tasks->blocks, current, sp, may_be_switching ? 0 : entry, &named, error))
        return false;
    bool is_on_it = named && task_stack_contains(named, sp);
    *task = is_on_it ? named : NULL;
    if (is_on_it && (named->has_stack_size || !may_be_switching))
        return true;
    if ((may_be_switching || !named) && !task_blocks_find_holder(tasks->blocks, sp, task, error))
        return false;
    if (!*task && named && (!named->stack_low || has_overflowed(tasks, named, sp)))
        *task = named;
    return true;
}

static const Task *name_after_entry(Tasks *tasks, const Task *task, uint32_t entry)
{
    if (!task || !task->is_unnamed || !entry)
        return task;
    tasks->renamed = *task;
    task_name_after_entry(&tasks->renamed, tasks->image, entry);
    return &tasks->renamed;
}

static bool find_root(Tasks *tasks, const Stack *stack, bool in_handler, uint32_t current,
                      const Task **task, GError **error)
{
    *task = find_idle_handler(tasks->rtos, stack, current);
    if (*task || stack->depth == 0 || starts_at_reset(tasks->image, stack))
        return true;
    const StackFrame *process = stack_interrupted_process(stack->frames, stack->depth);
    if (in_handler && !process)
        return true;
    uint32_t sp = sp_on_own_stack(stack, process ? process : stack->frames);
    uint32_t entry = entry_of(tasks, stack);
    bool may_be_switching = process || tasks->rtos->switches_in_thread_mode;
    if (!find_owner(tasks, sp, entry, may_be_switching, current, task, error))
        return false;
    /* Without bounds, nothing shows on which side of a switch the PSP is. */
    if (*task && !(*task)->stack_low && process && process > stack->frames &&
        rtos_is_in_pendsv(tasks->rtos, code_address(process - 1)))
        *task = NULL;
    *task = name_after_entry(tasks, *task, entry);
    return true;
}

bool tasks_find_root(Tasks *tasks, const Stack *stack, bool in_handler, uint32_t current,
                     const Task **task, GError **error)
{
    task_blocks_start_moment(tasks->blocks, NULL, true);
    return find_root(tasks, stack, in_handler, current, task, error);
}

bool tasks_recall_root(Tasks *tasks, const Stack *stack, const Snapshot *snapshot, bool is_halted,
                       uint32_t current, const Task **task, GError **error)
{
    bool in_handler = stack->end == END_INTERRUPT || registers_in_handler(&snapshot->registers);
    task_blocks_start_moment(tasks->blocks, snapshot, is_halted);
    return find_root(tasks, stack, in_handler, current, task, error);
}

bool tasks_recall(Tasks *tasks, const uint32_t *handles, size_t count, Task *found, GError **error)
{
    task_blocks_start_moment(tasks->blocks, NULL, false);
    for (size_t i = 0; i < count; i++) {
        const Task *task;
        if (!task_blocks_find(tasks->blocks, handles[i], 0, 0, &task, error))
            return false;
        found[i] = task ? *task : (Task){ 0 };
        if (!task_blocks_was_known(tasks->blocks, handles[i]))
            found[i] = TASK_UNKNOWN;
    }
    return true;
}

bool tasks_root_was_known(const Tasks *tasks)
{
    return task_blocks_were_known(tasks->blocks);
}

size_t tasks_halt_spans(const Tasks *tasks, Span *spans, size_t max_count)
{
    return task_blocks_name_spans(tasks->blocks, spans, max_count);
}

bool tasks_have_changed(const Tasks *tasks)
{
    return task_blocks_have_changed(tasks->blocks);
}

/* Below a handler in which the kernel idles, the PSP still leads to the task that ran last. */
static size_t depth_in_handlers(const StackFrame *frames, size_t depth)
{
    const StackFrame *process = stack_interrupted_process(frames, depth);
    return process ? (size_t)(process - frames) : depth;
}

void stack_end_at_idle_handler(Stack *stack, const Rtos *rtos, uint32_t current)
{
    if (!find_idle_handler(rtos, stack, current))
        return;
    stack->depth = depth_in_handlers(stack->frames, stack->depth);
    stack->end = END_INTERRUPT;
}

void sample_set_task(RawSample *sample, const Task *task)
{
    sample->task = task;
    if (!task || !task->is_idle || task->handle)
        return;
    sample->depth = depth_in_handlers(sample->frames, sample->depth);
    if (sample->extent == EXTENT_TRUNCATED)
        sample->extent = EXTENT_WHOLE;
    sample->is_handler_root = false;
    sample->exception = sample->exception == EXCEPTION_PENDSV ? 0 : sample->exception;
}
