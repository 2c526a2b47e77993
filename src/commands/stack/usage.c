#include "commands/stack/usage.h"

Mark *mark_new(const char *name, MarkKind kind, uint32_t low, uint32_t high)
{
    Mark *mark = g_new(Mark, 1);
    *mark = (Mark){ .name = g_strdup(name), .kind = kind, .low = low, .high = high };
    return mark;
}

void mark_free(Mark *mark)
{
    g_free(mark->name);
    g_free(mark->obstacle);
    g_free(mark);
}

G_GNUC_PRINTF(2, 0) static void set_obstacle(Mark *mark, const char *format, va_list arguments)
{
    g_free(mark->obstacle);
    mark->obstacle = g_strdup_vprintf(format, arguments);
}

void mark_defer(Mark *mark, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_obstacle(mark, format, arguments);
    va_end(arguments);
}

void mark_bar(Mark *mark, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_obstacle(mark, format, arguments);
    va_end(arguments);
    mark->is_barred = true;
}

void mark_doubt(Mark *mark, uint32_t address, const char *reason)
{
    if (mark->doubt && mark->doubt <= address)
        return;
    mark->doubt = address;
    mark->doubt_reason = reason;
}

bool mark_check_task(const Mark *mark, const Rtos *rtos, Target *target, Task *task, bool *lives,
                     GError **error)
{
    if (!rtos->ops->read_task(rtos, target, mark->task.handle, task, error))
        return false;
    bool is_same = task->state != TASK_INVALID && task_is_same(task, &mark->task);
    *lives = is_same && task->state == TASK_LISTED;
    if (!is_same || task->state != TASK_UNLISTED)
        return true;
    /* If it is running, or no task has been deleted, it is only on its way to another list. */
    uint32_t changes, current;
    if (!rtos_read_word(target, rtos->changes, &changes, error) ||
        !rtos_read_word(target, rtos->current, &current, error))
        return false;
    *lives = current == task->handle || (rtos->changes && changes == mark->changes);
    return true;
}

static int64_t distance(uint32_t from, uint32_t to)
{
    return from && to ? (int64_t)to - from : -1;
}

int64_t mark_size(const Mark *mark)
{
    return distance(mark->low, mark->high);
}

int64_t mark_used(const Mark *mark)
{
    return distance(mark->is_full ? mark->low : mark->reach, mark->high);
}

int64_t mark_unused(const Mark *mark)
{
    return mark->is_full ? 0 : distance(mark->low, mark->reach);
}

int64_t mark_possible(const Mark *mark)
{
    return mark->doubt < mark->reach && !mark->is_full ? distance(mark->doubt, mark->high) : -1;
}

int64_t mark_sampled(const Mark *mark)
{
    return distance(mark->lowest_sp, mark->high);
}
