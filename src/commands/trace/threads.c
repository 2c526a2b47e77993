#include "commands/trace/threads.h"

#include "arm/exception.h"

/* With more than this, the one that was made first is dropped. */
enum { MAX_THREADS = 256 };

typedef struct Thread {
    ThreadKey key;
    CallStack stack;
    uint32_t generation;
    uint64_t named_in; /* a batch */
} Thread;

static void close_stack(CallStack *stack)
{
    call_stack_clear(stack);
    g_array_unref(stack->open);
}

static void thread_free(void *data)
{
    Thread *thread = data;
    close_stack(&thread->stack);
    g_free(thread);
}

void trace_threads_init(TraceThreads *threads)
{
    TraceLog *log = threads->log;
    FrameId root = profile_marker_frame(log->profile, ROLE_INTERRUPT);
    const char *name = profile_frame(log->profile, root)->name;
    call_stack_init(&threads->handlers, log, calls_track(log->calls, name), NULL);
    threads->handlers.is_handlers = true;
    threads->handlers.is_complete = true;
    threads->threads = g_ptr_array_new_with_free_func(thread_free);
}

void trace_threads_clear(TraceThreads *threads)
{
    close_stack(&threads->handlers);
    g_ptr_array_unref(threads->threads);
}

void trace_threads_reset(TraceThreads *threads)
{
    call_stack_clear(&threads->handlers);
    threads->handlers.is_complete = true;
    g_ptr_array_set_size(threads->threads, 0);
    threads->current = NULL;
    threads->was_in_handler = false;
}

static Thread *thread_at(const TraceThreads *threads, size_t index)
{
    return threads->threads->pdata[index];
}

static bool has_key(const Thread *thread, ThreadKey key)
{
    return thread->key.task == key.task && thread->key.on_psp == key.on_psp;
}

static bool is_track_taken(const TraceThreads *threads, uint32_t track)
{
    for (size_t i = 0; i < threads->threads->len; i++)
        if (thread_at(threads, i)->stack.track == track)
            return true;
    return false;
}

/* Calls nest on a track, so two threads cannot share one, even if they share a name. */
static uint32_t find_track(const TraceThreads *threads, const char *name)
{
    uint32_t track = calls_track(threads->log->calls, name);
    for (unsigned number = 2; is_track_taken(threads, track); number++) {
        g_autofree char *numbered = g_strdup_printf("%s %u", name, number);
        track = calls_track(threads->log->calls, numbered);
    }
    return track;
}

static const char *track_name(const TraceThreads *threads, const Task *task)
{
    Profile *profile = threads->log->profile;
    return profile_frame(profile, profile_task_frame(profile, task->name, task->is_idle))->name;
}

static void remove_thread(TraceThreads *threads, size_t index)
{
    if (threads->current == thread_at(threads, index))
        threads->current = NULL;
    g_ptr_array_remove_index(threads->threads, index);
}

static Thread *add_thread(TraceThreads *threads, ThreadKey key, const TracedFunction *entry)
{
    if (threads->threads->len == MAX_THREADS)
        remove_thread(threads, 0);
    TaskRoot root = { 0 };
    bool is_task = key.on_psp && threads->find_task &&
                   threads->find_task(threads->data, key.task, entry, &root);
    const char *name = is_task ? track_name(threads, &root.task) : "thread";
    Thread *thread = g_new(Thread, 1);
    *thread = (Thread){ key, .generation = root.generation, .named_in = threads->batch };
    call_stack_init(&thread->stack, threads->log, find_track(threads, name),
                    is_task ? &root.task : NULL);
    g_ptr_array_add(threads->threads, thread);
    return thread;
}

/* The first function of a task, if `event` is an entry in it. */
static const TracedFunction *started_function(const TraceEvent *event)
{
    return !event->exception && event->has_no_caller && event->hook ? site_holder(event->hook)
                                                                    : NULL;
}

/* A control block may pass to a new task, and a name that was uncertain may become known. */
static void rename_thread(TraceThreads *threads, Thread *thread, const TracedFunction *entry)
{
    TaskRoot root;
    if (!thread->stack.has_task || (thread->named_in == threads->batch && !entry) ||
        !threads->find_task(threads->data, thread->key.task, entry, &root))
        return;
    if (root.generation != thread->generation) {
        call_stack_clear(&thread->stack);
        thread->stack.is_complete = false;
    }
    thread->generation = root.generation;
    thread->named_in = threads->batch;
    if (!g_str_equal(root.task.name, thread->stack.task.name))
        call_stack_move(&thread->stack, find_track(threads, track_name(threads, &root.task)),
                        &root.task);
}

/* Where the key alone names a stack, an event is on it unless that is impossible. The tasks of an
 * unknown kernel all have the same key, so there an event must show where it belongs. */
static Thread *find_thread(TraceThreads *threads, const TraceEvent *event, ThreadKey key)
{
    bool key_names_stack = !key.on_psp || threads->find_task;
    Thread *likely = NULL;
    for (size_t i = threads->threads->len; i-- > 0;) {
        Thread *thread = thread_at(threads, i);
        if (!has_key(thread, key))
            continue;
        if (call_stack_holds(&thread->stack, event))
            return thread;
        bool is_empty = thread->stack.open->len == 0;
        if (is_empty && !key_names_stack)
            thread->stack.is_complete = false;
        if ((is_empty || key_names_stack) && !call_stack_excludes(&thread->stack, event) &&
            (!likely || thread == threads->current))
            likely = thread;
    }
    return likely ? likely : add_thread(threads, key, NULL);
}

