#include "unwind/bound/tasks.h"

#include "base/text.h"
#include "elf/main_stacks.h"
#include "unwind/bound/library.h"
#include "unwind/bound/memory.h"

enum { MAX_NAME_BYTES = 64 };

static void task_root_clear(void *root)
{
    g_free(((TaskRoot *)root)->name);
}

static char *string_at(const Image *image, uint32_t address)
{
    const Segment *segment = address ? image_segment_at(image, address) : NULL;
    if (!segment)
        return NULL;
    g_autofree char *text =
        g_strndup((const char *)segment->bytes + (address - segment->range.address),
                  MIN(range_end(segment->range) - address, MAX_NAME_BYTES));
    return *text ? text_printable(text) : NULL;
}

/* A copy of the wrapper whose pointers lead to this entry alone. */
static Node *wrap(Edges *edges, const char *wrapper_name, Node *entry)
{
    const Symbol *symbol =
        wrapper_name ? image_find_symbol(edges->binary->image, wrapper_name) : NULL;
    const Node *wrapper = symbol ? edges_node(edges, symbol->range.address) : NULL;
    if (!wrapper)
        return entry;
    Node *root = graph_add(edges->graph, g_strdup(wrapper->name), wrapper->entry, wrapper->frame);
    for (guint i = 0; i < wrapper->edges->len; i++)
        if (!node_edge(wrapper, i)->is_pointer)
            g_array_append_val(root->edges, *node_edge(wrapper, i));
    g_array_append_val(root->edges, ((Edge){ .to = entry, .depth = wrapper->frame }));
    return root;
}

/* Tasks that differ in nothing but their stacks' sizes are judged by the smallest. */
static void add_root(Edges *edges, GArray *roots, Node *entry, const char *wrapper, TaskRoot root)
{
    for (guint i = 0; i < roots->len; i++) {
        TaskRoot *known = &g_array_index(roots, TaskRoot, i);
        if (known->entry == entry && known->is_core == root.is_core &&
            g_strcmp0(known->name, root.name) == 0) {
            known->size = MIN(known->size, root.size);
            g_free(root.name);
            return;
        }
    }
    root.entry = entry;
    root.root = wrap(edges, wrapper, entry);
    g_array_append_val(roots, root);
}

/* A path's first round through a loop or a branch sees constants that a later one may not. */
static Creation join_creations(const GArray *creations, Creation creation)
{
    for (guint i = 0; i < creations->len; i++) {
        const Creation *other = &g_array_index(creations, Creation, i);
        if (other->address != creation.address)
            continue;
        creation.name = other->name == creation.name ? creation.name : 0;
        creation.size = other->size == creation.size ? creation.size : 0;
    }
    return creation;
}

/* What one such function passes on to another was noted where the first was called. */
static bool is_part_of_kernel(const Edges *edges, const Creation *creation)
{
    return library_task_creator(edges->binary->library, creation->caller) ||
           g_str_equal(edges_node(edges, creation->caller)->name, "z_init_static_threads");
}

/* Clang's LTO drops constant arguments, and then an address may stand where the size did. */
static uint32_t stack_bytes(const Creation *creation)
{
    enum { MAX_UNITS = 1 << 22 };
    return creation->size < MAX_UNITS ? creation->size * creation->creator->size_unit : 0;
}

static void add_created(Edges *edges, GArray *roots, Creation creation, GPtrArray *unlisted)
{
    const TaskCreator *creator = creation.creator;
    g_auto(Targets) targets = pointers_resolve(edges->pointers, creation.entry, 0);
    g_autoptr(GPtrArray) entries = edges_nodes_of(edges, targets.proven);
    for (guint i = 0; i < entries->len; i++)
        add_root(edges, roots, entries->pdata[i], creator->wrapper,
                 (TaskRoot){ .name = string_at(edges->binary->image, creation.name),
                             .size = stack_bytes(&creation),
                             .is_core = creator->starts_core });
    if (!targets.is_open && !targets.is_outside && !targets.is_computed)
        return;
    char *sentence = g_strdup_printf("%s passes %s an entry that is not known",
                                     edges_node(edges, creation.caller)->name, creator->function);
    if (g_ptr_array_find_with_equal_func(unlisted, sentence, g_str_equal, NULL))
        g_free(sentence);
    else
        g_ptr_array_add(unlisted, sentence);
}

/* Zephyr's K_THREAD_DEFINE makes a struct _static_thread_data. */
static void add_static_threads(Edges *edges, GArray *roots)
{
    static const char PREFIX[] = "_k_thread_data_";
    enum { INIT_STACK_SIZE = 8, INIT_ENTRY = 12 };
    const Image *image = edges->binary->image;
    size_t count;
    const Symbol *symbols = image_symbols(image, &count);
    for (const Symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        if (!g_str_has_prefix(symbol->raw_name, PREFIX))
            continue;
        uint32_t entry = initial_word(image, symbol->range.address + INIT_ENTRY);
        if (points_to_function(image, entry))
            add_root(
                edges, roots, edges_node(edges, entry - 1), "z_thread_entry",
                (TaskRoot){ .name = g_strdup(symbol->raw_name + strlen(PREFIX)),
                            .size = initial_word(image, symbol->range.address + INIT_STACK_SIZE) });
    }
}

