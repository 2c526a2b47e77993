#include "unwind/bound/edges.h"

#include "arm/exception.h"
#include "base/error.h"
#include "unwind/bound/library.h"
#include "unwind/bound/routine.h"

static const char ADDRESS_TAKEN[] =
    "a pointer that is not followed all the way leads to a function whose address the ELF takes";
static const char AS_RECORDED[] =
    "such a pointer leads to no recursion, and out of no ELF, unless the recording shows it";

static const char CALLS_OUTSIDE[] = "a call to code outside the ELF";

static const char *const OBSTACLES[] = {
    [OBSTACLE_ALLOCA] = "alloca or a variable-length array",
    [OBSTACLE_GROWS] = "alloca or a push in a loop",
    [OBSTACLE_NEW_STACK] = "sp is set from a register",
    [OBSTACLE_UNBALANCED] = "a return with another sp",
    [OBSTACLE_JUMP] = "a computed jump",
    [OBSTACLE_INSTRUCTION] = "an unknown instruction",
    [OBSTACLE_TOO_LARGE] = "too many paths to follow",
};

Node *edges_node(const Edges *edges, uint32_t entry)
{
    return g_hash_table_lookup(edges->by_entry, GUINT_TO_POINTER(entry));
}

bool edges_is_trap(const Edges *edges, uint32_t entry)
{
    return !binary_routine(edges->binary, entry)->returns;
}

