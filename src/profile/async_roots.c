#include "profile/async_roots.h"

#include "rtos/async.h"
#include "unwind/analysis/call_graph.h"

enum { MAX_CALLER_DEPTH = 64 };

struct AsyncRoots {
    const Image *image;
    AsyncTasks *tasks;
    GHashTable *code_at;  /* an address to an AsyncCode */
    CallGraph *calls;     /* NULL until a sample has no callers */
    GHashTable *owner_of; /* a CallNode to the AsyncCode that all its callers have */
};

AsyncRoots *async_roots_new(const Image *image)
{
    AsyncTasks *tasks = async_tasks_new(image);
    if (!tasks)
        return NULL;
    AsyncRoots *roots = g_new(AsyncRoots, 1);
    *roots = (AsyncRoots){ .image = image,
                           .tasks = tasks,
                           .code_at = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                           .owner_of = g_hash_table_new_full(NULL, NULL, NULL, g_free) };
    return roots;
}

void async_roots_free(AsyncRoots *roots)
{
    if (!roots)
        return;
    async_tasks_free(roots->tasks);
    g_hash_table_unref(roots->code_at);
    g_clear_pointer(&roots->calls, call_graph_free);
    g_hash_table_unref(roots->owner_of);
    g_free(roots);
}

static AsyncCode code_at(AsyncRoots *roots, uint32_t address)
{
    AsyncCode *code = g_hash_table_lookup(roots->code_at, GUINT_TO_POINTER(address));
    if (!code) {
        code = g_new(AsyncCode, 1);
        *code = async_code_at(roots->tasks, address);
        g_hash_table_insert(roots->code_at, GUINT_TO_POINTER(address), code);
    }
    return *code;
}

static AsyncCode owner_of(AsyncRoots *roots, const CallNode *function, unsigned depth);

static AsyncCode owner_of_callers(AsyncRoots *roots, const CallNode *function, unsigned depth)
{
    AsyncCode common = { 0 };
    for (const GSList *link = function->in; link; link = link->next) {
        const CallEdge *edge = link->data;
        if (edge->from == function)
            continue;
        AsyncCode code = code_at(roots, edge->return_address - 1);
        if (code.kind == ASYNC_OTHER)
            code = owner_of(roots, edge->from, depth + 1);
        if (!code.kind || (common.kind && (code.kind != common.kind || code.task != common.task)))
            return (AsyncCode){ 0 };
        common = code;
    }
    return common;
}

/* A function belongs to a task if nothing else can call it. */
static AsyncCode owner_of(AsyncRoots *roots, const CallNode *function, unsigned depth)
{
    if (!function || function->is_address_taken || depth > MAX_CALLER_DEPTH)
        return (AsyncCode){ 0 };
    AsyncCode *owner = g_hash_table_lookup(roots->owner_of, function);
    if (!owner) {
        /* Entered first, as nobody's, to end a cycle of calls. */
        owner = g_new0(AsyncCode, 1);
        g_hash_table_insert(roots->owner_of, (void *)(uintptr_t)function, owner);
        *owner = owner_of_callers(roots, function, depth);
    }
    return *owner;
}

static AsyncCode code_of_frame(AsyncRoots *roots, const RawSample *sample, size_t index)
{
    const StackFrame *frame = &sample->frames[index];
    AsyncCode code = code_at(roots, frame->address - (frame->kind == FRAME_CALLER));
    if (code.kind != ASYNC_OTHER || sample->extent != EXTENT_LEAF)
        return code;
    if (!roots->calls)
        roots->calls = call_graph_new(roots->image);
    return owner_of(roots, call_graph_node_at(roots->calls, frame->address), 0);
}

/* Where a stack's root is. */
typedef struct {
    AsyncCode code;
    size_t depth; /* the frames that stay */
} Root;

/* Looks at one handler's frames, or Thread mode's, from `*index` outwards. */
static Root find_in_context(AsyncRoots *roots, const RawSample *sample, size_t *index)
{
    Root root = { 0 };
    do {
        AsyncCode code = code_of_frame(roots, sample, (*index)++);
        /* Without debug information, a task's body may have the name that its poll lacks. */
        if (code.kind == ASYNC_TASK && !code.task)
            code.task = root.code.task;
        if (code.kind == ASYNC_TASK || !root.code.kind || code.kind == root.code.kind)
            root = (Root){ code, *index };
    } while (*index < sample->depth && sample->frames[*index].kind != FRAME_INTERRUPTED);
    return root;
}

/* A task on an interrupt executor preempts others as a kernel's task does, so the innermost counts.
 */
static Root find_root(AsyncRoots *roots, const RawSample *sample)
{
    Root root = { 0 };
    size_t contexts = 0;
    for (size_t index = 0; index < sample->depth && root.code.kind != ASYNC_TASK; contexts++)
        root = find_in_context(roots, sample, &index);
    bool is_in_handler = sample->is_handler_root || (contexts == 1 && sample->exception);
    /* An executor in a handler does not wait, and one in a kernel's task leaves that to the kernel.
     */
    bool is_idle = root.code.kind == ASYNC_WAIT && !is_in_handler && !sample->task;
    return root.code.kind == ASYNC_TASK || is_idle ? root : (Root){ 0 };
}

void async_roots_apply(AsyncRoots *roots, RawSample *sample, Task *task)
{
    Root root = sample->calls ? (Root){ 0 } : find_root(roots, sample);
    if (!root.depth)
        return;
    *task = (Task){ .is_idle = root.code.kind == ASYNC_WAIT };
    g_autofree char *name =
        task->is_idle ? g_strdup("idle")
                      : async_instance_name(roots->tasks, root.code.task, sample->argument);
    task_set_name(task, name, strlen(name));
    sample->task = task;
    sample->is_handler_root = false;
    sample->depth = root.depth;
    if (sample->extent == EXTENT_TRUNCATED)
        sample->extent = EXTENT_WHOLE;
}
