#include "sample/tasks.h"

#include "arm/exception.h"
#include "elf/symbols.h"

enum { MAX_OVERFLOW = 4096 };

struct Tasks {
    const Rtos *rtos;
    const Image *image;
    Target *target;
    unsigned core;
    uint32_t changes;
    GHashTable *known; /* a handle to its Task */
    bool knows_all;
};

Tasks *tasks_new(const Rtos *rtos, const Image *image, Target *target, unsigned core)
{
    Tasks *tasks = g_new(Tasks, 1);
    *tasks = (Tasks){ rtos, image, target, core,
                      .known = g_hash_table_new_full(NULL, NULL, NULL, g_free) };
    return tasks;
}

void tasks_free(Tasks *tasks)
{
    if (tasks)
        g_hash_table_unref(tasks->known);
    g_free(tasks);
}

bool tasks_refresh(Tasks *tasks, bool *changed, GError **error)
{
    uint32_t before = tasks->changes;
    if (!rtos_read_word(tasks->target, tasks->rtos->changes, &tasks->changes, error))
        return false;
    *changed = !tasks->rtos->changes || tasks->changes != before;
    if (*changed || g_hash_table_size(tasks->known) > RTOS_MAX_TASKS) {
        g_hash_table_remove_all(tasks->known);
        tasks->knows_all = false;
    }
    return true;
}

bool tasks_look_up(Tasks *tasks, uint32_t handle, const Task **task, GError **error)
{
    *task = g_hash_table_lookup(tasks->known, GUINT_TO_POINTER(handle));
    if (*task)
        return true;
    g_autofree Task *fresh = g_new(Task, 1);
    if (!tasks->rtos->ops->read_task(tasks->rtos, tasks->target, handle, fresh, error))
        return false;
    if (fresh->state != TASK_INVALID) {
        *task = fresh;
        g_hash_table_insert(tasks->known, GUINT_TO_POINTER(handle), g_steal_pointer(&fresh));
    }
    return true;
}

static bool learn_all(Tasks *tasks, GError **error)
{
    g_autoptr(GArray) handles = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GList) known = g_hash_table_get_keys(tasks->known);
    for (const GList *handle = known; handle; handle = handle->next)
        handles_add(handles, GPOINTER_TO_UINT(handle->data));
    if (!rtos_list_tasks(tasks->rtos, tasks->target, handles, &tasks->knows_all, error))
        return false;
    const Task *task;
    for (guint i = 0; i < handles->len; i++)
        if (!tasks_look_up(tasks, g_array_index(handles, uint32_t, i), &task, error))
            return false;
    return true;
}

/* Of stacks with no known size, only the nearest below `sp` can hold it. */
static const Task *nearest_holder(const Tasks *tasks, uint32_t sp)
{
    const Task *nearest = NULL;
    GHashTableIter known;
    g_hash_table_iter_init(&known, tasks->known);
    for (void *value; g_hash_table_iter_next(&known, NULL, &value);) {
        const Task *task = value;
        if (task_stack_contains(task, sp) && (!nearest || task->stack_low > nearest->stack_low))
            nearest = task;
    }
    return nearest;
}

static bool find_holder(Tasks *tasks, uint32_t sp, const Task **task, GError **error)
{
    *task = nearest_holder(tasks, sp);
    if (tasks->knows_all || (*task && (*task)->has_stack_size))
        return true;
    if (!learn_all(tasks, error))
        return false;
    *task = nearest_holder(tasks, sp);
    if (*task && !(*task)->has_stack_size && !tasks->knows_all)
        *task = NULL;
    return true;
}

const StackFrame *stack_interrupted_process(const StackFrame *frames, size_t depth)
{
    for (size_t i = 0; i < depth; i++)
        if (frames[i].kind == FRAME_INTERRUPTED && exc_return_uses_psp(frames[i].exc_return))
            return &frames[i];
    return NULL;
}

/* A kernel names a current task as soon as one is created, while main is still running. */
static bool starts_at_reset(const Image *image, const Stack *stack)
{
    const StackFrame *last = &stack->frames[stack->depth - 1];
    const Symbol *root = image_function_at(image, last->address - (last->kind == FRAME_CALLER));
    return root && root->range.address == image_file(image, 0)->entry;
}

static bool is_running_on(const Tasks *tasks, const Task *task, uint32_t sp)
{
    bool has_overflowed = tasks->core < tasks->rtos->core_count && sp <= task->stack_low &&
                          task->stack_low - sp < MAX_OVERFLOW;
    return task_stack_contains(task, sp) || has_overflowed;
}

/* From `frame` outwards. A system call or a coroutine runs on a stack that is not its task's. */
static uint32_t sp_on_own_stack(const Stack *stack, const StackFrame *frame)
{
    uint32_t sp = frame->sp;
    while (++frame < stack->frames + stack->depth)
        sp = frame->lent_stack ? frame->sp : sp;
    return sp;
}

bool tasks_find_root(Tasks *tasks, const Stack *stack, bool in_handler, uint32_t current,
                     const Task **task, GError **error)
{
    *task = NULL;
    if (stack->depth == 0 || starts_at_reset(tasks->image, stack))
        return true;
    /* In the midst of a switch the kernel names one task while the PSP is still another's. */
    const StackFrame *process = stack_interrupted_process(stack->frames, stack->depth);
    if (process)
        return tasks_look_up(tasks, current, task, error) &&
               find_holder(tasks, sp_on_own_stack(stack, process), task, error);
    if (in_handler)
        return true;
    uint32_t sp = sp_on_own_stack(stack, stack->frames);
    if (!current)
        return find_holder(tasks, sp, task, error);
    if (!tasks_look_up(tasks, current, task, error))
        return false;
    if (*task && !is_running_on(tasks, *task, sp))
        *task = NULL;
    return true;
}
