#include "sample/handlers.h"

#include "arm/debug_registers.h"
#include "target/memory.h"
#include "unwind/analysis/tail_calls.h"

enum { MAX_VECTORS = XPSR_EXCEPTION_MASK + 1, FIRST_HANDLER = VECTOR_RESET + 1 };

struct Handlers {
    const Image *image;
    const Unwinder *unwinder;
    Target *target;
    const VectorTable *linked; /* NULL if the ELF has none, and nothing is named */
    Span table;                /* in use */
    bool is_moved;
    uint32_t vectors[MAX_VECTORS];
    bool need_xpsr;
    GHashTable *tail_calls; /* a handler's `const Symbol *` to its TailCalls */
    GHashTable *seen_roots; /* of `const Symbol *` */
    Stack restored;
};

static const Symbol *handler_of(const Handlers *handlers, unsigned exception)
{
    bool exists = exception >= FIRST_HANDLER && exception < handlers->table.count &&
                  handlers->vectors[exception];
    return exists ? image_function_at(handlers->image, handlers->vectors[exception]) : NULL;
}

static const TailCalls *tail_calls_of(Handlers *handlers, const Symbol *handler)
{
    TailCalls *calls = g_hash_table_lookup(handlers->tail_calls, handler);
    if (!calls) {
        calls = tail_calls_find(handlers->unwinder, handler);
        g_hash_table_insert(handlers->tail_calls, (void *)(uintptr_t)handler, calls);
    }
    return calls;
}

static bool leads_to(Handlers *handlers, const Symbol *handler, const Symbol *root)
{
    return handler && (handler == root || tail_calls_site(tail_calls_of(handlers, handler), root));
}

/* NULL unless exactly one handler can leave `root` as its outermost frame. */
static const Symbol *sole_handler(Handlers *handlers, const Symbol *root)
{
    const Symbol *found = NULL;
    for (unsigned exception = 0; exception < handlers->table.count; exception++) {
        const Symbol *handler = handler_of(handlers, exception);
        if (handler == found || !leads_to(handlers, handler, root))
            continue;
        if (found)
            return NULL;
        found = handler;
    }
    return found;
}

static bool shares_code(Handlers *handlers, const Symbol *handler)
{
    const TailCalls *calls = tail_calls_of(handlers, handler);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, calls->sites);
    for (void *callee; g_hash_table_iter_next(&iterator, &callee, NULL);)
        if (!sole_handler(handlers, callee))
            return true;
    return calls->indirect_site;
}

static void use_table(Handlers *handlers, Span table, const uint32_t *vectors, bool is_moved)
{
    size_t size = table.count * sizeof *vectors;
    bool is_new =
        table.count != handlers->table.count || memcmp(handlers->vectors, vectors, size) != 0;
    handlers->table = table;
    handlers->is_moved = is_moved;
    memcpy(handlers->vectors, vectors, size);
    for (unsigned exception = 0; is_new && !handlers->need_xpsr && exception < table.count;
         exception++) {
        const Symbol *handler = handler_of(handlers, exception);
        handlers->need_xpsr = handler && shares_code(handlers, handler);
    }
}

static void use_linked_table(Handlers *handlers, const VectorTable *linked)
{
    Span table = { linked->address, MIN(linked->count, MAX_VECTORS) };
    use_table(handlers, table, linked->handlers, false);
}

Handlers *handlers_new(const Image *image, const Unwinder *unwinder, Target *target)
{
    Handlers *handlers = g_new0(Handlers, 1);
    handlers->image = image;
    handlers->unwinder = unwinder;
    handlers->target = target;
    handlers->linked = image ? image_file(image, 0)->vectors : NULL;
    handlers->tail_calls = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)tail_calls_free);
    handlers->seen_roots = g_hash_table_new(NULL, NULL);
    if (handlers->linked)
        use_linked_table(handlers, handlers->linked);
    return handlers;
}

void handlers_free(Handlers *handlers)
{
    if (!handlers)
        return;
    g_hash_table_unref(handlers->tail_calls);
    g_hash_table_unref(handlers->seen_roots);
    g_free(handlers);
}

