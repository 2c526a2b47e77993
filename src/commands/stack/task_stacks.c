#include "commands/stack/task_stacks.h"

static uint32_t known_top(const Task *task)
{
    return task->is_sized ? task->stack_high : 0;
}

static bool is_alike(const Task *a, const Task *b)
{
    return g_str_equal(a->name, b->name) && a->is_sized == b->is_sized &&
           (!a->is_sized || a->stack_high - a->stack_low == b->stack_high - b->stack_low);
}

/* What was learnt of earlier tasks of the kind moves along to the new one's memory. */
static void hand_over(Mark *mark, const Task *task)
{
    uint32_t shift = task->stack_low - mark->low;
    mark->low = task->stack_low;
    mark->high = known_top(task);
    mark->reach += mark->reach ? shift : 0;
    mark->lowest_sp += mark->lowest_sp ? shift : 0;
    mark->fill = (Fill){ 0 };
    mark->has_ended = mark->is_barred = false;
    mark->is_recurring = true;
    mark->doubt = 0;
    mark_doubt(mark, mark->low, "tasks of this name come and go, and are not watched to their end");
}

Mark *roster_enter(Roster *roster, const Task *task)
{
    Mark *vacant = NULL;
    bool is_second_hand = false;
    for (guint i = 0; i < roster->marks->len; i++) {
        Mark *mark = roster->marks->pdata[i];
        if (!mark->has_ended && task_is_same(&mark->task, task))
            return mark;
        mark->has_ended |=
            mark->task.handle == task->handle || mark->task.stack_low == task->stack_low;
        if (mark->has_ended && is_alike(&mark->task, task))
            vacant = mark;
        is_second_hand |= mark->has_ended && mark->low < task->stack_high &&
                          task->stack_low < mark->task.stack_high;
    }
    if (vacant) {
        hand_over(vacant, task);
    } else if (roster->marks->len < ROSTER_MAX_MARKS) {
        vacant = mark_new(task->name, MARK_TASK, task->stack_low, known_top(task));
        g_ptr_array_add(roster->marks, vacant);
    } else {
        return NULL;
    }
    roster->entered++;
    vacant->task = *task;
    vacant->is_second_hand = is_second_hand;
    vacant->changes = roster->changes;
    return vacant;
}

static bool retire_ended(Roster *roster, GError **error)
{
    for (guint i = 0; i < roster->marks->len; i++) {
        Mark *mark = roster->marks->pdata[i];
        Task now;
        bool lives = false;
        if (!mark->has_ended &&
            !mark_check_task(mark, roster->rtos, roster->target, &now, &lives, error))
            return false;
        mark->has_ended = !lives;
    }
    return true;
}

static bool enter_handle(Roster *roster, uint32_t handle, GError **error)
{
    const Rtos *rtos = roster->rtos;
    Task task;
    uint32_t lowest_word;
    if (!rtos->ops->read_task(rtos, roster->target, handle, &task, error))
        return false;
    roster->is_whole &= task.state != TASK_UNLISTED;
    if (task.state != TASK_LISTED)
        return true;
    if (!rtos_read_word(roster->target, task.stack_low, &lowest_word, error))
        return false;
    roster->kernel_fills |= rtos->always_fills || lowest_word == rtos->fill;
    Mark *mark = roster_enter(roster, &task);
    if (mark)
        mark->changes = roster->changes;
    return true;
}

/* The kernel counts a change for each task that is created, and for each that is deleted. */
static uint32_t unseen_changes(const Roster *roster)
{
    uint32_t seen = 2 * roster->entered;
    for (guint i = 0; i < roster->marks->len; i++)
        seen -= !((const Mark *)roster->marks->pdata[i])->has_ended;
    return roster->changes - seen;
}

bool roster_missed_tasks(const Roster *roster)
{
    return (int32_t)(unseen_changes(roster) - roster->earlier_changes) > 0;
}

bool roster_shares_memory(const Roster *roster, const Mark *mark)
{
    for (guint i = 0; i < roster->marks->len; i++) {
        const Mark *other = roster->marks->pdata[i];
        if (other != mark && other->low < mark->task.stack_high &&
            mark->low < other->task.stack_high)
            return true;
    }
    return false;
}

bool roster_update(Roster *roster, GError **error)
{
    uint32_t before = roster->changes;
    if (!rtos_read_word(roster->target, roster->rtos->changes, &roster->changes, error))
        return false;
    if (roster->is_whole && roster->changes && roster->changes == before)
        return true;
    g_autoptr(GArray) handles = g_array_new(false, false, sizeof(uint32_t));
    if (!retire_ended(roster, error) ||
        !rtos_list_tasks(roster->rtos, roster->target, handles, &roster->is_whole, error))
        return false;
    for (guint i = 0; i < handles->len; i++)
        if (!enter_handle(roster, g_array_index(handles, uint32_t, i), error))
            return false;
    if (!roster->has_looked)
        roster->earlier_changes = unseen_changes(roster);
    roster->has_looked = true;
    return true;
}

static bool lies_in(const Mark *mark, uint32_t address)
{
    return address >= mark->low && address < mark->high;
}

void roster_check_overlap(const Roster *roster, Mark *mark)
{
    for (guint i = 0; i < roster->marks->len; i++) {
        const Mark *other = roster->marks->pdata[i];
        const Task *task = &other->task;
        if (other == mark || other->has_ended)
            continue;
        bool is_its_stack = mark->kind == MARK_REGION && task->stack_low <= mark->low &&
                            mark_holds(mark, task->saved_sp) && !lies_in(mark, task->handle);
        bool starts_inside = other->high && mark->low > other->low && mark->low < other->high;
        if (is_its_stack) {
            mark->task = *task;
            mark->changes = other->changes;
        } else if (lies_in(mark, task->stack_low) || lies_in(mark, task->handle)) {
            /* An array of several tasks' stacks is taken for the first one's. */
            if (mark->kind == MARK_TASK)
                mark->high = 0;
            else
                mark_bar(mark, "the task %s has memory in it", task->name);
        } else if (starts_inside && mark->kind != MARK_TASK) {
            mark_bar(mark, "it is only a part of the stack of the task %s", task->name);
        }
    }
}