static int by_value(const void *a, const void *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

GPtrArray *edges_nodes_of(const Edges *edges, GHashTable *set)
{
    GPtrArray *nodes = g_ptr_array_new();
    g_autoptr(GList) entries = g_list_sort(g_hash_table_get_keys(set), by_value);
    for (const GList *entry = entries; entry; entry = entry->next)
        g_ptr_array_add(nodes, edges_node(edges, GPOINTER_TO_UINT(entry->data)));
    return nodes;
}

GPtrArray *edges_find(const Edges *edges, const char *name)
{
    GPtrArray *nodes = g_ptr_array_new();
    g_autoptr(GPtrArray) symbols = image_find_symbols(edges->binary->image, name);
    for (guint i = 0; i < symbols->len; i++) {
        Node *node = edges_node(edges, ((const Symbol *)symbols->pdata[i])->range.address);
        if (node)
            g_ptr_array_add(nodes, node);
    }
    bool is_exact = nodes->len;
    for (guint i = 0; !is_exact && i < edges->graph->len; i++) {
        Node *node = edges->graph->pdata[i];
        /* Code that nobody has seen is not for a wildcard to speak of. */
        if (node == edges->outside ? g_str_equal(name, node->name)
                                   : g_pattern_match_simple(name, node->name))
            g_ptr_array_add(nodes, node);
    }
    return nodes;
}

static char *name_of(const Image *image, uint32_t entry)
{
    const Symbol *function = image_function_at(image, entry);
    if (!function)
        return g_strdup_printf("0x%08x", entry);
    uint32_t offset = entry - function->range.address;
    return g_strdup_printf(offset ? "%s+0x%x" : "%s", symbol_name(image, function), offset);
}

static void add_nodes(Edges *edges)
{
    Binary *binary = edges->binary;
    g_autoptr(GList) entries = g_list_sort(g_hash_table_get_keys(binary->routines), by_value);
    for (const GList *entry = entries; entry; entry = entry->next) {
        const Routine *routine = binary_routine(binary, GPOINTER_TO_UINT(entry->data));
        Node *node = graph_add(edges->graph, name_of(binary->image, routine->entry), routine->entry,
                               MAX(routine->frame, routine->helper_frame));
        g_hash_table_insert(edges->by_entry, entry->data, node);
        if (routine->obstacle == OBSTACLE_NONE)
            continue;
        g_ptr_array_add(node->unresolved,
                        g_strdup_printf("%s in %s, at 0x%08x", OBSTACLES[routine->obstacle],
                                        node->name, routine->obstacle_address));
        node->wanted |= 1 << CLAIM_DEPTH;
    }
    edges->outside = graph_add(edges->graph, g_strdup(OUTSIDE_NAME), 0, 0);
    edges->installed = graph_add(edges->graph, g_strdup(NEW_VECTORS_NAME), 0, 0);
}

static void assume(Node *node, const char *assumption)
{
    if (!g_ptr_array_find(node->assumptions, assumption, NULL))
        g_ptr_array_add(node->assumptions, (void *)(uintptr_t)assumption);
}

/* What is known of the functions that one node's pointers lead to. */
typedef struct {
    GPtrArray *claimed; /* by the user; NULL if nothing is */
    GPtrArray *known;   /* by its library; likewise */
    const char *assumption;
    bool calls_outside;  /* as well as `known` */
    bool ignores_fields; /* `known` has all that is stored in the structures that it reads */
    bool is_depth_claimed;
    bool is_by_pattern; /* `claimed` is, so it is only for functions that call a pointer */
} Knowledge;

typedef struct {
    Edges *edges;
    Knowledge *knowledge; /* by the index of a node */
    GHashTable *linked;   /* the present node's callees, each to its place among the edges */
} Builder;

static void add_edge(Builder *builder, Node *node, Edge edge)
{
    void *key = GSIZE_TO_POINTER((size_t)edge.to->index << 3 | edge.is_pointer << 2 |
                                 edge.is_guess << 1 | edge.is_jump);
    guint place = GPOINTER_TO_UINT(g_hash_table_lookup(builder->linked, key));
    if (place) {
        node_edge(node, place - 1)->depth = MAX(node_edge(node, place - 1)->depth, edge.depth);
        return;
    }
    g_array_append_val(node->edges, edge);
    g_hash_table_insert(builder->linked, key, GUINT_TO_POINTER(node->edges->len));
}

static void add_edges(Builder *builder, Node *node, const GPtrArray *callees, Edge like)
{
    for (guint i = 0; i < callees->len; i++) {
        like.to = callees->pdata[i];
        add_edge(builder, node, like);
    }
}

static void add_set(Builder *builder, Node *node, GHashTable *set, Edge like)
{
    g_autoptr(GPtrArray) callees = edges_nodes_of(builder->edges, set);
    add_edges(builder, node, callees, like);
}

static void add_unresolved(Node *node, const char *what, uint32_t address)
{
    for (guint i = 0; i < node->unresolved->len; i++)
        if (g_str_has_prefix(node->unresolved->pdata[i], what))
            return;
    g_ptr_array_add(node->unresolved,
                    address ? g_strdup_printf("%s in %s, at 0x%08x", what, node->name, address)
                            : g_strdup_printf("%s in %s", what, node->name));
}

static void call_outside(Builder *builder, Node *node, const Call *call, const char *what)
{
    Node *outside = builder->edges->outside;
    if (builder->knowledge[outside->index].is_depth_claimed) {
        add_edge(builder, node, (Edge){ .to = outside, .depth = call->depth });
        return;
    }
    add_unresolved(node, what, call->address);
    node->wants_outside = true;
}

/* The functions that a recording shows under `node`, other than those that it calls directly. */
static GPtrArray *seen_by_pointer(const Builder *builder, const Node *node)
{
    GHashTable *seen_calls = builder->edges->setup->seen_calls;
    GHashTable *names = seen_calls ? g_hash_table_lookup(seen_calls, node->name) : NULL;
    GPtrArray *callees = g_ptr_array_new();
    g_autoptr(GHashTable) direct = g_hash_table_new(NULL, NULL);
    for (guint i = 0; names && i < node->edges->len; i++)
        if (!node_edge(node, i)->is_pointer)
            g_hash_table_add(direct, node_edge(node, i)->to);
    for (guint i = 0; names && i < builder->edges->graph->len; i++) {
        Node *callee = builder->edges->graph->pdata[i];
        if (g_hash_table_contains(names, callee->name) && !g_hash_table_contains(direct, callee))
            g_ptr_array_add(callees, callee);
    }
    return callees;
}

static void add_targets(Builder *builder, Node *node, const Call *call, const Targets *targets)
{
    const Knowledge *knowledge = &builder->knowledge[node->index];
    Edge edge = { .depth = call->depth,
                  .is_pointer = true,
                  .is_jump = call->kind == CALL_POINTER_JUMP };
    add_set(builder, node, targets->proven, edge);
    if (knowledge->claimed) {
        add_edges(builder, node, knowledge->claimed, edge);
        return;
    }
    if (!targets->is_open && !targets->is_outside && !targets->is_computed)
        return;
    g_autoptr(GPtrArray) seen = seen_by_pointer(builder, node);
    add_edges(builder, node, seen, edge);
    if (knowledge->known && (targets->is_open || knowledge->calls_outside)) {
        if (knowledge->calls_outside)
            call_outside(builder, node, call, CALLS_OUTSIDE);
        add_edges(builder, node, knowledge->known, edge);
        /* The pico-sdk's alarm handler keeps its own address there, as a mark. */
        g_hash_table_remove(targets->in_field, GUINT_TO_POINTER(node->entry));
        if (!knowledge->ignores_fields)
            add_set(builder, node, targets->in_field, edge);
        assume(node, knowledge->assumption);
        return;
    }
    edge.is_guess = true;
    add_set(builder, node, targets->possible, edge);
    if (targets->is_open)
        assume(node, ADDRESS_TAKEN);
    if (targets->is_outside)
        call_outside(builder, node, call,
                     targets->is_open ? "a pointer that may lead to code outside the ELF"
                                      : CALLS_OUTSIDE);
    if (targets->is_computed && seen->len) {
        assume(node, AS_RECORDED);
    } else if (targets->is_computed) {
        add_unresolved(node, "a call through an unknown pointer", call->address);
        node->wanted |= 1 << CLAIM_CALLS;
    }
}

/* As with a radio stack in flash, which takes every SVC and passes the other vectors on. */
static bool has_foreign_supervisor(const Edges *edges)
{
    const VectorTable *vectors = image_file(edges->binary->image, 0)->vectors;
    uint32_t handler = vectors->count > EXCEPTION_SVCALL ? vectors->handlers[EXCEPTION_SVCALL] : 0;
    return (!handler || edges_is_trap(edges, handler)) && !edges->installed->edges->len;
}

static void add_indirect_call(Builder *builder, Node *node, const Call *call)
{
    if (call->kind == CALL_SUPERVISOR) {
        if (has_foreign_supervisor(builder->edges))
            call_outside(builder, node, call, "an SVC that the ELF does not handle");
        return;
    }
    g_auto(Targets) targets =
        pointers_resolve(builder->edges->pointers, call->target, call->address);
    add_targets(builder, node, call, &targets);
}

static void link_routine(Builder *builder, Node *node)
{
    const Knowledge *knowledge = &builder->knowledge[node->index];
    const GArray *calls = binary_routine(builder->edges->binary, node->entry)->calls;
    g_hash_table_remove_all(builder->linked);
    for (guint i = 0; i < calls->len; i++) {
        const Call *call = &g_array_index(calls, Call, i);
        if (call->kind == CALL_DIRECT)
            add_edge(
                builder, node,
                (Edge){ .to = edges_node(builder->edges, call->target), .depth = call->depth });
    }
    bool has_pointer = false;
    for (guint i = 0; i < calls->len; i++) {
        const Call *call = &g_array_index(calls, Call, i);
        has_pointer |= call_is_by_pointer(call);
        if (call->kind != CALL_DIRECT)
            add_indirect_call(builder, node, call);
    }
    if (knowledge->claimed && !has_pointer && !knowledge->is_by_pattern)
        add_edges(builder, node, knowledge->claimed, (Edge){ .depth = node->frame });
}

static void link_installed(Builder *builder)
{
    g_auto(Targets) targets = pointers_new_vectors(builder->edges->pointers);
    g_hash_table_remove(targets.proven,
                        GUINT_TO_POINTER(image_file(builder->edges->binary->image, 0)->entry));
    Call call = { CALL_POINTER, .depth = library_dispatch_bytes(builder->edges->binary->image) };
    add_targets(builder, builder->edges->installed, &call, &targets);
}

static void extend(GPtrArray **nodes, GPtrArray *more)
{
    if (!*nodes)
        *nodes = g_ptr_array_new();
    g_ptr_array_extend(*nodes, more, NULL, NULL);
}

static bool is_called(const Edges *edges, Trait trait)
{
    const Library *library = edges->binary->library;
    for (guint i = 0; trait && i < edges->outside->index; i++) {
        uint32_t entry = ((const Node *)edges->graph->pdata[i])->entry;
        const GArray *calls = binary_routine(edges->binary, entry)->calls;
        for (guint j = 0; j < calls->len && !library_has_trait(library, entry, trait); j++)
            if (g_array_index(calls, Call, j).kind == CALL_DIRECT &&
                library_has_trait(library, g_array_index(calls, Call, j).target, trait))
                return true;
    }
    return false;
}

/* False if some are not known. A library's structure is always out of sight once it has it. */
static bool add_registered(const Edges *edges, CallbackKind kind, GPtrArray *callees)
{
    const GArray *registrations = edges->binary->registrations;
    for (guint i = 0; i < registrations->len; i++) {
        const Registration *each = &g_array_index(registrations, Registration, i);
        if (each->registrar->kind != kind)
            continue;
        g_auto(Targets) targets = pointers_resolve(edges->pointers, each->function, 0);
        if (each->registrar->fields ? each->function == ANY_POINTER
                                    : targets.is_open || targets.is_outside || targets.is_computed)
            return false;
        g_ptr_array_extend_and_steal(callees, edges_nodes_of(edges, targets.proven));
    }
    return true;
}

static bool calls_through(const Edges *edges, const Node *node, Range variable)
{
    const Cells *cells = edges->binary->cells;
    const GArray *calls = binary_routine(edges->binary, node->entry)->calls;
    for (guint i = 0; i < calls->len; i++) {
        const Call *call = &g_array_index(calls, Call, i);
        for (const GSList *source = call_is_by_pointer(call) ? cells_sources(cells, call->target)
                                                             : NULL;
             source; source = source->next) {
            const Cell *cell = cells_get(cells, GPOINTER_TO_UINT(source->data));
            if (cell->kind == CELL_LOAD && range_contains(variable, cell->range.address))
                return true;
        }
    }
    return false;
}

/* As edges_find(), and a variable stands for the functions that call through it. */
static GPtrArray *find_callers(const Edges *edges, const char *name)
{
    GPtrArray *callers = edges_find(edges, name);
    g_autoptr(GPtrArray) symbols = image_find_symbols(edges->binary->image, name);
    for (guint i = 0; i < symbols->len; i++) {
        const Symbol *symbol = symbols->pdata[i];
        Range variable =
            objects_extent(edges->binary->objects, symbol->range.address, symbol->range);
        for (guint j = 0; j < edges->outside->index; j++)
            if (calls_through(edges, edges->graph->pdata[j], variable))
                g_ptr_array_add(callers, edges->graph->pdata[j]);
    }
    return callers;
}

static void learn_calls(Builder *builder, const KnownCalls *known)
{
    const Edges *edges = builder->edges;
    g_autoptr(GPtrArray) callees = g_ptr_array_new();
    if (!image_find_symbol(edges->binary->image, known->if_linked) ||
        is_called(edges, known->unless_called) ||
        !add_registered(edges, known->registered, callees))
        return;
    for (const char *const *name = known->callees; *name; name++)
        g_ptr_array_extend_and_steal(callees, edges_find(edges, *name));
    bool calls_outside = g_ptr_array_remove(callees, edges->outside);
    /* Firmware may set a repeating timer's callback itself. */
    bool ignores_fields =
        calls_outside || (known->registered && known->registered != CALLBACK_ALARM);
    for (const char *const *name = known->callers; *name; name++) {
        g_autoptr(GPtrArray) callers = find_callers(edges, *name);
        for (guint i = 0; i < callers->len; i++) {
            Knowledge *knowledge = &builder->knowledge[((Node *)callers->pdata[i])->index];
            extend(&knowledge->known, callees);
            knowledge->calls_outside |= calls_outside;
            knowledge->ignores_fields = ignores_fields;
            knowledge->assumption = known->assumption;
        }
    }
}

static void learn_libraries(Builder *builder)
{
    for (const KnownCalls *known = KNOWN_CALLS; known->callers; known++)
        learn_calls(builder, known);
    for (const KnownRecursion *known = KNOWN_RECURSIONS; known->function; known++) {
        if (!image_find_symbol(builder->edges->binary->image, known->if_linked))
            continue;
        g_autoptr(GPtrArray) nodes = edges_find(builder->edges, known->function);
        for (guint i = 0; i < nodes->len; i++) {
            ((Node *)nodes->pdata[i])->max_active = known->times;
            assume(nodes->pdata[i], known->assumption);
        }
    }
}

static GPtrArray *find_claimed(const Edges *edges, const Claim *claim, const char *name,
                               GError **error)
{
    g_autoptr(GPtrArray) nodes = edges_find(edges, name);
    if (nodes->len)
        return g_steal_pointer(&nodes);
    g_autofree char *hint = image_function_hint(edges->binary->image, name);
    error_set(error, FAILURE_INPUT, "%s: the ELF has no function '%s'\n%s", claim->text, name,
              *hint ? hint : "hint: it may have been inlined; name the function that holds it");
    return NULL;
}

static void apply_claim(Builder *builder, const Claim *claim, Node *node, GPtrArray *callees)
{
    Knowledge *knowledge = &builder->knowledge[node->index];
    if (claim->kind == CLAIM_CALLS) {
        extend(&knowledge->claimed, callees);
        knowledge->is_by_pattern |= strpbrk(claim->function, "*?") != NULL;
    } else if (claim->kind == CLAIM_RECURSION) {
        node->max_active = claim->number;
    } else if (claim->kind == CLAIM_DEPTH) {
        knowledge->is_depth_claimed = true;
        node->frame = claim->number;
        g_ptr_array_set_size(node->unresolved, 0);
        node->wanted = 0;
    }
}

static bool learn_claim(Builder *builder, const Claim *claim, GError **error)
{
    g_autoptr(GPtrArray) callees = g_ptr_array_new();
    for (char **name = claim->callees; name && *name; name++) {
        GPtrArray *more = find_claimed(builder->edges, claim, *name, error);
        if (!more)
            return false;
        g_ptr_array_extend_and_steal(callees, more);
    }
    g_autoptr(GPtrArray) nodes = find_claimed(builder->edges, claim, claim->function, error);
    for (guint i = 0; nodes && i < nodes->len; i++)
        apply_claim(builder, claim, nodes->pdata[i], callees);
    return nodes;
}

/* A tail call leaves no trace of who made it, so its target may show under any function. */
static bool was_seen(GHashTable *seen_calls, const Node *node, const Edge *edge)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, seen_calls);
    for (void *caller, *callees; g_hash_table_iter_next(&iterator, &caller, &callees);)
        if ((edge->is_jump || g_str_equal(caller, node->name)) &&
            g_hash_table_contains(callees, edge->to->name))
            return true;
    return false;
}

