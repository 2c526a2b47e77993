#include "elf/instances.h"

#include "elf/unit.h"

/* Damaged types may nest without end, or fan out. */
enum { MAX_DEPTH = 8, MAX_STEPS = 1 << 22 };

typedef struct {
    const char *wanted;
    bool by_rows;
    GArray *found;
    GString *path;
    unsigned steps;
} Search;

static Node type_of(Node node)
{
    node = NODE_PROVIDING(node, type);
    for (int hops = 0; node.entry && hops < MAX_CHAIN; hops++) {
        node = node_follow(node, node.entry->type);
        if (!node.entry || node.entry->kind != ENTRY_ALIAS)
            return node;
    }
    return (Node){ 0 };
}

static bool is_wanted(const Search *search, Node type)
{
    return type.entry && type.entry->kind == ENTRY_RECORD &&
           g_strcmp0(node_name(type), search->wanted) == 0;
}

static uint32_t size_of(Node type, int depth);

/* Of what `dimension` and those after it span. */
static uint32_t array_size(Node array, Node dimension, int depth)
{
    uint32_t size = size_of(type_of(array), depth + 1);
    for (; dimension.entry; dimension = node_next_sibling(dimension))
        if (__builtin_mul_overflow(size, dimension.entry->number, &size))
            return 0;
    return size;
}

static uint32_t size_of(Node type, int depth)
{
    if (!type.entry || depth > MAX_DEPTH)
        return 0;
    return type.entry->kind == ENTRY_ARRAY ? array_size(type, node_first_child(type), depth)
                                           : type.entry->number;
}

static void add(Search *search, Range range)
{
    Instance instance = { .range = range };
    g_strlcpy(instance.name, search->path->str, sizeof instance.name);
    if (range.size && range_end(range) <= UINT32_MAX && search->found->len < MAX_INSTANCES)
        g_array_append_val(search->found, instance);
}

static void visit(Search *search, Node type, uint32_t address, int depth);

static void visit_array(Search *search, Node array, Node dimension, uint32_t address, int depth)
{
    Node element = type_of(array);
    Node inner = node_next_sibling(dimension);
    if (!inner.entry && search->by_rows && is_wanted(search, element)) {
        add(search, (Range){ address, array_size(array, dimension, depth) });
        return;
    }
    uint32_t stride = array_size(array, inner, depth);
    size_t length = search->path->len;
    guint before = search->found->len;
    /* What the first element lacks, all do. */
    for (uint32_t i = 0; i < dimension.entry->number && search->found->len >= before + i; i++) {
        g_string_append_printf(search->path, "[%u]", i);
        if (inner.entry && depth < MAX_DEPTH)
            visit_array(search, array, inner, address + i * stride, depth + 1);
        else
            visit(search, element, address + i * stride, depth + 1);
        g_string_truncate(search->path, length);
    }
}

static void visit_members(Search *search, Node record, uint32_t address, int depth)
{
    size_t length = search->path->len;
    for (Node member = node_first_child(record); member.entry; member = node_next_sibling(member)) {
        if (member.entry->kind != ENTRY_MEMBER || member.entry->is_declaration)
            continue;
        const char *name = node_name(member);
        if (name)
            g_string_append(g_string_append_c(search->path, '.'), name);
        visit(search, type_of(member), address + member.entry->number, depth + 1);
        g_string_truncate(search->path, length);
    }
}

static void visit(Search *search, Node type, uint32_t address, int depth)
{
    if (!type.entry || depth > MAX_DEPTH || ++search->steps > MAX_STEPS)
        return;
    if (is_wanted(search, type))
        add(search, (Range){ address, type.entry->number });
    else if (type.entry->kind == ENTRY_RECORD)
        visit_members(search, type, address, depth);
    else if (type.entry->kind == ENTRY_ARRAY && node_first_child(type).entry)
        visit_array(search, type, node_first_child(type), address, depth);
}

static void visit_variables(Search *search, const Image *image, Unit *unit)
{
    for (size_t i = 0; i < unit_read(unit)->tables.entries->len; i++) {
        Node node = unit_node(unit, i);
        /* The linker moves those that it has dropped out of RAM. */
        if (node.entry->kind != ENTRY_VARIABLE || !node.entry->number ||
            !image_ram_at(image, node.entry->number) || !node_name(node))
            continue;
        g_string_assign(search->path, node_name(node));
        visit(search, type_of(node), node.entry->number, 0);
    }
}

GArray *image_find_instances(const Image *image, const char *name, bool by_rows)
{
    g_autoptr(GString) path = g_string_new(NULL);
    Search search = { name, by_rows, g_array_new(false, false, sizeof(Instance)), .path = path };
    for (size_t i = 0; i < image->files->len; i++) {
        const LoadedFile *file = image->files->pdata[i];
        Unit *unit;
        for (size_t index = 0; (unit = debug_info_unit(file->debug, index)); index++)
            visit_variables(&search, image, unit);
    }
    return search.found;
}
