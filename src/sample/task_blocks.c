#include "sample/task_blocks.h"

enum {
    MAX_OWNERS = 8,
    /* A task that was seen less often than this may have had neighbours that were never seen. */
    MIN_SIGHTINGS = 3,
    /* How many looks must pass without such a task: from the first, and after one. */
    FIRST_DOUBT = 12,
    LATER_DOUBT = 32,
    /* A block that has changed no more often than start-up explains, and then not for so many
     * answers, no longer counts as reused. */
    START_UP_TURNOVERS = 3,
    SETTLED_ANSWERS = 32
};

typedef struct {
    Task now; /* at the last look */
    uint32_t entry;
    uint32_t changes; /* the kernel's counter before that look */
    unsigned sightings, doubt;

    GArray *owners;     /* of Task, the latest last; more than one if the block is reused */
    uint64_t reused_at; /* the last moment that asked about it, once it is; otherwise 0 */

    unsigned turnovers, steady_answers;

    uint64_t moment; /* of the last answer */
    Task answer;
    bool was_known;
} Block;

struct TaskBlocks {
    const Rtos *rtos;
    Target *target;
    GHashTable *blocks; /* by handle */
    GArray *listed;     /* of handles */
    bool lists_all;
    bool has_changed;

    uint32_t changes; /* the kernel's counter */
    uint64_t counted_at;
    bool is_quiet; /* the counter was as before */

    uint64_t moment;
    const Snapshot *snapshot;
    bool is_halted, was_known;
};

static void block_free(void *block)
{
    g_array_unref(((Block *)block)->owners);
    g_free(block);
}

TaskBlocks *task_blocks_new(const Rtos *rtos, Target *target)
{
    TaskBlocks *blocks = g_new(TaskBlocks, 1);
    *blocks = (TaskBlocks){ rtos, target, g_hash_table_new_full(NULL, NULL, NULL, block_free),
                            .listed = g_array_new(false, false, sizeof(uint32_t)) };
    return blocks;
}

void task_blocks_free(TaskBlocks *blocks)
{
    g_hash_table_unref(blocks->blocks);
    g_array_unref(blocks->listed);
    g_free(blocks);
}

static void forget_listing(TaskBlocks *blocks)
{
    g_array_set_size(blocks->listed, 0);
    blocks->lists_all = false;
}

void task_blocks_start_moment(TaskBlocks *blocks, const Snapshot *snapshot, bool is_halted)
{
    if (g_hash_table_size(blocks->blocks) > 2 * RTOS_MAX_TASKS) {
        g_hash_table_remove_all(blocks->blocks);
        forget_listing(blocks);
    }
    blocks->moment++;
    blocks->snapshot = snapshot;
    blocks->is_halted = is_halted;
    blocks->was_known = true;
}

static bool read_counter(TaskBlocks *blocks, GError **error)
{
    uint32_t before = blocks->changes;
    bool is_first = !blocks->counted_at, is_again = blocks->counted_at == blocks->moment;
    if (!rtos_read_word(blocks->target, blocks->rtos->changes, &blocks->changes, error))
        return false;
    blocks->counted_at = blocks->moment;
    blocks->is_quiet =
        blocks->rtos->changes && blocks->changes == before && (!is_again || blocks->is_quiet);
    if (blocks->changes != before) {
        blocks->has_changed |= !is_first;
        forget_listing(blocks);
    }
    return true;
}

static bool count_once(TaskBlocks *blocks, GError **error)
{
    return blocks->counted_at == blocks->moment || read_counter(blocks, error);
}

static void add_owner(Block *block, const Task *task)
{
    for (guint i = block->owners->len; i-- > 0;)
        if (task_is_same(&g_array_index(block->owners, Task, i), task))
            g_array_remove_index(block->owners, i);
    if (block->owners->len == MAX_OWNERS)
        g_array_remove_index(block->owners, 0);
    g_array_append_val(block->owners, *task);
}

static void note_new_owner(TaskBlocks *blocks, Block *block, bool was_short_lived)
{
    block->doubt = was_short_lived ? LATER_DOUBT : block->doubt;
    block->sightings = block->steady_answers = 0;
    block->turnovers++;
    block->entry = 0;
    block->reused_at = blocks->moment;
    blocks->has_changed = true;
    if (!blocks->rtos->changes)
        forget_listing(blocks);
}

/* Reads the block. `is_as_before` if it holds the task of the last look. */
static bool look(TaskBlocks *blocks, Block *block, bool *is_as_before, GError **error)
{
    Task task;
    if (!blocks->rtos->ops->read_task(blocks->rtos, blocks->target, block->now.handle, &task,
                                      error))
        return false;
    if (task.state == TASK_INVALID)
        task = (Task){ .handle = block->now.handle };
    *is_as_before = block->sightings > 0 && task_is_same(&task, &block->now);
    if (!*is_as_before && block->sightings > 0)
        note_new_owner(blocks, block, block->sightings < MIN_SIGHTINGS);
    else if (block->doubt > 0)
        block->doubt--;
    if (task.state != TASK_INVALID)
        add_owner(block, &task);
    block->sightings = MIN(block->sightings + 1, MIN_SIGHTINGS);
    block->now = task;
    block->changes = blocks->changes;
    return true;
}