/* The ELF's table that VTOR selects, if it cannot have changed. Flash is often mirrored at 0. */
static const VectorTable *constant_table_at(const Handlers *handlers, uint32_t vtor)
{
    for (size_t i = 0; i < image_file_count(handlers->image); i++) {
        const VectorTable *table = image_file(handlers->image, i)->vectors;
        if (table && table->address == vtor && !image_segment_at(handlers->image, vtor)->writable)
            return table;
    }
    return vtor == 0 && !image_ram_at(handlers->image, 0) ? handlers->linked : NULL;
}

bool handlers_refresh(Handlers *handlers, GError **error)
{
    Target *target = handlers->target;
    uint32_t vtor;
    bool readable = false;
    if (handlers->linked && !target_read_word(target, VTOR, &vtor, &readable, error))
        return false;
    if (!readable || vtor % 4 || is_device_address(vtor))
        return true;
    const VectorTable *constant = constant_table_at(handlers, vtor);
    if (constant) {
        use_linked_table(handlers, constant);
        return true;
    }
    Span table = { vtor, MIN(handlers->linked->count, MAX_VECTORS) };
    uint32_t vectors[MAX_VECTORS];
    if (!target->ops->read(target, table, vectors, &readable, error))
        return false;
    if (readable)
        use_table(handlers, table, vectors, true);
    return true;
}

const uint32_t *handlers_moved_table(const Handlers *handlers, Span *span)
{
    *span = handlers->table;
    return handlers->is_moved ? handlers->vectors : NULL;
}

bool handlers_need_xpsr(const Handlers *handlers)
{
    return handlers->need_xpsr;
}

/* `exception` is 0 if it is unknown. */
static const Symbol *find_handler(Handlers *handlers, const Symbol *root, unsigned exception)
{
    const Symbol *handler =
        exception ? handler_of(handlers, exception) : sole_handler(handlers, root);
    return leads_to(handlers, handler, root) ? handler : NULL;
}

/* `site` is where the handler jumped towards `root`; 0 if `root` is the handler, or if unknown. */
static bool find_site(Handlers *handlers, const Symbol *root, unsigned exception, uint32_t *site,
                      GError **error)
{
    const Symbol *handler = find_handler(handlers, root, exception);
    /* The firmware can change a vector at any time. But where a read costs a halt, the table is
     * looked at only for a root that is new. */
    bool is_new = g_hash_table_add(handlers->seen_roots, (void *)(uintptr_t)root);
    bool reads_while_running = handlers->target->caps.live_access;
    if (handler != root && (is_new || reads_while_running)) {
        if (!handlers_refresh(handlers, error))
            return false;
        handler = find_handler(handlers, root, exception);
    }
    handlers->need_xpsr |= !handler;
    *site =
        handler && handler != root ? tail_calls_site(tail_calls_of(handlers, handler), root) : 0;
    return true;
}

static bool is_handler_root(const Stack *stack, size_t index)
{
    return index + 1 < stack->depth ? stack->frames[index + 1].kind == FRAME_INTERRUPTED
                                    : stack->end == END_INTERRUPT;
}

const Stack *handlers_restore(Handlers *handlers, const Stack *stack, const Registers *registers,
                              GError **error)
{
    Stack *restored = &handlers->restored;
    unsigned exception =
        registers_has(registers, CPU_XPSR) ? registers->value[CPU_XPSR] & XPSR_EXCEPTION_MASK : 0;
    memcpy(restored, stack, offsetof(Stack, frames));
    restored->depth = 0;
    for (size_t i = 0; handlers->linked && i < stack->depth; i++) {
        const StackFrame *frame = &stack->frames[i];
        exception = frame->kind == FRAME_INTERRUPTED ? frame->exception : exception;
        restored->frames[restored->depth++] = *frame;
        if (!is_handler_root(stack, i) || restored->depth + stack->depth - i > STACK_MAX_FRAMES)
            continue;
        const Symbol *root =
            image_function_at(handlers->image, frame->address - (frame->kind == FRAME_CALLER));
        uint32_t site = 0;
        if (root && !find_site(handlers, root, exception, &site, error))
            return NULL;
        if (site)
            restored->frames[restored->depth++] =
                (StackFrame){ .kind = FRAME_CALLER, .address = site, .sp = frame->sp };
    }
    return restored->depth > stack->depth ? restored : stack;
}