static Thread *find_task_thread(const TraceThreads *threads, uint32_t task)
{
    for (size_t i = threads->threads->len; i-- > 0;)
        if (has_key(thread_at(threads, i), (ThreadKey){ task, true }))
            return thread_at(threads, i);
    return NULL;
}

static const Site *site_of(const TraceThreads *threads, const StackFrame *frame)
{
    return frame->kind == FRAME_CALLER ? trace_sites_call(threads->sites, frame->address)
                                       : trace_sites_instruction(threads->sites, frame->address);
}

/* A function without hooks could return unseen, unless it is a thread's first, or leads to main.
 * Returns the index of the innermost frame that is sure to stay. */
static size_t find_permanent_frame(const TraceThreads *threads, const Stack *stack, size_t first)
{
    if (stack->end != END_ROOT)
        return stack->depth;
    for (size_t i = stack->depth; i-- > first;) {
        const Site *site = site_of(threads, &stack->frames[i]);
        if (site && g_str_equal(site_holder(site)->identity.name, "main"))
            return i;
    }
    return stack->depth - 1;
}

/* Opens the calls of the frames from `end` - 1 down to `first`. */
static void inherit_frames(TraceThreads *threads, CallStack *calls, const Stack *stack,
                           size_t first, size_t end, size_t permanent, const TraceEvent *event)
{
    bool is_root = true;
    for (size_t i = end; i-- > first;) {
        const StackFrame *frame = &stack->frames[i];
        const Site *site = site_of(threads, frame);
        size_t before = calls->open->len;
        bool is_at_event = i == 1 && frame->kind == FRAME_CALLER && !event->is_tail_call;
        /* A function's frame is there before its entry hook, and after its exit hook. */
        bool is_outside_hooks =
            is_at_event ? event->is_entry && site && site->functions[0] == event->function
                        : site && site->leaves;
        if (site)
            call_stack_inherit(
                calls, (FoundFrame){ site, frame->sp, is_root, i >= permanent, is_outside_hooks });
        is_root = frame->kind == FRAME_INTERRUPTED || (is_root && calls->open->len == before);
    }
    if (first == 1 && event->is_tail_call && !event->exception)
        call_stack_inherit_exiting(calls, event);
}

static bool returns_to_thread(const StackFrame *frame)
{
    return frame->kind == FRAME_INTERRUPTED && frame->exc_return & EXC_RETURN_MODE;
}

void trace_threads_inherit(TraceThreads *threads, const Stack *stack, const TraceEvent *event,
                           ThreadKey key)
{
    size_t first = 1;
    if (event->exception) {
        while (first < stack->depth && !returns_to_thread(&stack->frames[first]))
            first++;
        call_stack_clear(&threads->handlers);
        /* A walk that stops for want of the process stack has passed all the handlers. */
        threads->handlers.is_complete = first < stack->depth || stack->end == END_NEEDS_REGISTER;
        inherit_frames(threads, &threads->handlers, stack, 1, first, first, event);
        if (first >= stack->depth)
            return;
        key.on_psp = stack->frames[first].exc_return & EXC_RETURN_SPSEL;
    }
    for (size_t i = threads->threads->len; i-- > 0;)
        if (has_key(thread_at(threads, i), key))
            remove_thread(threads, i);
    const Site *root =
        stack->end == END_ROOT ? site_of(threads, &stack->frames[stack->depth - 1]) : NULL;
    Thread *thread = add_thread(threads, key, root ? site_holder(root) : NULL);
    thread->stack.is_complete = stack->end == END_ROOT;
    inherit_frames(threads, &thread->stack, stack, first, stack->depth,
                   find_permanent_frame(threads, stack, first), event);
    if (event->exception && (!key.on_psp || key.task == threads->task)) {
        threads->current = thread;
        threads->task = key.task;
    }
}

static void mark_uncertain(Thread *thread)
{
    if (thread)
        call_stack_mark_uncertain(&thread->stack);
}

void trace_threads_mark_uncertain(TraceThreads *threads)
{
    call_stack_mark_uncertain(&threads->handlers);
    mark_uncertain(threads->current);
}

bool trace_threads_charge(TraceThreads *threads, const TraceEvent *event, ThreadKey key,
                          uint64_t cycles)
{
    Thread *before = threads->current;
    if (!event->exception) {
        call_stack_clear(&threads->handlers);
        threads->handlers.is_complete = true;
        threads->current = find_thread(threads, event, key);
    } else if (key.task != threads->task) {
        threads->current = find_task_thread(threads, key.task);
    }
    threads->task = key.task;
    if (threads->current)
        rename_thread(threads, threads->current, started_function(event));
    if (call_stack_charge(&threads->handlers, cycles))
        return true;

    /* Tasks were switched where no hook saw it. That follows at once on a handler, or else at some
     * unknown point. */
    Thread *after = threads->current;
    if (before != after) {
        mark_uncertain(g_ptr_array_find(threads->threads, before, NULL) ? before : NULL);
        mark_uncertain(after);
    }
    return after && (before == after || threads->was_in_handler) &&
           call_stack_charge(&after->stack, cycles);
}

void trace_threads_apply(TraceThreads *threads, const TraceEvent *event)
{
    threads->was_in_handler = event->exception != 0;
    call_stack_apply(event->exception ? &threads->handlers : &threads->current->stack, event);
}