/* A recording may have missed calls, so it only speaks against guesses that would cost the bound.
 */
static void drop_unseen_cycles(Edges *edges)
{
    graph_find_cycles(edges->graph);
    for (guint i = 0; i < edges->graph->len; i++) {
        Node *node = edges->graph->pdata[i];
        for (guint j = node->edges->len; j-- > 0;) {
            const Edge *edge = node_edge(node, j);
            if (!edge->is_guess || edge->to->component != node->component ||
                was_seen(edges->setup->seen_calls, node, edge))
                continue;
            g_array_remove_index(node->edges, j);
            assume(node, AS_RECORDED);
        }
    }
}

static bool has_any(const Edges *edges, const char *pattern)
{
    g_autoptr(GPtrArray) nodes = edges_find(edges, pattern);
    return nodes->len;
}

static bool is_ruled_out(const KnownCallers *known, const Node *node, const Edge *edge)
{
    return known->callers ? !g_pattern_match_simple(known->callers, node->name)
                          : edge->to->component == node->component;
}

static void drop_foreign_callers(Edges *edges, const KnownCallers *known)
{
    g_autoptr(GPtrArray) callees = edges_find(edges, known->callees);
    if (!callees->len || (known->needs_caller && has_any(edges, known->needs_caller) &&
                          !has_any(edges, known->caller)))
        return;
    g_autofree bool *is_callee = g_new0(bool, edges->graph->len);
    for (guint i = 0; i < callees->len; i++)
        is_callee[((const Node *)callees->pdata[i])->index] = true;
    graph_find_cycles(edges->graph);
    for (guint i = 0; i < edges->graph->len; i++) {
        Node *node = edges->graph->pdata[i];
        for (guint j = node->edges->len; j-- > 0;) {
            const Edge *edge = node_edge(node, j);
            if (edge->is_guess && is_callee[edge->to->index] && is_ruled_out(known, node, edge)) {
                g_array_remove_index(node->edges, j);
                assume(node, known->assumption);
            }
        }
    }
}