static Block *block_at(TaskBlocks *blocks, uint32_t handle)
{
    Block *block = g_hash_table_lookup(blocks->blocks, GUINT_TO_POINTER(handle));
    if (block)
        return block;
    block = g_new(Block, 1);
    *block = (Block){ .now.handle = handle,
                      .doubt = FIRST_DOUBT,
                      .owners = g_array_new(false, false, sizeof(Task)) };
    g_hash_table_insert(blocks->blocks, GUINT_TO_POINTER(handle), block);
    return block;
}

static bool is_name_word(const Rtos *rtos, const Task *task, uint32_t address)
{
    return range_contains(rtos->task_name, address - task->handle) ||
           range_contains(rtos->task_name, address + 3 - task->handle) ||
           range_contains(rtos->task_entry, address - task->handle);
}

/* The name's words come last in an identity. Those in a buffer of its own are in no snapshot. */
static bool snapshot_names(const TaskBlocks *blocks, const Task *task)
{
    bool has_name = false;
    for (unsigned i = 0; i < task->identity.count; i++) {
        WordGuard guard = task->identity.words[i];
        uint32_t word;
        has_name |= is_name_word(blocks->rtos, task, guard.address);
        if (has_name &&
            (!snapshot_word(blocks->snapshot, guard.address, &word) || word != guard.value))
            return false;
    }
    return has_name;
}

static bool snapshot_denies(const TaskBlocks *blocks, const Task *task)
{
    for (unsigned i = 0; blocks->snapshot && i < task->identity.count; i++) {
        WordGuard guard = task->identity.words[i];
        uint32_t word;
        if (snapshot_word(blocks->snapshot, guard.address, &word) && word != guard.value)
            return true;
    }
    return false;
}

static const Task *owner_in_snapshot(const TaskBlocks *blocks, const Block *block, uint32_t sp)
{
    for (guint i = block->owners->len; blocks->snapshot && i-- > 0;) {
        const Task *task = &g_array_index(block->owners, Task, i);
        if (snapshot_names(blocks, task) && !snapshot_denies(blocks, task) &&
            (!sp || !task->stack_low || task_stack_contains(task, sp)))
            return task;
    }
    return NULL;
}

static bool is_unchanged(const TaskBlocks *blocks, const Block *block)
{
    return block->now.is_permanent ||
           (blocks->rtos->changes && block->sightings > 0 && block->changes == blocks->changes);
}

/* For a block that may have changed since the last look. */
static bool look_again(TaskBlocks *blocks, Block *block, uint32_t entry, bool *is_sure,
                       GError **error)
{
    bool is_as_before;
    if (!look(blocks, block, &is_as_before, error) ||
        (blocks->is_quiet && !blocks->is_halted && !read_counter(blocks, error)))
        return false;
    if (is_as_before && entry && block->entry && entry != block->entry) {
        note_new_owner(blocks, block, true);
        is_as_before = false;
    }
    *is_sure = blocks->is_quiet || block->now.is_permanent ||
               (block->now.state != TASK_INVALID && block->now.identity.count == 0);
    /* The first doubt is settled at once, but not during a halt. */
    *is_sure |= is_as_before && !block->reused_at && blocks->is_halted;
    while (!*is_sure && is_as_before && !block->reused_at && block->doubt > 0)
        if (!look(blocks, block, &is_as_before, error))
            return false;
    *is_sure |= is_as_before && block->doubt == 0;
    return true;
}

static bool answer(TaskBlocks *blocks, Block *block, uint32_t sp, uint32_t entry, GError **error)
{
    block->moment = blocks->moment;
    bool has_settled =
        block->turnovers <= START_UP_TURNOVERS && block->steady_answers++ >= SETTLED_ANSWERS;
    block->reused_at = block->reused_at && !has_settled ? blocks->moment : 0;
    const Task *owner = owner_in_snapshot(blocks, block, sp);
    block->was_known = true;
    if (owner) {
        if (!task_is_same(owner, &block->answer)) {
            block->turnovers++;
            block->steady_answers = 0;
        }
        block->answer = *owner;
        return true;
    }
    bool is_sure = true;
    if ((!block->now.is_permanent && !count_once(blocks, error)) ||
        (!is_unchanged(blocks, block) && !look_again(blocks, block, entry, &is_sure, error)))
        return false;
    /* The look may have taught us the name that the snapshot holds. */
    owner = owner_in_snapshot(blocks, block, sp);
    block->answer = owner ? *owner : block->now;
    block->entry = is_sure && entry ? entry : block->entry;
    block->was_known =
        owner ? is_sure || !blocks->is_halted : is_sure && !snapshot_denies(blocks, &block->now);
    blocks->was_known &= block->was_known;
    return true;
}

