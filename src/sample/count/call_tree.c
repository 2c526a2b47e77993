#include "sample/count/call_tree.h"

/* What the tree's tables are keyed by. It is the first member of their entries. */
typedef struct {
    CallPath *path;
    uint64_t item;
} Key;

struct CallPath {
    Key key; /* the path below it, or NULL for an empty one; and what tells it from its siblings */
    StackFrame frame;
    const Task *task;
    unsigned exception;
    bool is_handler_root;
    CallPath *latest_callee;
    CallPath *next_sibling; /* what its caller called after it, the last time */
};

/* Of a block or of one instruction. */
typedef struct Count {
    Key key;
    uint64_t runs;
    uint64_t calls;
    struct Count *follower; /* of a block: the one that was counted after it, the last time */
} Count;

enum { RECENT_ENTRIES = 1 << 14 };

typedef struct {
    GHashTable *entries;
    Key *recent[RECENT_ENTRIES]; /* by hash; most look-ups end here, far more quickly */
} KeyTable;

typedef struct {
    KeyTable *all;
    GPtrArray *pending; /* those that are not zero */
} Counts;

struct CallTree {
    KeyTable *paths;
    GHashTable *tasks; /* a name, with whether it is idle, to a Task */
    Counts blocks, instructions;
    Count *latest; /* of the blocks */
    StackFrame frames[STACK_MAX_FRAMES];
};

static guint hash_key(gconstpointer data)
{
    const Key *key = data;
    const uint64_t golden_ratio = 0x9E3779B97F4A7C15;
    return (guint)(((uintptr_t)key->path * golden_ratio + key->item) * golden_ratio >> 32);
}

static gboolean keys_equal(gconstpointer left, gconstpointer right)
{
    const Key *a = left, *b = right;
    return a->path == b->path && a->item == b->item;
}

static KeyTable *table_new(void)
{
    KeyTable *table = g_new0(KeyTable, 1);
    table->entries = g_hash_table_new_full(hash_key, keys_equal, g_free, NULL);
    return table;
}

static void table_free(KeyTable *table)
{
    g_hash_table_unref(table->entries);
    g_free(table);
}

/* An entry that is new is zero but for its key. */
static void *intern(KeyTable *table, Key key, size_t size)
{
    Key **recent = &table->recent[hash_key(&key) % RECENT_ENTRIES];
    if (*recent && keys_equal(*recent, &key))
        return *recent;
    Key *entry = g_hash_table_lookup(table->entries, &key);
    if (!entry) {
        entry = g_malloc0(size);
        *entry = key;
        g_hash_table_add(table->entries, entry);
    }
    return *recent = entry;
}

CallTree *call_tree_new(void)
{
    CallTree *tree = g_new(CallTree, 1);
    *tree = (CallTree){ .paths = table_new(),
                        .tasks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                        .blocks = { table_new(), g_ptr_array_new() },
                        .instructions = { table_new(), g_ptr_array_new() } };
    tree->latest = intern(tree->blocks.all, (Key){ 0 }, sizeof(Count));
    return tree;
}

void call_tree_free(CallTree *tree)
{
    table_free(tree->paths);
    g_hash_table_unref(tree->tasks);
    table_free(tree->blocks.all);
    g_ptr_array_unref(tree->blocks.pending);
    table_free(tree->instructions.all);
    g_ptr_array_unref(tree->instructions.pending);
    g_free(tree);
}

static const Task *intern_task(CallTree *tree, const Task *task)
{
    g_autofree char *key = g_strdup_printf("%x %d %s", task->handle, task->is_idle, task->name);
    Task *known = g_hash_table_lookup(tree->tasks, key);
    if (!known) {
        known = g_memdup2(task, sizeof *task);
        g_hash_table_insert(tree->tasks, g_steal_pointer(&key), known);
    }
    return known;
}

CallPath *call_tree_thread(CallTree *tree, const Task *task)
{
    task = task ? intern_task(tree, task) : NULL;
    CallPath *path = intern(tree->paths, (Key){ NULL, (uintptr_t)task }, sizeof *path);
    path->task = task;
    return path;
}

