#include "unwind/bound/nesting.h"

#include "arm/exception.h"
#include "elf/rom.h"

enum { ALIGNMENT_BYTES = 4 };

uint32_t exception_frame_bytes(const Binary *binary)
{
    uint32_t bytes = ALIGNMENT_BYTES + BASIC_PART_SIZE + binary->has_fpu * FLOAT_PART_SIZE;
    if (binary->is_secure)
        bytes += CALLEE_PART_SIZE + binary->has_fpu * SECURE_FLOAT_PART_SIZE;
    return bytes;
}

static const VectorTable *vectors_of(const Edges *edges)
{
    return image_file(edges->binary->image, 0)->vectors;
}

static bool installs_handlers(const Edges *edges)
{
    const Node *installed = edges->installed;
    return installed->edges->len || installed->unresolved->len || installed->frame;
}

GPtrArray *nesting_handlers(const Edges *edges)
{
    const VectorTable *vectors = vectors_of(edges);
    GPtrArray *handlers = g_ptr_array_new();
    for (size_t number = EXCEPTION_NMI; number < vectors->count; number++) {
        uint32_t entry = vectors->handlers[number];
        if (entry && entry != vectors->handlers[VECTOR_RESET] &&
            !g_ptr_array_find(handlers, edges_node(edges, entry), NULL))
            g_ptr_array_add(handlers, edges_node(edges, entry));
    }
    if (installs_handlers(edges))
        g_ptr_array_add(handlers, edges->installed);
    return handlers;
}

static uint64_t weight(const Node *handler)
{
    return (uint64_t)handler->bound; /* NO_BOUND is the greatest */
}

static int deepest_first(const void *first, const void *second)
{
    uint64_t a = weight(*(const Node *const *)first), b = weight(*(const Node *const *)second);
    return (a < b) - (a > b);
}

/* The last claim counts. False if there is none. */
static bool find_priority(const Edges *edges, const Node *handler, uint32_t *priority)
{
    const GArray *claims = edges->setup->claims;
    for (guint i = claims ? claims->len : 0; i-- > 0;) {
        const Claim *claim = &g_array_index(claims, Claim, i);
        g_autoptr(GPtrArray) nodes =
            claim->kind == CLAIM_PRIORITY ? edges_find(edges, claim->function) : NULL;
        *priority = claim->number;
        if (nodes && g_ptr_array_find(nodes, handler, NULL))
            return true;
    }
    return false;
}

/* Keeps the first handler of each priority. */
static void drop_equals(const Edges *edges, GPtrArray *handlers)
{
    g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < handlers->len; i++) {
        uint32_t priority;
        if (find_priority(edges, handlers->pdata[i], &priority) &&
            !g_hash_table_add(taken, GUINT_TO_POINTER(priority)))
            g_ptr_array_remove_index(handlers, i--);
    }
}

/* NULL if it has none. The reset handler starts afresh. */
static Node *handler_of(const Edges *edges, size_t number)
{
    const VectorTable *vectors = vectors_of(edges);
    uint32_t entry = number < vectors->count ? vectors->handlers[number] : 0;
    return entry && entry != vectors->handlers[VECTOR_RESET] ? edges_node(edges, entry) : NULL;
}

/* A table that is built in RAM may be as long as the architecture allows. */
static size_t count_vectors(const Edges *edges)
{
    enum { MAX_LEVELS = 128 };
    size_t count = vectors_of(edges)->count;
    return installs_handlers(edges) && count <= EXCEPTION_IRQ0 ? EXCEPTION_IRQ0 + MAX_LEVELS
                                                               : count;
}

/* Either the table's handler or an installed one serves a vector, and the deeper counts. One that
 * never returns counts once, and the other vectors that it has may get an installed one. */
static void add_vector(const Edges *edges, GPtrArray *handlers, size_t number)
{
    Node *handler = handler_of(edges, number);
    if (handler && edges_is_trap(edges, handler->entry) &&
        g_ptr_array_find(handlers, handler, NULL))
        handler = NULL;
    bool exists = !vector_is_reserved(number) || number == EXCEPTION_SECURE_FAULT;
    if (installs_handlers(edges) && exists &&
        (!handler || weight(edges->installed) > weight(handler)))
        handler = edges->installed;
    if (handler)
        g_ptr_array_add(handlers, handler);
}

/* 0 if there is none. Other chips are not known by their firmware. */
static unsigned nesting_limit(const Edges *edges)
{
    enum { RP2040_LEVELS = 4, RP2350_LEVELS = 16 };
    if (edges->setup->nesting || !image_expects_rom(edges->binary->image))
        return edges->setup->nesting;
    return edges->binary->exceeds_armv6m ? RP2350_LEVELS : RP2040_LEVELS;
}

GPtrArray *nesting_worst(const Edges *edges)
{
    GPtrArray *handlers = g_ptr_array_new();
    for (size_t number = EXCEPTION_HARD_FAULT + 1; number < count_vectors(edges); number++)
        add_vector(edges, handlers, number);
    g_ptr_array_sort(handlers, deepest_first);
    drop_equals(edges, handlers);
    if (nesting_limit(edges) && handlers->len > nesting_limit(edges))
        g_ptr_array_set_size(handlers, (int)nesting_limit(edges));
    /* These two have fixed priorities, above all others. */
    for (size_t number = EXCEPTION_HARD_FAULT; number >= EXCEPTION_NMI; number--) {
        g_autoptr(GPtrArray) fixed = g_ptr_array_new();
        add_vector(edges, fixed, number);
        g_ptr_array_extend(handlers, fixed, NULL, NULL);
    }
    return handlers;
}

char *nesting_assumption(const Edges *edges)
{
    const GArray *claims = edges->setup->claims;
    bool has_priorities = false;
    for (guint i = 0; claims && i < claims->len; i++)
        has_priorities |= g_array_index(claims, Claim, i).kind == CLAIM_PRIORITY;
    GString *text = g_string_new(has_priorities ? "a handler may interrupt any of another priority"
                                                : "any handler may interrupt any other, whatever "
                                                  "their priorities");
    if (nesting_limit(edges))
        g_string_append_printf(text, ", but at most %u are active beside HardFault and NMI",
                               nesting_limit(edges));
    if (nesting_limit(edges) != edges->setup->nesting)
        g_string_append(text, " (add --nesting 2 if they keep the pico-sdk's default priorities)");
    else if (!has_priorities && !edges->setup->nesting)
        g_string_append(text, " (--priority and --nesting say more)");
    return g_string_free(text, FALSE);
}
