#include "sample/waits/async_list.h"

typedef struct {
    const AsyncTasks *tasks;
    AwaitsDetail detail;
    TaskList *list;
    GHashTable *holders; /* a mutex to the handle of the task that keeps its guard, or to 0 */
} Reader;

/* The debug information does not show whether a guard has been dropped early, so of two tasks that
 * seem to keep one, neither is named. */
static void note_locks(Reader *reader, const AwaitingTask *task)
{
    for (guint i = 0; i < task->locks->len; i++) {
        void *mutex = GUINT_TO_POINTER(g_array_index(task->locks, uint32_t, i));
        uint32_t holder = g_hash_table_contains(reader->holders, mutex) ? 0 : task->task.handle;
        g_hash_table_insert(reader->holders, mutex, GUINT_TO_POINTER(holder));
    }
}

static bool add_instances(Reader *reader, const AsyncTask *task, Target *target, GError **error)
{
    reader->list->is_complete &= task->pool.size > 0;
    for (uint32_t offset = 0; offset < task->pool.size; offset += type_size(task->storage)) {
        if (reader->list->tasks->len == RTOS_MAX_TASKS) {
            reader->list->is_complete = false;
            return true;
        }
        g_autoptr(AwaitingTask) read = awaiting_task_read(
            reader->tasks, task, task->pool.address + offset, reader->detail, target, error);
        if (!read)
            return false;
        ListedTask *listed = g_new0(ListedTask, 1);
        listed->task = read->task;
        listed->status = read->status;
        listed->awaits = g_array_ref(read->chain);
        g_ptr_array_add(reader->list->tasks, listed);
        note_locks(reader, read);
    }
    return true;
}

/* `frames` is the part of the core's stack that is `task`'s. */
static void mark_polled(Reader *reader, const AsyncTask *task, uint32_t argument,
                        const StackFrame *frames, size_t depth)
{
    TaskList *list = reader->list;
    g_autofree char *name = async_instance_name(reader->tasks, task, argument);
    for (guint i = 0; i < list->tasks->len; i++) {
        ListedTask *listed = list->tasks->pdata[i];
        bool is_meant = g_str_equal(listed->task.name, name);
        bool may_be_meant = async_task_needs_argument(task) && !argument &&
                            range_contains(task->pool, listed->task.handle);
        if (!is_meant && !may_be_meant)
            continue;
        listed->status = (TaskStatus){ .state = !is_meant           ? RUN_UNKNOWN
                                                : list->has_running ? RUN_READY
                                                                    : RUN_RUNNING };
        if (!is_meant)
            continue;
        g_clear_pointer(&listed->awaits, g_array_unref);
        memcpy(listed->stack.frames, frames, depth * sizeof *frames);
        listed->stack.frames[0].kind = FRAME_HALTED;
        listed->stack.depth = depth;
    }
    list->has_running = true;
}

/* There can be one in Thread mode, and one in each handler that is an executor. */
static void find_polled(Reader *reader, const Stack *stack)
{
    uint32_t argument = stack->argument;
    for (size_t start = 0, end; start < stack->depth; start = end) {
        const AsyncTask *task = NULL;
        size_t depth = 0;
        for (end = start;
             end < stack->depth && (end == start || stack->frames[end].kind != FRAME_INTERRUPTED);
             end++) {
            const StackFrame *frame = &stack->frames[end];
            AsyncCode code =
                async_code_at(reader->tasks, frame->address - (frame->kind == FRAME_CALLER));
            task = code.task ? code.task : task;
            depth = code.task ? end + 1 - start : depth;
        }
        if (task)
            mark_polled(reader, task, argument, &stack->frames[start], depth);
        if (task && async_task_needs_argument(task))
            argument = 0;
    }
}

static void name_owners(const Reader *reader)
{
    const TaskList *list = reader->list;
    for (guint i = 0; i < list->tasks->len; i++) {
        ListedTask *listed = list->tasks->pdata[i];
        uint32_t holder = GPOINTER_TO_UINT(
            g_hash_table_lookup(reader->holders, GUINT_TO_POINTER(listed->status.object)));
        /* Its own guard may be a dropped one, and the true holder the task that runs. */
        if (listed->status.wait == WAIT_MUTEX &&
            (holder != listed->task.handle || !list->has_running))
            listed->status.owner = holder;
    }
}

static int compare_handles(const void *left, const void *right)
{
    uint32_t a = (*(ListedTask *const *)left)->task.handle;
    uint32_t b = (*(ListedTask *const *)right)->task.handle;
    return (a > b) - (a < b);
}

TaskList *async_list_read(const AsyncTasks *tasks, AwaitsDetail detail, Target *target,
                          const Stack *core_stack, GError **error)
{
    g_autoptr(TaskList) list = task_list_new();
    g_autoptr(GHashTable) holders = g_hash_table_new(NULL, NULL);
    Reader reader = { tasks, detail, list, holders };
    list->is_complete = async_task_at(tasks, 0);
    const AsyncTask *task;
    for (size_t i = 0; (task = async_task_at(tasks, i)); i++)
        if (!add_instances(&reader, task, target, error))
            return NULL;
    g_ptr_array_sort(list->tasks, compare_handles);
    if (core_stack)
        find_polled(&reader, core_stack);
    name_owners(&reader);
    return g_steal_pointer(&list);
}

void async_list_add_deciding_words(const AsyncTasks *tasks, GArray *spans)
{
    const AsyncTask *task;
    for (size_t i = 0, count = 0; (task = async_task_at(tasks, i)); i++)
        for (uint32_t offset = 0; offset < task->pool.size && count++ < RTOS_MAX_TASKS;
             offset += type_size(task->storage))
            awaits_add_deciding_words(task, task->pool.address + offset, spans);
}
