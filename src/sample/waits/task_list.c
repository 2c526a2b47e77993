#include "sample/waits/task_list.h"

#include "sample/tasks.h"
#include "sample/waits/saved_stack.h"

typedef struct {
    const Rtos *rtos;
    Target *target;
    const Unwinder *unwinder;
    const Stack *core_stack;
    uint32_t current; /* by the kernel's word */
    bool knows_running;
    uint32_t running; /* by the core's stack, which differs in the midst of a switch */
} Reader;

static bool find_running(Reader *reader, unsigned core, bool in_handler, GError **error)
{
    const Rtos *rtos = reader->rtos;
    if (!rtos_read_word(reader->target, rtos_current_word(rtos, core), &reader->current, error))
        return false;
    if (!reader->core_stack)
        return true;
    Tasks *tasks = tasks_new(rtos, rtos->image, reader->target, core);
    const Task *task = NULL;
    bool found =
        tasks_find_root(tasks, reader->core_stack, in_handler, reader->current, &task, error);
    reader->knows_running = task;
    reader->running = task ? task->handle : 0;
    tasks_free(tasks);
    return found;
}

static void copy_thread_frames(const Stack *whole, Stack *thread)
{
    const StackFrame *first = stack_interrupted_process(whole->frames, whole->depth);
    size_t skipped = first ? (size_t)(first - whole->frames) : 0;
    *thread = *whole;
    thread->depth -= skipped;
    memmove(thread->frames, thread->frames + skipped, thread->depth * sizeof *first);
    thread->frames[0].kind = FRAME_HALTED;
}

static bool read_stack(const Reader *reader, ListedTask *listed, GError **error)
{
    RunState *state = &listed->status.state;
    uint32_t handle = listed->task.handle;
    if (handle == reader->running) {
        *state = *state == RUN_READY || *state == RUN_UNKNOWN ? RUN_RUNNING : *state;
        copy_thread_frames(reader->core_stack, &listed->stack);
        return true;
    }
    if (*state == RUN_RUNNING && handle == reader->current && reader->knows_running)
        *state = RUN_READY;
    /* A task that is about to block is no longer ready, and has not been saved yet. */
    bool may_be_loaded = handle == reader->current && !reader->knows_running && *state != RUN_READY;
    listed->stack.end = END_NEEDS_REGISTER;
    return *state == RUN_RUNNING || *state == RUN_ENDED || may_be_loaded ||
           saved_stack_walk(reader->rtos, reader->target, reader->unwinder, &listed->task,
                            &listed->stack, error);
}

static bool add_task(const Reader *reader, uint32_t handle, TaskList *list, GError **error)
{
    const Rtos *rtos = reader->rtos;
    g_autofree ListedTask *listed = g_new0(ListedTask, 1);
    if (!rtos->ops->read_task(rtos, reader->target, handle, &listed->task, error))
        return false;
    if (listed->task.state == TASK_INVALID)
        return true;
    if (!rtos_read_status(rtos, reader->target, &listed->task, &listed->status, error) ||
        !read_stack(reader, listed, error))
        return false;
    g_ptr_array_add(list->tasks, g_steal_pointer(&listed));
    return true;
}

static int compare_handles(const void *left, const void *right)
{
    const uint32_t *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

static void free_listed(void *data)
{
    ListedTask *listed = data;
    g_clear_pointer(&listed->awaits, g_array_unref);
    g_free(listed);
}

TaskList *task_list_new(void)
{
    TaskList *list = g_new0(TaskList, 1);
    list->tasks = g_ptr_array_new_with_free_func(free_listed);
    return list;
}

TaskList *task_list_read(const Rtos *rtos, Target *target, const Unwinder *unwinder, unsigned core,
                         const Stack *core_stack, bool in_handler, GError **error)
{
    Reader reader = { rtos, target, unwinder, .core_stack = core_stack };
    g_autoptr(TaskList) list = task_list_new();
    g_autoptr(GArray) handles = g_array_new(false, false, sizeof(uint32_t));
    if (!rtos_list_tasks(rtos, target, handles, &list->is_complete, error) ||
        !find_running(&reader, core, in_handler, error))
        return NULL;
    list->has_running = reader.running;
    if (reader.running)
        handles_add(handles, reader.running);
    g_array_sort(handles, compare_handles);
    for (guint i = 0; i < handles->len; i++)
        if (!add_task(&reader, g_array_index(handles, uint32_t, i), list, error))
            return NULL;
    return g_steal_pointer(&list);
}

void task_list_free(TaskList *list)
{
    if (list)
        g_ptr_array_unref(list->tasks);
    g_free(list);
}

const ListedTask *task_list_find(const TaskList *list, uint32_t handle)
{
    for (guint i = 0; i < list->tasks->len; i++) {
        const ListedTask *listed = g_ptr_array_index(list->tasks, i);
        if (listed->task.handle == handle)
            return listed;
    }
    return NULL;
}

const ListedTask *task_list_blocker(const TaskList *list, const ListedTask *task)
{
    const TaskStatus *status = &task->status;
    if (status->state != RUN_BLOCKED)
        return NULL;
    return task_list_find(list, status->wait == WAIT_TASK ? status->object : status->owner);
}

bool task_list_heads_deadlock(const TaskList *list, const ListedTask *task)
{
    const ListedTask *next = task;
    for (guint steps = 0; steps < list->tasks->len; steps++) {
        next = task_list_blocker(list, next);
        if (!next || next->task.handle <= task->task.handle)
            break;
    }
    return next == task;
}