static bool link_all(Builder *builder, GError **error)
{
    Edges *edges = builder->edges;
    const GArray *claims = edges->setup->claims;
    learn_libraries(builder);
    for (guint i = 0; claims && i < claims->len; i++)
        if (!learn_claim(builder, &g_array_index(claims, Claim, i), error))
            return false;
    if (!builder->knowledge[edges->installed->index].is_depth_claimed)
        link_installed(builder);
    for (guint i = 0; i < edges->outside->index; i++)
        if (!builder->knowledge[i].is_depth_claimed)
            link_routine(builder, edges->graph->pdata[i]);
    for (const KnownCallers *known = KNOWN_CALLERS; known->callees; known++)
        drop_foreign_callers(edges, known);
    if (edges->setup->seen_calls)
        drop_unseen_cycles(edges);
    return true;
}

bool edges_build(Edges *edges, const Image *image, const BoundSetup *setup, GError **error)
{
    *edges = (Edges){ .binary = binary_new(image),
                      .setup = setup,
                      .graph = graph_new(),
                      .by_entry = g_hash_table_new(NULL, NULL) };
    const VectorTable *vectors = image_file(image, 0)->vectors;
    for (size_t i = VECTOR_RESET; i < vectors->count; i++)
        if (vectors->handlers[i] || i == VECTOR_RESET)
            binary_routine(edges->binary, vectors->handlers[i]);
    edges->pointers = pointers_new(edges->binary);
    add_nodes(edges);

    g_autofree Knowledge *knowledge = g_new0(Knowledge, edges->graph->len);
    g_autoptr(GHashTable) linked = g_hash_table_new(NULL, NULL);
    bool done = link_all(&(Builder){ edges, knowledge, linked }, error);
    for (guint i = 0; i < edges->graph->len; i++) {
        g_clear_pointer(&knowledge[i].claimed, g_ptr_array_unref);
        g_clear_pointer(&knowledge[i].known, g_ptr_array_unref);
    }
    return done;
}

void edges_clear(Edges *edges)
{
    g_clear_pointer(&edges->by_entry, g_hash_table_unref);
    g_clear_pointer(&edges->graph, g_ptr_array_unref);
    g_clear_pointer(&edges->pointers, pointers_free);
    g_clear_pointer(&edges->binary, binary_free);
}
