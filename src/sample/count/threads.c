#include "sample/count/threads.h"

#include "sample/planner/sampler.h"
#include "sample/tasks.h"

/* Stacks do not overlap, so an sp belongs to the nearest top above it. */
typedef struct {
    uint32_t top;
    Context *thread;
} ThreadStack;

struct Threads {
    const CounterSetup *setup;
    const ContextSetup *contexts;
    Target *target;
    Tasks *tasks; /* NULL without an RTOS */
    Sampler *sampler;
    GPtrArray *all;
    GArray *stacks;
    unsigned started;
    Snapshot snapshot;
};

static void abandon(void *thread)
{
    context_free(thread, false);
}

Threads *threads_new(const CounterSetup *setup, const ContextSetup *contexts)
{
    const Core *core = setup->cores->core;
    Threads *threads = g_new0(Threads, 1);
    threads->setup = setup;
    threads->contexts = contexts;
    threads->target = core->target;
    if (setup->rtos)
        threads->tasks = tasks_new(setup->rtos, setup->image, core->target, core->number);
    threads->sampler = sampler_new(core->target, setup->image, setup->unwinder, setup->unwind);
    threads->all = g_ptr_array_new_with_free_func(abandon);
    threads->stacks = g_array_new(false, false, sizeof(ThreadStack));
    return threads;
}

void threads_free(Threads *threads)
{
    tasks_free(threads->tasks);
    sampler_free(threads->sampler);
    g_ptr_array_unref(threads->all);
    g_array_unref(threads->stacks);
    g_free(threads);
}

static ThreadStack *stack_at(const Threads *threads, guint index)
{
    return &g_array_index(threads->stacks, ThreadStack, index);
}

/* A thread whose last stack is reused has ended. */
static void add_stack(Threads *threads, Context *thread, uint32_t top)
{
    Context *earlier = NULL;
    for (guint i = 0; i < threads->stacks->len && !earlier; i++)
        if (stack_at(threads, i)->top == top) {
            earlier = stack_at(threads, i)->thread;
            g_array_remove_index(threads->stacks, i);
        }
    g_array_append_vals(threads->stacks, &(ThreadStack){ top, thread }, 1);
    for (guint i = 0; i < threads->stacks->len; i++)
        if (stack_at(threads, i)->thread == earlier)
            return;
    g_ptr_array_remove(threads->all, earlier);
}

static Context *start(Threads *threads, const Task *task, const Block *first, uint32_t sp)
{
    CallPath *root = call_tree_thread(threads->contexts->tree, task);
    Context *thread = context_new(threads->contexts, ++threads->started, root, first);
    g_ptr_array_add(threads->all, thread);
    add_stack(threads, thread, sp);
    return thread;
}

Context *threads_reset(Threads *threads, const Block *first)
{
    const VectorTable *vectors = image_file(threads->setup->image, 0)->vectors;
    g_ptr_array_set_size(threads->all, 0);
    g_array_set_size(threads->stacks, 0);
    threads->started = 0;
    return start(threads, NULL, first, vectors ? vectors->initial_sp : UINT32_MAX);
}

static bool read_registers(Threads *threads, GError **error)
{
    Plan plan = { .registers = REGISTER_BIT(CPU_SP) | REGISTER_BIT(CPU_LR) };
    Outcome outcome = { 0 };
    return threads->target->ops->snapshot(threads->target, &plan, &threads->snapshot, &outcome,
                                          error);
}

static uint32_t register_value(const Threads *threads, CpuRegister number)
{
    return threads->snapshot.registers.value[number];
}

bool threads_note_stack(Threads *threads, Context *thread, GError **error)
{
    if (!read_registers(threads, error))
        return false;
    add_stack(threads, thread, register_value(threads, CPU_SP));
    return true;
}

static bool may_resume(const Context *thread, const Block *block)
{
    return context_expects(thread, block->start) ||
           (block->is_entry ? block_is_indirect(thread->last) && thread->last->exit != EXIT_RETURN
                            : context_count_frames(thread, block->function) > 0);
}

static const Task *task_of(const Context *thread)
{
    return call_path_task(thread->calls[0].path);
}

/* New threads start at an entry too, but not with the return address of an old one. */
static bool may_enter(const Threads *threads, const Context *thread, const Block *block,
                      uint32_t handle)
{
    const Block *last = thread->last;
    uint32_t return_address = block_calls(last) ? last->next : context_top(thread)->return_address;
    return (!task_of(thread) || task_of(thread)->handle == handle) &&
           ((register_value(threads, CPU_LR) & ~1u) == return_address ||
            (context_expects(thread, block->start) && !block_calls(last)));
}

/* `handle` is the kernel's current task, or NULL if no thread can be starting. */
static Context *owner_of_sp(const Threads *threads, const Block *block, uint32_t sp,
                            const uint32_t *handle)
{
    const ThreadStack *nearest = NULL;
    for (guint i = 0; i < threads->stacks->len; i++) {
        const ThreadStack *stack = stack_at(threads, i);
        if (stack->top >= sp && (!nearest || stack->top < nearest->top) &&
            may_resume(stack->thread, block) &&
            (!handle || may_enter(threads, stack->thread, block, *handle)))
            nearest = stack;
    }
    return nearest ? nearest->thread : NULL;
}

/* NULL unless just one thread can go on with `block`. */
static Context *sole_candidate(const Threads *threads, const Block *block)
{
    Context *found = NULL;
    for (guint i = 0; i < threads->all->len; i++) {
        if (!may_resume(threads->all->pdata[i], block))
            continue;
        if (found)
            return NULL;
        found = threads->all->pdata[i];
    }
    return found;
}