static TaskRoot *find_root(GArray *roots, const Node *entry)
{
    for (guint i = 0; i < roots->len; i++)
        if (g_array_index(roots, TaskRoot, i).entry == entry)
            return &g_array_index(roots, TaskRoot, i);
    return NULL;
}

static bool is_listed(GArray *roots, const Node *entry, uint32_t size)
{
    bool is_found = false;
    for (guint i = 0; i < roots->len; i++) {
        TaskRoot *root = &g_array_index(roots, TaskRoot, i);
        is_found |= root->entry == entry;
        if (root->entry == entry && size)
            root->size = size;
    }
    return is_found;
}

/* In a function, GCC names a static variable `name.0` and Clang `function.name`. */
static bool is_named(const Symbol *variable, const char *const *names)
{
    g_auto(GStrv) parts = g_strsplit(variable->raw_name, ".", 3);
    for (char **part = parts; *part; part++)
        if (g_strv_contains(names, *part))
            return true;
    return false;
}

/* 0 unless there is just one. */
static uint32_t size_of_array(const Image *image, const char *const *names)
{
    size_t count, found = 0;
    uint32_t size = 0;
    const Symbol *symbols = image_symbols(image, &count);
    for (const Symbol *symbol = symbols; names && symbol < symbols + count; symbol++)
        if (!symbol->is_function && is_named(symbol, names)) {
            size = symbol->range.size;
            found++;
        }
    return found == 1 ? size : 0;
}

static void add_kernel_tasks(Edges *edges, GArray *roots)
{
    const Image *image = edges->binary->image;
    for (const KernelTask *task = KERNEL_TASKS; task->function; task++) {
        const Symbol *symbol = image_find_symbol(image, task->function);
        Node *entry = symbol ? edges_node(edges, symbol->range.address) : NULL;
        if (!entry || !image_find_symbol(image, task->if_linked))
            continue;
        if (!find_root(roots, entry))
            add_root(edges, roots, entry, library_task_wrapper(image), (TaskRoot){ 0 });
        TaskRoot *root = find_root(roots, entry);
        if (!root->name)
            root->name = g_strdup(task->name);
        if (!root->size)
            root->size = size_of_array(image, task->stacks);
    }
}

static bool may_end_itself(const Edges *edges, const Node *function)
{
    for (guint i = 0; i < function->edges->len; i++) {
        const Edge *edge = node_edge(function, i);
        if (!edge->is_pointer &&
            library_has_trait(edges->binary->library, edge->to->entry, TRAIT_ENDS_TASK))
            return true;
    }
    return false;
}

/* Link-time optimization can inline the call that creates a task. */
static void add_suspects(Edges *edges, GArray *roots, GPtrArray *unlisted)
{
    g_auto(Targets) any = pointers_resolve(edges->pointers, ANY_POINTER, 0);
    g_autoptr(GPtrArray) functions = edges_nodes_of(edges, any.possible);
    for (guint i = 0; i < functions->len; i++) {
        const Node *function = functions->pdata[i];
        bool is_endless = edges_is_trap(edges, function->entry);
        if ((is_endless || may_end_itself(edges, function)) && !find_root(roots, function) &&
            !is_task_wrapper(function->name) &&
            !library_has_trait(edges->binary->library, function->entry, TRAIT_TASK_EXIT))
            g_ptr_array_add(unlisted,
                            g_strdup_printf("%s %s, and its address is taken", function->name,
                                            is_endless ? "never returns" : "deletes a task"));
    }
}

/* Returns whether any names a task, and does not just give the size of one that was found. */
static bool add_claimed(Edges *edges, GArray *roots)
{
    const GArray *claims = edges->setup->claims;
    bool has_any = false;
    for (guint i = 0; claims && i < claims->len; i++) {
        const Claim *claim = &g_array_index(claims, Claim, i);
        if (claim->kind != CLAIM_TASK)
            continue;
        g_autoptr(GPtrArray) entries = edges_find(edges, claim->function);
        for (guint j = 0; j < entries->len; j++) {
            bool is_new = !is_listed(roots, entries->pdata[j], claim->number);
            has_any |= is_new || !claim->number;
            if (is_new)
                add_root(edges, roots, entries->pdata[j],
                         library_task_wrapper(edges->binary->image),
                         (TaskRoot){ .size = claim->number });
        }
    }
    return has_any;
}

GArray *tasks_find(Edges *edges, GPtrArray *unlisted)
{
    GArray *roots = g_array_new(FALSE, FALSE, sizeof(TaskRoot));
    g_array_set_clear_func(roots, task_root_clear);
    const GArray *creations = edges->binary->creations;
    for (guint i = 0; i < creations->len; i++) {
        const Creation *creation = &g_array_index(creations, Creation, i);
        if (!is_part_of_kernel(edges, creation))
            add_created(edges, roots, join_creations(creations, *creation), unlisted);
    }
    add_static_threads(edges, roots);
    if (edges->binary->sets_psp && !roots->len && !unlisted->len)
        g_ptr_array_add(unlisted, g_strdup("the firmware sets the PSP, but no call that creates a "
                                           "task was found"));
    add_kernel_tasks(edges, roots);
    if (add_claimed(edges, roots))
        g_ptr_array_set_size(unlisted, 0);
    if (edges->binary->sets_psp)
        add_suspects(edges, roots, unlisted);
    return roots;
}
