#include "sample/count/shadow.h"

#include "arm/exception.h"
#include "sample/count/threads.h"

struct Shadow {
    const CounterSetup *setup;
    const ContextSetup *contexts;
    Target *target;
    Threads *threads;
    Context *thread;     /* that runs, or that the handlers have interrupted */
    Context *running;    /* that, or the last of the handlers */
    GPtrArray *handlers; /* outermost first */
    GHashTable *vectors; /* a handler's address to its exception, or to one of them */
    uint32_t reset_handler;
    Snapshot snapshot;
};

static void add_vector(Shadow *shadow, uint32_t address, unsigned exception)
{
    g_hash_table_insert(shadow->vectors, GUINT_TO_POINTER(address), GUINT_TO_POINTER(exception));
}

static unsigned exception_at(const Shadow *shadow, uint32_t address)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(shadow->vectors, GUINT_TO_POINTER(address)));
}

Shadow *shadow_new(const CounterSetup *setup, const ContextSetup *contexts)
{
    Shadow *shadow = g_new0(Shadow, 1);
    shadow->setup = setup;
    shadow->contexts = contexts;
    shadow->target = setup->cores->core->target;
    shadow->threads = threads_new(setup, contexts);
    shadow->handlers = g_ptr_array_new();
    shadow->vectors = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < image_file_count(setup->image); i++) {
        const VectorTable *table = image_file(setup->image, i)->vectors;
        for (unsigned number = VECTOR_RESET + 1; table && number < table->count; number++)
            add_vector(shadow, table->handlers[number], number);
    }
    return shadow;
}

static void leave_handlers(Shadow *shadow, guint depth, bool have_returned)
{
    GPtrArray *handlers = shadow->handlers;
    while (handlers->len > depth)
        context_free(g_ptr_array_steal_index(handlers, handlers->len - 1), have_returned);
    shadow->running = depth ? handlers->pdata[depth - 1] : shadow->thread;
}

void shadow_free(Shadow *shadow)
{
    leave_handlers(shadow, 0, false);
    threads_free(shadow->threads);
    g_ptr_array_unref(shadow->handlers);
    g_hash_table_unref(shadow->vectors);
    g_free(shadow);
}

Context *shadow_running(const Shadow *shadow)
{
    return shadow->running;
}

bool shadow_find_mode(Shadow *shadow, uint32_t address, bool *in_handler, GError **error)
{
    const Context *running = shadow->running;
    if (running && context_expects(running, address) && !exception_at(shadow, address) &&
        (!block_is_indirect(running->last) || address == context_top(running)->return_address)) {
        *in_handler = running->last->in_handler;
        return true;
    }
    Plan plan = { .registers = REGISTER_BIT(CPU_XPSR) };
    Outcome outcome = { 0 };
    if (!shadow->target->ops->snapshot(shadow->target, &plan, &shadow->snapshot, &outcome, error))
        return false;
    unsigned exception = shadow->snapshot.registers.value[CPU_XPSR] & XPSR_EXCEPTION_MASK;
    *in_handler = exception;
    /* The firmware may have a vector table of its own making. */
    if (exception && running && !exception_at(shadow, address) &&
        (!running->last->in_handler || !block_is_indirect(running->last)))
        add_vector(shadow, address, exception);
    return true;
}

static void enter_handler(Shadow *shadow, const Block *block)
{
    const Context *below = shadow->running;
    bool nests = shadow->setup->unwind.through_interrupts;
    CallPath *root =
        call_tree_handler(shadow->contexts->tree, nests ? context_top(below)->path : NULL,
                          below->last->last, exception_at(shadow, block->start));
    shadow->running = context_new(shadow->contexts, 0, root, block);
    g_ptr_array_add(shadow->handlers, shadow->running);
}

/* Whether the running handler's last instruction was its return. */
static bool has_returned(const Shadow *shadow)
{
    const Context *handler = shadow->running;
    BlockExit exit = handler->last->exit;
    return !context_top(handler)->return_address &&
           (exit == EXIT_RETURN || (exit == EXIT_JUMP && handler->is_switching));
}

/* An exception may come between a jump and its target, and then looks like that target. */
static bool is_preempted_by(const Shadow *shadow, const Block *block)
{
    const Block *last = shadow->running->last;
    if (context_expects(shadow->running, block->start))
        return false;
    return !block_is_indirect(last) || exception_at(shadow, block->start) ||
           (last->exit == EXIT_RETURN && block->is_entry && !has_returned(shadow));
}

