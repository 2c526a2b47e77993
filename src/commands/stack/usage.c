#include "commands/stack/usage.h"

StackUsage *stack_usage_new(const char *name, StackKind kind, uint32_t low, uint32_t high)
{
    StackUsage *usage = g_new(StackUsage, 1);
    *usage = (StackUsage){ .name = g_strdup(name), .kind = kind, .low = low, .high = high };
    return usage;
}

void stack_usage_free(StackUsage *usage)
{
    g_free(usage->name);
    g_free(usage->unmeasured_reason);
    g_free(usage);
}

G_GNUC_PRINTF(2, 0)
static void set_unmeasured_reason(StackUsage *usage, const char *format, va_list arguments)
{
    g_free(usage->unmeasured_reason);
    usage->unmeasured_reason = g_strdup_vprintf(format, arguments);
}

void stack_usage_defer(StackUsage *usage, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_unmeasured_reason(usage, format, arguments);
    va_end(arguments);
}

void stack_usage_exclude(StackUsage *usage, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_unmeasured_reason(usage, format, arguments);
    va_end(arguments);
    usage->is_excluded = true;
}

void stack_usage_note_possible(StackUsage *usage, uint32_t address, const char *reason)
{
    if (usage->possible_low && usage->possible_low <= address)
        return;
    usage->possible_low = address;
    usage->possible_reason = reason;
}

bool stack_usage_check_task(const StackUsage *usage, const Rtos *rtos, Target *target, Task *task,
                            bool *lives, GError **error)
{
    if (!rtos->ops->read_task(rtos, target, usage->task.handle, task, error))
        return false;
    bool is_same = task->state != TASK_INVALID && task_is_same(task, &usage->task);
    *lives = is_same && task->state == TASK_LISTED;
    if (!is_same || task->state != TASK_UNLISTED)
        return true;
    /* If it is running, or no task has been deleted, it is only on its way to another list. */
    uint32_t changes, current;
    if (!rtos_read_word(target, rtos->changes, &changes, error) ||
        !rtos_read_word(target, rtos->current, &current, error))
        return false;
    *lives = current == task->handle || (rtos->changes && changes == usage->changes);
    return true;
}

static int64_t distance(uint32_t from, uint32_t to)
{
    return from && to ? (int64_t)to - from : -1;
}

int64_t stack_usage_size(const StackUsage *usage)
{
    return distance(usage->low, usage->high);
}

int64_t stack_usage_used(const StackUsage *usage)
{
    return distance(usage->is_full ? usage->low : usage->high_water, usage->high);
}

int64_t stack_usage_unused(const StackUsage *usage)
{
    return usage->is_full ? 0 : distance(usage->low, usage->high_water);
}

int64_t stack_usage_possible(const StackUsage *usage)
{
    return usage->possible_low < usage->high_water && !usage->is_full
               ? distance(usage->possible_low, usage->high)
               : -1;
}

int64_t stack_usage_sampled(const StackUsage *usage)
{
    return distance(usage->lowest_sp, usage->high);
}