bool task_blocks_find(TaskBlocks *blocks, uint32_t handle, uint32_t sp, uint32_t entry,
                      const Task **task, GError **error)
{
    *task = NULL;
    if (!handle)
        return true;
    Block *block = block_at(blocks, handle);
    if (block->moment != blocks->moment && !answer(blocks, block, sp, entry, error))
        return false;
    *task = block->answer.state == TASK_INVALID ? NULL : &block->answer;
    return true;
}

bool task_blocks_was_known(const TaskBlocks *blocks, uint32_t handle)
{
    const Block *block = g_hash_table_lookup(blocks->blocks, GUINT_TO_POINTER(handle));
    return !block || block->was_known;
}

bool task_blocks_were_known(const TaskBlocks *blocks)
{
    return blocks->was_known;
}

bool task_blocks_learn_all(TaskBlocks *blocks, GError **error)
{
    if (!count_once(blocks, error) ||
        !rtos_list_tasks(blocks->rtos, blocks->target, blocks->listed, &blocks->lists_all, error))
        return false;
    /* A look that finds a change empties the list. */
    g_autoptr(GArray) listed = g_array_copy(blocks->listed);
    for (guint i = 0; i < listed->len; i++) {
        Block *block = block_at(blocks, g_array_index(listed, uint32_t, i));
        bool is_as_before;
        if (!is_unchanged(blocks, block) && !look(blocks, block, &is_as_before, error))
            return false;
    }
    g_array_unref(blocks->listed);
    blocks->listed = g_steal_pointer(&listed);
    return true;
}

/* Of stacks with no known size, only the nearest below `sp` can hold it. */
static bool find_listed_holder(TaskBlocks *blocks, uint32_t sp, const Task **task, GError **error)
{
    const Task *nearest = NULL;
    for (guint i = 0; i < blocks->listed->len; i++) {
        const Task *listed = &block_at(blocks, g_array_index(blocks->listed, uint32_t, i))->now;
        if (task_stack_contains(listed, sp) && (!nearest || listed->stack_low > nearest->stack_low))
            nearest = listed;
    }
    if (!task_blocks_find(blocks, nearest ? nearest->handle : 0, sp, 0, task, error))
        return false;
    if (*task &&
        !(task_stack_contains(*task, sp) && ((*task)->has_stack_size || blocks->lists_all)))
        *task = NULL;
    return true;
}

bool task_blocks_find_holder(TaskBlocks *blocks, uint32_t sp, const Task **task, GError **error)
{
    if (!count_once(blocks, error) || !find_listed_holder(blocks, sp, task, error))
        return false;
    /* Without a counter, a list that was complete may lack a new task. */
    if (*task || (blocks->lists_all && blocks->rtos->changes))
        return true;
    if (!blocks->rtos->changes)
        forget_listing(blocks);
    return task_blocks_learn_all(blocks, error) && find_listed_holder(blocks, sp, task, error);
}

static Span name_span(const Rtos *rtos, const Block *block)
{
    uint32_t low = (block->now.handle + rtos->task_name.address) & ~3u, high = low;
    for (guint i = 0; i < block->owners->len; i++) {
        const Task *task = &g_array_index(block->owners, Task, i);
        for (unsigned j = 0; j < task->identity.count; j++)
            if (is_name_word(rtos, task, task->identity.words[j].address))
                high = MAX(high, task->identity.words[j].address + 4);
    }
    return (Span){ low, (high - low) / 4 };
}

static int compare_reuse(const void *a, const void *b)
{
    uint64_t first = (*(const Block *const *)a)->reused_at;
    uint64_t second = (*(const Block *const *)b)->reused_at;
    return (first < second) - (first > second);
}

size_t task_blocks_name_spans(const TaskBlocks *blocks, Span *spans, size_t max_count)
{
    g_autoptr(GPtrArray) reused = g_ptr_array_new();
    GHashTableIter all;
    g_hash_table_iter_init(&all, blocks->blocks);
    for (void *block; g_hash_table_iter_next(&all, NULL, &block);)
        if (((const Block *)block)->reused_at && name_span(blocks->rtos, block).count > 0)
            g_ptr_array_add(reused, block);
    g_ptr_array_sort(reused, compare_reuse);
    size_t count = MIN(reused->len, max_count);
    for (size_t i = 0; i < count; i++)
        spans[i] = name_span(blocks->rtos, reused->pdata[i]);
    return count;
}

bool task_blocks_have_changed(const TaskBlocks *blocks)
{
    return blocks->has_changed;
}