const Task *call_path_task(const CallPath *path)
{
    return path->task;
}

static CallPath *extend(CallTree *tree, CallPath *below, StackFrame frame, unsigned exception)
{
    uint64_t item = (uint64_t)(exception << 2 | frame.kind) << 32 | frame.address;
    CallPath *path = intern(tree->paths, (Key){ below, item }, sizeof *path);
    path->frame = frame;
    path->task = below ? below->task : NULL;
    path->exception = exception;
    path->is_handler_root = !below || below->is_handler_root;
    return path;
}

CallPath *call_tree_handler(CallTree *tree, CallPath *below, uint32_t pc, unsigned exception)
{
    StackFrame frame = { .kind = FRAME_INTERRUPTED,
                         .address = below ? pc : 1, /* which no task is at */
                         .exception = below ? below->exception : 0 };
    return extend(tree, below, frame, exception);
}

CallPath *call_tree_call(CallTree *tree, CallPath *caller, uint32_t return_address)
{
    CallPath **guess =
        caller->latest_callee ? &caller->latest_callee->next_sibling : &caller->latest_callee;
    if (!*guess || (*guess)->frame.address != return_address)
        *guess =
            extend(tree, caller, (StackFrame){ .kind = FRAME_CALLER, .address = return_address },
                   caller->exception);
    return caller->latest_callee = *guess;
}

static void add(Counts *counts, Count *count, uint64_t runs, uint64_t calls)
{
    if (count->runs == 0)
        g_ptr_array_add(counts->pending, count);
    count->runs += runs;
    count->calls += calls;
}

void call_tree_count(CallTree *tree, CallPath *path, Block *block, uint64_t runs, bool is_call)
{
    if (!block->latest || block->latest->key.path != path) {
        Key key = { path, (uintptr_t)block };
        Count *before = tree->latest;
        if (!before->follower || !keys_equal(before->follower, &key))
            before->follower = intern(tree->blocks.all, key, sizeof(Count));
        block->latest = before->follower;
    }
    tree->latest = block->latest;
    add(&tree->blocks, block->latest, runs, is_call);
}

RawSample call_tree_sample(CallTree *tree, const CallPath *path, uint32_t pc)
{
    RawSample sample = { .task = path->task,
                         .exception = path->exception,
                         .is_handler_root = path->is_handler_root,
                         .depth = 1,
                         .frames = tree->frames };
    tree->frames[0] = (StackFrame){ .kind = FRAME_HALTED, .address = pc };
    for (; path->key.path && sample.depth < STACK_MAX_FRAMES; path = path->key.path)
        tree->frames[sample.depth++] = path->frame;
    sample.extent = path->key.path ? EXTENT_TRUNCATED : EXTENT_WHOLE;
    return sample;
}

/* Where QEMU ends its blocks depends on the host's timing, so they must not show in the result. */
static void split_blocks(CallTree *tree)
{
    for (guint i = 0; i < tree->blocks.pending->len; i++) {
        Count *count = tree->blocks.pending->pdata[i];
        const Block *whole = (const Block *)(uintptr_t)count->key.item;
        for (const Block *part = whole + 1 - whole->length; part <= whole; part++) {
            Key key = { count->key.path, part->last };
            add(&tree->instructions, intern(tree->instructions.all, key, sizeof(Count)),
                count->runs, part->length == 1 ? count->calls : 0);
        }
        count->runs = count->calls = 0;
    }
    g_ptr_array_set_size(tree->blocks.pending, 0);
}

size_t call_tree_flush(CallTree *tree, SampleSink sink)
{
    split_blocks(tree);
    guint length = tree->instructions.pending->len;
    for (guint i = 0; i < length; i++) {
        Count *count = tree->instructions.pending->pdata[i];
        RawSample sample = call_tree_sample(tree, count->key.path, (uint32_t)count->key.item);
        sample.weight = (double)count->runs;
        sample.call_count = count->calls;
        sink.add(sink.data, &sample);
        count->runs = count->calls = 0;
    }
    g_ptr_array_set_size(tree->instructions.pending, 0);
    return length;
}
