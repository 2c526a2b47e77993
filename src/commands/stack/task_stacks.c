#include "commands/stack/task_stacks.h"

static uint32_t known_top(const Task *task)
{
    return task->has_stack_size ? task->stack_high : 0;
}

static bool is_same_kind(const Task *a, const Task *b)
{
    return g_str_equal(a->name, b->name) && a->has_stack_size == b->has_stack_size &&
           (!a->has_stack_size || a->stack_high - a->stack_low == b->stack_high - b->stack_low);
}

/* What was learnt of earlier tasks of the kind moves along to the new one's memory. */
static void hand_over(StackUsage *usage, const Task *task)
{
    uint32_t shift = task->stack_low - usage->low;
    usage->low = task->stack_low;
    usage->high = known_top(task);
    usage->high_water += usage->high_water ? shift : 0;
    usage->lowest_sp += usage->lowest_sp ? shift : 0;
    usage->fill = (Fill){ 0 };
    usage->has_ended = usage->is_excluded = false;
    usage->is_recurring = true;
    usage->possible_low = 0;
    stack_usage_note_possible(usage, usage->low,
                              "tasks of this name come and go, and are not watched to their end");
}

static bool lies_in(const StackUsage *usage, uint32_t address)
{
    return address >= usage->low && address < usage->high;
}

/* Paint from before the task was made stays good, unless the kernel has filled the stack since. */
static StackUsage *adopt_main(const TaskStacks *task_stacks, const Task *task)
{
    StackUsage *usage = task_stacks->main;
    if (usage->task.state == TASK_INVALID) {
        Fill *fill = &usage->fill;
        usage->low = task->stack_low;
        fill->low = MAX(fill->low, usage->low + task_stacks->rtos->sentinel_bytes);
        if (task_stacks->kernel_fills || fill->high <= fill->low) {
            *fill = (Fill){ 0 };
            usage->high_water = usage->is_full = 0;
        }
    }
    usage->task = *task;
    return usage;
}

StackUsage *task_stacks_add(TaskStacks *task_stacks, const Task *task)
{
    if (task_stacks->main && lies_in(task_stacks->main, task->stack_low))
        return adopt_main(task_stacks, task);
    StackUsage *slot = NULL;
    bool is_reused = false;
    for (guint i = 0; i < task_stacks->usages->len; i++) {
        StackUsage *usage = task_stacks->usages->pdata[i];
        if (!usage->has_ended && task_is_same(&usage->task, task))
            return usage;
        usage->has_ended |= usage->task.handle == task->handle ||
                            (task->stack_low && usage->task.stack_low == task->stack_low);
        task_stacks->has_lost_task |= usage->has_ended;
        if (usage->has_ended && is_same_kind(&usage->task, task))
            slot = usage;
        is_reused |= usage->has_ended && usage->low < task->stack_high &&
                     task->stack_low < usage->task.stack_high;
    }
    if (slot) {
        hand_over(slot, task);
    } else if (task_stacks->usages->len < MAX_TASK_STACKS) {
        slot = stack_usage_new(task->name, STACK_TASK, task->stack_low, known_top(task));
        g_ptr_array_add(task_stacks->usages, slot);
    } else {
        return NULL;
    }
    if (!task->stack_low)
        stack_usage_exclude(slot, "where it lies is not known");
    task_stacks->seen_count++;
    slot->task = *task;
    slot->is_reused = is_reused;
    slot->changes = task_stacks->changes;
    return slot;
}

static bool retire_ended(TaskStacks *task_stacks, GError **error)
{
    for (guint i = 0; i < task_stacks->usages->len; i++) {
        StackUsage *usage = task_stacks->usages->pdata[i];
        Task now;
        bool lives = false;
        if (!usage->has_ended && !stack_usage_check_task(usage, task_stacks->rtos,
                                                         task_stacks->target, &now, &lives, error))
            return false;
        usage->has_ended = !lives;
        task_stacks->has_lost_task |= !lives;
    }
    return true;
}

