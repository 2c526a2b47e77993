#include "elf/source.h"

#include "elf/unit.h"

static bool covers(Node node, uint32_t address)
{
    const GArray *extents = node.unit->tables.extents;
    for (size_t i = 0; i < node.entry->extent_count; i++)
        if (range_contains(g_array_index(extents, Range, node.entry->first_extent + i), address))
            return true;
    return false;
}

static Node inlined_call_at(Node caller, uint32_t address)
{
    Node child = node_first_child(caller);
    while (child.entry && !(child.entry->kind == ENTRY_INLINED && covers(child, address)))
        child = node_next_sibling(child);
    return child;
}

/* GCC splits a function behind a cheap test, and may inline the part back. The call that it made
 * up for this lies on the function's first line, which tells it from recursion. */
static bool is_own_part(Node call, const char *caller)
{
    Node definition = NODE_PROVIDING(node_follow(call, call.entry->origin), line);
    return definition.entry && definition.entry->line == call.entry->line &&
           g_strcmp0(node_function_name(call), caller) == 0;
}

/* Goes on from frames[0], the outermost. Returns how many frames there are. */
static size_t descend(Unit *unit, uint32_t address, SourceFrame *frames)
{
    size_t count = 1;
    Node scope = unit_function_at(unit, address);
    if (scope.entry && !frames[0].function)
        frames[0].function = node_function_name(scope);
    frames[0].declared_as = node_name(scope);
    while (scope.entry && (scope = inlined_call_at(scope, address)).entry) {
        if (is_own_part(scope, frames[count - 1].function))
            continue;
        frames[count - 1].file = unit_text(unit, scope.entry->file);
        frames[count - 1].line = scope.entry->line;
        const char *name = node_function_name(scope);
        if (!name || count == SOURCE_MAX_FRAMES)
            return count;
        frames[count++] = (SourceFrame){ .function = name, .declared_as = node_name(scope) };
    }
    const DwarfLine *line = unit_line_at(unit, address);
    if (line) {
        frames[count - 1].file = unit_text(unit, line->file);
        frames[count - 1].line = line->line;
    }
    return count;
}

size_t image_source_at(const Image *image, uint32_t address, SourceFrame frames[SOURCE_MAX_FRAMES])
{
    frames[0] = (SourceFrame){ .function = rom_name_at(image->rom, address) };
    if (frames[0].function)
        return 1;
    const Symbol *function = image_function_at(image, address);
    SourceFrame inwards[SOURCE_MAX_FRAMES];
    inwards[0] = (SourceFrame){ .function = function ? symbol_name(image, function) : NULL };
    Unit *unit = unit_at(image, address);
    size_t count = unit ? descend(unit_read(unit), address, inwards) : 1;
    for (size_t i = 0; i < count; i++)
        frames[i] = inwards[count - 1 - i];
    return count;
}

/* The function that descend() gives the frame at `level`, whose outermost one is called `name`. */
static Node function_at_level(Unit *unit, uint32_t address, const char *name, size_t level)
{
    Node scope = unit_function_at(unit, address), function = scope;
    if (scope.entry && !name)
        name = node_function_name(scope);
    while (level > 0 && scope.entry && (scope = inlined_call_at(scope, address)).entry) {
        if (is_own_part(scope, name))
            continue;
        name = node_function_name(scope);
        function = node_follow(scope, scope.entry->origin);
        level--;
    }
    return level == 0 ? function : (Node){ 0 };
}

static const char *linkage_name_of(Node function)
{
    Node linked = NODE_PROVIDING(function, linkage_name);
    return linked.entry ? unit_text(linked.unit, linked.entry->linkage_name) : NULL;
}

Definition image_definition_at(const Image *image, uint32_t address, size_t level)
{
    const Symbol *symbol = image_function_at(image, address);
    const char *name = symbol ? symbol_name(image, symbol) : NULL;
    Unit *unit = unit_at(image, address);
    Node function = unit ? function_at_level(unit_read(unit), address, name, level) : (Node){ 0 };
    Node file = NODE_PROVIDING(function, file), line = NODE_PROVIDING(function, line);
    const char *raw_name = symbol && level == 0 ? symbol->raw_name : linkage_name_of(function);
    return (Definition){ file.entry ? unit_text(file.unit, file.entry->file) : NULL,
                         line.entry ? line.entry->line : 0,
                         raw_name ? symbols_parameters(image, raw_name) : NULL };
}

static bool unit_declares_function(Unit *unit, const char *name)
{
    for (size_t i = 0; i < unit->tables.entries->len; i++) {
        Node node = unit_node(unit, i);
        if (node.entry->kind == ENTRY_FUNCTION && g_strcmp0(node_function_name(node), name) == 0)
            return true;
    }
    return false;
}

bool image_declares_function(const Image *image, const char *name)
{
    for (size_t i = 0; i < image->files->len; i++) {
        const LoadedFile *file = image->files->pdata[i];
        Unit *unit;
        for (size_t index = 0; (unit = debug_info_unit(file->debug, index)); index++)
            if (unit_declares_function(unit_read(unit), name))
                return true;
    }
    return false;
}

/* NULL also where the linker has dropped the code, and left its debug information. */
static const char *other_host_at(const Image *image, uint32_t address, const char *name)
{
    SourceFrame frames[SOURCE_MAX_FRAMES];
    size_t count = image_source_at(image, address, frames);
    const char *host = frames[count - 1].function;
    for (size_t i = 0; i + 1 < count && g_strcmp0(host, name) != 0; i++)
        if (g_str_equal(frames[i].function, name))
            return host;
    return NULL;
}

static void add_inlined_functions(const Image *image, Unit *unit, GHashTable *hosts)
{
    for (size_t i = 0; i < unit->tables.entries->len; i++) {
        Node node = unit_node(unit, i);
        if (node.entry->kind != ENTRY_INLINED || !node.entry->extent_count)
            continue;
        const char *name = node_function_name(node);
        Range extent = g_array_index(unit->tables.extents, Range, node.entry->first_extent);
        const char *host = name && !g_hash_table_contains(hosts, name)
                               ? other_host_at(image, extent.address, name)
                               : NULL;
        if (host)
            g_hash_table_insert(hosts, (void *)(uintptr_t)name, (void *)(uintptr_t)host);
    }
}

GHashTable *image_inlined_functions(const Image *image)
{
    GHashTable *hosts = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < image->files->len; i++) {
        const LoadedFile *file = image->files->pdata[i];
        Unit *unit;
        for (size_t index = 0; (unit = debug_info_unit(file->debug, index)); index++)
            add_inlined_functions(image, unit_read(unit), hosts);
    }
    return hosts;
}

const char *image_producer_at(const Image *image, uint32_t address)
{
    const Unit *unit = unit_at(image, address);
    return unit ? unit->producer : NULL;
}