/* After a longjmp or a throw into a recursive function, only its real stack shows how deep. */
static bool resume(Threads *threads, Context *thread, const Block *block, GError **error)
{
    if (block->is_entry || context_expects(thread, block->start) ||
        context_count_frames(thread, block->function) < 2) {
        context_follow(thread, block);
        return true;
    }
    const Sample *sample = sampler_take(threads->sampler, error);
    if (!sample)
        return false;
    size_t frames = 0;
    for (size_t i = 0; i < sample->stack.depth; i++)
        frames += image_function_at(threads->setup->image,
                                    sample->stack.frames[i].address - (i > 0)) == block->function;
    context_unwind(thread, block->function, stack_is_complete(&sample->stack) ? frames : SIZE_MAX);
    return true;
}

static bool read_handle(const Threads *threads, uint32_t *handle, GError **error)
{
    const CounterSetup *setup = threads->setup;
    return !setup->rtos ||
           rtos_read_word(threads->target,
                          rtos_current_word(setup->rtos, setup->cores->core->number), handle,
                          error);
}

static bool find_task(Threads *threads, const Block *block, uint32_t handle, const Task **task,
                      GError **error)
{
    g_autofree Stack *stack = g_new0(Stack, 1);
    stack->depth = 1;
    stack->frames[0] =
        (StackFrame){ .address = block->start, .sp = register_value(threads, CPU_SP) };
    return !threads->tasks || tasks_find_root(threads->tasks, stack, false, handle, task, error);
}

static bool calls_on_new_stack(const Context *thread)
{
    return thread->is_switching && block_calls(thread->last);
}

static bool has_stack(const Threads *threads, const Context *thread, uint32_t top)
{
    for (guint i = 0; i < threads->stacks->len; i++)
        if (stack_at(threads, i)->top == top)
            return stack_at(threads, i)->thread == thread;
    return false;
}

/* A task can be preempted as it goes into a system call, or returns to the function that ends one.
 * It then resumes at an entry, like a new task in its memory. `task` is what the sp suggests. */
static Context *find_system_caller(const Threads *threads, const Block *block, uint32_t handle,
                                   const Task *task)
{
    for (guint i = threads->all->len; i-- > 0;) {
        Context *thread = threads->all->pdata[i];
        const Task *own = task_of(thread);
        BlockExit exit = thread->last->exit;
        if (own && own->handle == handle && !thread->is_switching &&
            (exit == EXIT_SVC || exit == EXIT_RETURN))
            return block->is_entry && block->function != thread->calls[0].function &&
                           (!task || g_str_equal(task->name, own->name))
                       ? thread
                       : NULL;
    }
    return NULL;
}

/* Code on a stack that is new: a task, a coroutine, or a call that borrows the stack. */
static bool enter_new_stack(Threads *threads, Context **thread, const Block *block, uint32_t handle,
                            StackSwitch *change, GError **error)
{
    const Task *old = task_of(*thread), *task = NULL;
    uint32_t sp = register_value(threads, CPU_SP);
    bool is_system_call = old && old->handle == handle && (*thread)->last->exit == EXIT_SVC;
    if (!is_system_call && !find_task(threads, block, handle, &task, error))
        return false;
    bool keeps_task = old ? old->handle == handle : !task;
    Context *caller = is_system_call || (keeps_task && calls_on_new_stack(*thread))
                          ? *thread
                          : find_system_caller(threads, block, handle, task);
    change->has_new_stack = !caller || !has_stack(threads, caller, sp);
    if (!caller) {
        *thread = start(threads, task || !keeps_task ? task : old, block, sp);
        return true;
    }
    change->will_repeat = change->has_restored;
    *thread = caller;
    add_stack(threads, caller, sp);
    context_follow(caller, block);
    return true;
}

Context *threads_resume(Threads *threads, const Block *block, unsigned number)
{
    for (guint i = 0; i < threads->all->len; i++) {
        Context *thread = threads->all->pdata[i];
        if (thread->number == number) {
            context_follow(thread, block);
            return thread;
        }
    }
    return start(threads, NULL, block, 0);
}

static bool find_next(Threads *threads, Context **thread, const Block *block, StackSwitch *change,
                      GError **error)
{
    Context *next = block->is_entry || change->has_restored ? NULL : sole_candidate(threads, block);
    uint32_t handle = 0;
    if (!next) {
        if (!read_registers(threads, error) ||
            (block->is_entry && !read_handle(threads, &handle, error)))
            return false;
        uint32_t sp = register_value(threads, CPU_SP);
        next = calls_on_new_stack(*thread)
                   ? NULL
                   : owner_of_sp(threads, block, sp, block->is_entry ? &handle : NULL);
        /* A thread with no frame yet looks like one that starts later on the same stack. */
        change->will_repeat = change->has_restored && next && (!block->is_entry || next->depth > 1);
    }
    if (!next)
        return read_handle(threads, &handle, error) &&
               enter_new_stack(threads, thread, block, handle, change, error);
    *thread = next;
    return resume(threads, next, block, error);
}

bool threads_switch(Threads *threads, Context **thread, const Block *block, StackSwitch *change,
                    GError **error)
{
    unsigned before = (*thread)->number;
    bool is_sent_on = (*thread)->last->exit == EXIT_SVC && block->start != (*thread)->last->next &&
                      (block->is_entry || block->start == context_top(*thread)->return_address);
    if (!find_next(threads, thread, block, change, error))
        return false;
    /* A system call's handler restores no thread's registers. */
    change->will_repeat |= is_sent_on && !change->has_restored && (*thread)->number == before;
    return true;
}