static bool add_handle(TaskStacks *task_stacks, uint32_t handle, GError **error)
{
    const Rtos *rtos = task_stacks->rtos;
    Task task;
    uint32_t lowest_word;
    if (!rtos->ops->read_task(rtos, task_stacks->target, handle, &task, error))
        return false;
    task_stacks->is_complete &= task.state != TASK_UNLISTED;
    if (task.state != TASK_LISTED)
        return true;
    uint32_t lowest = task.stack_low ? task.stack_low + rtos->sentinel_bytes : 0;
    if (!rtos_read_word(task_stacks->target, lowest, &lowest_word, error))
        return false;
    task_stacks->kernel_fills |= rtos->always_fills || lowest_word == task.fill;
    StackUsage *usage = task_stacks_add(task_stacks, &task);
    if (usage)
        usage->changes = task_stacks->changes;
    return true;
}

/* The kernel counts a change for each task that is created, and for each that is deleted. */
static uint32_t unseen_changes(const TaskStacks *task_stacks)
{
    uint32_t seen = 2 * task_stacks->seen_count;
    for (guint i = 0; i < task_stacks->usages->len; i++)
        seen -= !((const StackUsage *)task_stacks->usages->pdata[i])->has_ended;
    return task_stacks->changes - seen;
}

bool task_stacks_missed_tasks(const TaskStacks *task_stacks)
{
    if (!task_stacks->rtos->changes)
        return task_stacks->has_lost_task;
    return (int32_t)(unseen_changes(task_stacks) - task_stacks->earlier_changes) > 0;
}

bool task_stacks_shares_memory(const TaskStacks *task_stacks, const StackUsage *usage)
{
    for (guint i = 0; i < task_stacks->usages->len; i++) {
        const StackUsage *other = task_stacks->usages->pdata[i];
        if (other != usage && other->low < usage->task.stack_high &&
            usage->low < other->task.stack_high)
            return true;
    }
    return false;
}

bool task_stacks_update(TaskStacks *task_stacks, GError **error)
{
    uint32_t before = task_stacks->changes;
    uint32_t counter = task_stacks->rtos->changes;
    if (!counter)
        task_stacks->changes += task_stacks->has_lost_task;
    else if (!rtos_read_word(task_stacks->target, counter, &task_stacks->changes, error))
        return false;
    if (counter && task_stacks->is_complete && task_stacks->changes &&
        task_stacks->changes == before)
        return true;
    g_autoptr(GArray) handles = g_array_new(false, false, sizeof(uint32_t));
    if (!retire_ended(task_stacks, error) ||
        !rtos_list_tasks(task_stacks->rtos, task_stacks->target, handles, &task_stacks->is_complete,
                         error))
        return false;
    for (guint i = 0; i < handles->len; i++)
        if (!add_handle(task_stacks, g_array_index(handles, uint32_t, i), error))
            return false;
    if (!task_stacks->has_polled)
        task_stacks->earlier_changes = unseen_changes(task_stacks);
    task_stacks->has_polled = true;
    return true;
}

void task_stacks_check_overlap(const TaskStacks *task_stacks, StackUsage *usage)
{
    for (guint i = 0; i < task_stacks->usages->len; i++) {
        const StackUsage *other = task_stacks->usages->pdata[i];
        const Task *task = &other->task;
        if (other == usage || other->has_ended)
            continue;
        /* An MPU port's saved sp is in the control block. */
        bool is_in_use = stack_usage_holds(usage, task->saved_sp) || known_top(task) == usage->high;
        bool is_its_stack = usage->kind == STACK_REGION && task->stack_low <= usage->low &&
                            is_in_use && !lies_in(usage, task->handle);
        bool starts_inside = other->high && usage->low > other->low && usage->low < other->high;
        if (is_its_stack) {
            usage->task = *task;
            usage->changes = other->changes;
        } else if (lies_in(usage, task->stack_low) || lies_in(usage, task->handle)) {
            /* An array of several tasks' stacks is taken for the first one's. */
            if (usage->kind == STACK_TASK)
                usage->high = 0;
            else
                stack_usage_exclude(usage, "the task %s has memory in it", task->name);
        } else if (starts_inside && usage->kind != STACK_TASK) {
            stack_usage_exclude(usage, "it is only a part of the stack of the task %s", task->name);
        }
    }
}