/* Whether `block` is where the handler below the running one was interrupted. */
static bool resumes_outer_handler(const Shadow *shadow, const Block *block)
{
    const GPtrArray *handlers = shadow->handlers;
    if (handlers->len < 2 || !block_is_indirect(shadow->running->last))
        return false;
    const Context *outer = handlers->pdata[handlers->len - 2];
    if (context_expects(outer, block->start))
        return has_returned(shadow) ||
               (!block->is_entry && !context_count_frames(shadow->running, block->function));
    /* It was about to jump, and could have gone anywhere but into a handler. */
    return has_returned(shadow) && block_is_indirect(outer->last) &&
           !exception_at(shadow, block->start) &&
           !(block->is_entry && outer->last->exit == EXIT_RETURN);
}

static void follow_handler(Shadow *shadow, const Block *block)
{
    bool stays = context_expects(shadow->running, block->start);
    bool resumes = !stays && resumes_outer_handler(shadow, block);
    bool has_left = resumes || (!stays && has_returned(shadow));
    bool is_new = has_left ? !resumes : is_preempted_by(shadow, block);
    if (has_left)
        leave_handlers(shadow, shadow->handlers->len - 1, true);
    if (is_new)
        enter_handler(shadow, block);
    else
        context_follow(shadow->running, block);
}

static bool is_reset(const Shadow *shadow, const Block *block)
{
    return !shadow->running || (block->start == shadow->reset_handler && !block->in_handler &&
                                !context_expects(shadow->running, block->start));
}

static void reset(Shadow *shadow, const Block *block)
{
    shadow->target->counts.resets += shadow->running != NULL;
    leave_handlers(shadow, 0, false);
    shadow->reset_handler = block->start;
    shadow->running = shadow->thread = threads_reset(shadow->threads, block);
}

Context *shadow_enter(Shadow *shadow, const Block *block)
{
    if (is_reset(shadow, block)) {
        reset(shadow, block);
    } else if (!block->in_handler) {
        leave_handlers(shadow, 0, true);
        context_follow(shadow->thread, block);
    } else if (shadow->running == shadow->thread) {
        enter_handler(shadow, block);
    } else {
        follow_handler(shadow, block);
    }
    return shadow->running;
}

static bool arrive(Shadow *shadow, const Block *block, StackSwitch *change, GError **error)
{
    const Context *before = shadow->running;
    if (is_reset(shadow, block) || block->in_handler || !block_is_indirect(before->last)) {
        bool has_moved = before && before->last->selects_stack && !block->in_handler;
        change->is_over = change->has_new_stack = is_reset(shadow, block);
        shadow_enter(shadow, block);
        return !has_moved || threads_note_stack(shadow->threads, shadow->thread, error);
    }
    leave_handlers(shadow, 0, true);
    bool switched = threads_switch(shadow->threads, &shadow->thread, block, change, error);
    Context *thread = shadow->running = shadow->thread;
    /* An interrupt may have come between a thread's own switch and the jump that ends it. */
    thread->is_switching &= !block_is_indirect(thread->last);
    change->is_over = !thread->is_switching;
    return switched;
}

bool shadow_arrive(Shadow *shadow, const Block *block, StackSwitch *change, GError **error)
{
    bool arrived = arrive(shadow, block, change, error);
    change->thread = shadow->thread->number;
    return arrived;
}

void shadow_resume(Shadow *shadow, const Block *block, unsigned thread)
{
    leave_handlers(shadow, 0, true);
    shadow->running = shadow->thread = threads_resume(shadow->threads, block, thread);
}

GArray *shadow_backtrace(const Shadow *shadow)
{
    GArray *frames = g_array_new(FALSE, FALSE, sizeof(StackFrame));
    for (guint i = shadow->handlers->len + 1; shadow->running && i--;) {
        const Context *context = i ? shadow->handlers->pdata[i - 1] : shadow->thread;
        RawSample sample = call_tree_sample(shadow->contexts->tree, context_top(context)->path,
                                            context->last->last);
        StackFrame top = { .kind = frames->len ? FRAME_INTERRUPTED : FRAME_HALTED,
                           .address = context->last->last,
                           .exception = sample.exception };
        g_array_append_val(frames, top);
        for (size_t j = 1; j < sample.depth && sample.frames[j].kind == FRAME_CALLER; j++)
            g_array_append_val(frames, sample.frames[j]);
    }
    return frames;
}
