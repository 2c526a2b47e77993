#include "commands/trace/task_names.h"

enum {
    /* For a block to go from one task to another and back, two must be deleted and freed. */
    MIN_DELETIONS_TO_RETURN = 4,
    /* A task that is found again this often is taken to stay while others come and go. */
    MIN_SIGHTINGS = 4,
    /* The same, in a block that has been seen to change hands. */
    MAX_SIGHTINGS = 32
};

/* Times are values of TaskNames.deletions. */
typedef struct {
    Task task;
    const TracedFunction *entry;
    uint64_t since; /* it has owned the block from then on */
    uint64_t read_at;
    uint32_t changes; /* the kernel's counter then */
    uint32_t generation;
    unsigned sightings;
} ControlBlock;

struct TaskNames {
    const Rtos *rtos;
    Target *target;
    GHashTable *blocks; /* by handle */
    uint32_t changes, count;
    /* Rises when a task is deleted and again when it is freed, but not for a new one. */
    uint64_t deletions;
    /* At the last three refreshes, the latest first. Each follows a drain, so only the oldest is
     * sure to be older than all of the latest drain's events. */
    uint64_t history[3];
    bool has_begun;
};

TaskNames *task_names_new(const Rtos *rtos, Target *target)
{
    TaskNames *names = g_new(TaskNames, 1);
    *names = (TaskNames){ rtos, target, .blocks = g_hash_table_new_full(NULL, NULL, NULL, g_free) };
    return names;
}

void task_names_free(TaskNames *names)
{
    if (names)
        g_hash_table_unref(names->blocks);
    g_free(names);
}

static bool read_deletions(TaskNames *names, GError **error)
{
    uint32_t changes, count;
    if (!rtos_read_word(names->target, names->rtos->changes, &changes, error))
        return false;
    /* A compiler drops the counter if nothing reads it. */
    if (!names->rtos->changes)
        names->deletions += MIN_DELETIONS_TO_RETURN;
    if (changes == names->changes)
        return true;
    if (!rtos_read_word(names->target, names->rtos->task_count, &count, error))
        return false;
    int64_t difference = (int32_t)((changes - names->changes) - (count - names->count));
    names->deletions += ABS(difference);
    names->changes = changes;
    names->count = count;
    return true;
}

static void count_sighting(ControlBlock *block)
{
    block->sightings = MIN(block->sightings + 1, MAX_SIGHTINGS);
}

/* Quiet times count too, once the task's first function is known and would reveal a successor. */
static void age_block(void *handle G_GNUC_UNUSED, void *value, void *data)
{
    ControlBlock *block = value;
    const TaskNames *names = data;
    if (block->entry && block->task.state == TASK_LISTED && block->changes == names->changes)
        count_sighting(block);
}

bool task_names_refresh(TaskNames *names, bool *changed, GError **error)
{
    uint32_t before = names->changes;
    if (!read_deletions(names, error))
        return false;
    *changed = names->changes != before || !names->rtos->changes;
    if (!*changed)
        g_hash_table_foreach(names->blocks, age_block, names);
    for (size_t i = G_N_ELEMENTS(names->history); i-- > 1;)
        names->history[i] = names->has_begun ? names->history[i - 1] : names->deletions;
    names->history[0] = names->deletions;
    names->has_begun = true;
    if (g_hash_table_size(names->blocks) > RTOS_MAX_TASKS)
        g_hash_table_remove_all(names->blocks);
    return true;
}

static void note_new_owner(const TaskNames *names, ControlBlock *block)
{
    block->generation++;
    block->since = names->deletions;
    block->entry = NULL;
    block->sightings = 0;
}

static bool is_long_lived(const ControlBlock *block)
{
    return block->sightings >= (block->generation ? MAX_SIGHTINGS : MIN_SIGHTINGS);
}

static bool has_stayed(const ControlBlock *block, const Task *task)
{
    return is_long_lived(block) && task->state == TASK_LISTED && task_is_same(&block->task, task);
}

static void update(const TaskNames *names, ControlBlock *block, const Task *task)
{
    bool may_have_returned = names->deletions - block->read_at >= MIN_DELETIONS_TO_RETURN;
    if (may_have_returned && !has_stayed(block, task))
        block->since = names->deletions;
    if (!task_is_same(&block->task, task))
        note_new_owner(names, block);
    else if (task->state == TASK_LISTED)
        count_sighting(block);
    else /* It has gone, or was caught between two lists. */
        block->sightings /= 2;
    block->task = *task;
    block->read_at = names->deletions;
    block->changes = names->changes;
}

/* The counter is read last, so that the task is at least as old as its value. One that has stayed
 * is older anyway, and the ring fills during each read. */
static ControlBlock *read_block(TaskNames *names, uint32_t handle)
{
    ControlBlock *block = g_hash_table_lookup(names->blocks, GUINT_TO_POINTER(handle));
    if (block && block->read_at >= names->history[0] && block->changes == names->changes &&
        (names->has_begun || names->rtos->changes))
        return block;
    Task task;
    if (!names->rtos->ops->read_task(names->rtos, names->target, handle, &task, NULL) ||
        !((block && has_stayed(block, &task)) || read_deletions(names, NULL)))
        return NULL;
    if (block) {
        update(names, block, &task);
        return block;
    }
    block = g_new(ControlBlock, 1);
    *block = (ControlBlock){ task, .since = names->deletions, .read_at = names->deletions,
                             .changes = names->changes };
    g_hash_table_insert(names->blocks, GUINT_TO_POINTER(handle), block);
    return block;
}

bool task_names_read_all(TaskNames *names, GError **error)
{
    g_autoptr(GArray) handles = g_array_new(false, false, sizeof(uint32_t));
    bool is_complete;
    if (!rtos_list_tasks(names->rtos, names->target, handles, &is_complete, error))
        return false;
    for (unsigned round = 0; round <= MIN_SIGHTINGS; round++) {
        uint64_t before = names->deletions;
        if (!read_deletions(names, error))
            return false;
        for (guint i = 0; i < handles->len; i++)
            read_block(names, g_array_index(handles, uint32_t, i));
        if (round > 0 && names->deletions == before)
            break;
    }
    return true;
}

bool task_names_find(void *data, uint32_t handle, const TracedFunction *entry, TaskRoot *root)
{
    TaskNames *names = data;
    ControlBlock *block = handle ? read_block(names, handle) : NULL;
    if (!block)
        return false;
    if (entry && block->entry && entry != block->entry)
        note_new_owner(names, block);
    block->entry = entry ? entry : block->entry;
    /* A name that comes from a symbol does not depend on the block's contents. */
    bool is_fixed = block->task.is_permanent ||
                    (block->task.state != TASK_INVALID && block->task.identity.count == 0);
    bool is_certain = is_fixed || block->since <= names->history[G_N_ELEMENTS(names->history) - 1];
    *root = (TaskRoot){ is_certain ? block->task : (Task){ .handle = handle, .name = "?" },
                        block->generation };
    return !is_certain || block->task.state != TASK_INVALID;
}
