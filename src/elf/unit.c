#include "elf/unit.h"

#include "elf/demangle.h"
#include "elf/rom.h"

Node unit_node(Unit *unit, size_t index)
{
    return (Node){ unit, &g_array_index(unit->tables.entries, DwarfEntry, index) };
}

const char *unit_text(const Unit *unit, TextOffset offset)
{
    const char *text = dwarf_tables_text(&unit->tables, offset);
    return text ? image_printable(unit->image, text) : NULL;
}

/* A dropped function may be just as long as the one that is at 0, but has another name. */
static bool is_at_zero(Node function)
{
    const char *name = node_function_name(function);
    if (!name)
        return false;
    g_autoptr(GPtrArray) symbols = image_find_symbols(function.unit->image, name);
    for (size_t i = 0; i < symbols->len; i++)
        if (((const Symbol *)symbols->pdata[i])->range.address == 0)
            return true;
    return false;
}

static void index_function(Unit *unit, size_t index)
{
    Node function = unit_node(unit, index);
    for (size_t i = 0; i < function.entry->extent_count; i++) {
        Range range = g_array_index(unit->tables.extents, Range, function.entry->first_extent + i);
        Extent extent = { range, index };
        if (could_be_function_of(unit->image, unit->file, range) &&
            (range.address || is_at_zero(function)))
            g_array_append_val(unit->functions, extent);
    }
}

/* Of the sequences that claim address 0, the one that starts soonest after the definition of the
 * function that is there. */
static const DwarfSequence *sequence_from_zero(Unit *unit)
{
    const Extent *function = ranges_find(unit->functions, offsetof(Extent, range), 0);
    if (!function)
        return NULL;
    Node definition = NODE_PROVIDING(unit_node(unit, function->index), line);
    const DwarfSequence *best = NULL;
    uint32_t best_distance = UINT32_MAX;
    for (size_t i = 0; i < unit->tables.sequences->len; i++) {
        const DwarfSequence *sequence = &g_array_index(unit->tables.sequences, DwarfSequence, i);
        uint32_t distance =
            sequence->first_row_line - (definition.entry ? definition.entry->line : 0);
        if (sequence->range.address == 0 && sequence->range.size >= function->range.size &&
            distance <= best_distance) {
            best = sequence;
            best_distance = distance;
        }
    }
    return best;
}

static void index_sequences(Unit *unit)
{
    const DwarfSequence *from_zero = sequence_from_zero(unit);
    GArray *live = ARRAY_OF(DwarfSequence);
    for (size_t i = 0; i < unit->tables.sequences->len; i++) {
        const DwarfSequence *sequence = &g_array_index(unit->tables.sequences, DwarfSequence, i);
        if (sequence->range.address || sequence == from_zero)
            g_array_append_val(live, *sequence);
    }
    g_array_sort(live, range_compare);
    ranges_drop_overlaps(live, offsetof(DwarfSequence, range));
    g_array_unref(unit->tables.sequences);
    unit->tables.sequences = live;
}

Unit *unit_read(Unit *unit)
{
    if (unit->is_indexed)
        return unit;
    unit->is_indexed = true;
    debug_info_read_unit(unit);
    for (size_t i = 0; i < unit->tables.entries->len; i++)
        if (unit_node(unit, i).entry->kind == ENTRY_FUNCTION)
            index_function(unit, i);
    g_array_sort(unit->functions, range_compare);
    ranges_drop_overlaps(unit->functions, offsetof(Extent, range));
    index_sequences(unit);
    return unit;
}

Node unit_function_at(Unit *unit, uint32_t address)
{
    const Extent *function = ranges_find(unit->functions, offsetof(Extent, range), address);
    return function ? unit_node(unit, function->index) : (Node){ 0 };
}

/* Only a unit's functions tell whether its claim to address 0 is true. */
static Unit *unit_from_zero(DebugInfo *debug, uint32_t address)
{
    const GArray *at_zero = debug_info_extents_at_zero(debug);
    for (size_t i = 0; i < at_zero->len; i++) {
        const Extent *extent = &g_array_index(at_zero, Extent, i);
        Unit *unit = debug_info_unit(debug, extent->index);
        if (range_contains(extent->range, address) &&
            unit_function_at(unit_read(unit), address).entry)
            return unit;
    }
    return NULL;
}

Unit *unit_at(const Image *image, uint32_t address)
{
    const Segment *segment = image_segment_at(image, address);
    if (!segment || !segment->executable || segment->file == ROM_FILE)
        return NULL;
    const LoadedFile *file = image->files->pdata[segment->file];
    Unit *unit = debug_info_unit_at(file->debug, address);
    return unit || !image_function_at(image, 0) ? unit : unit_from_zero(file->debug, address);
}

const DwarfLine *unit_line_at(const Unit *unit, uint32_t address)
{
    const DwarfSequence *sequence =
        ranges_find(unit->tables.sequences, offsetof(DwarfSequence, range), address);
    if (!sequence)
        return NULL;
    return ranges_find_among(unit->tables.lines, offsetof(DwarfLine, range), sequence->first_line,
                             sequence->line_count, address);
}

Node node_first_child(Node parent)
{
    size_t index = parent.entry - unit_node(parent.unit, 0).entry + 1;
    return index < parent.entry->end ? unit_node(parent.unit, index) : (Node){ 0 };
}

Node node_next_sibling(Node node)
{
    uint32_t parent_end = unit_node(node.unit, node.entry->parent).entry->end;
    return node.entry->end < parent_end ? unit_node(node.unit, node.entry->end) : (Node){ 0 };
}

static int compare_offset(const void *offset, const void *entry)
{
    return COMPARE(*(const uint32_t *)offset, ((const DwarfEntry *)entry)->offset);
}

Node node_follow(Node from, uint32_t offset)
{
    Unit *unit = debug_info_unit_holding(from.unit->file->debug, offset);
    if (!unit)
        return (Node){ 0 };
    /* Indexing follows references, so this cannot wait for the other unit's index. */
    debug_info_read_unit(unit);
    const GArray *entries = unit->tables.entries;
    DwarfEntry *entry = NULL;
    if (entries->len)
        entry = bsearch(&offset, entries->data, entries->len, sizeof *entry, compare_offset);
    return (Node){ entry ? unit : NULL, entry };
}

Node node_providing(Node node, size_t offset)
{
    for (int hops = 0; node.entry && hops < MAX_CHAIN; hops++) {
        if (G_STRUCT_MEMBER(uint32_t, node.entry, offset))
            return node;
        node = node_follow(node, node.entry->origin);
    }
    return (Node){ 0 };
}

const char *node_name(Node node)
{
    Node named = NODE_PROVIDING(node, name);
    return named.entry ? unit_text(named.unit, named.entry->name) : NULL;
}

static const char *unnamed_scope(EntryKind kind, const char *member)
{
    if (kind == ENTRY_NAMESPACE)
        return "(anonymous namespace)";
    return g_str_has_prefix(member, "operator()") ? "{lambda}" : "{unnamed type}";
}

/* Compilers omit the linkage name where it is the plain one, and GCC also for whatever is private
 * to a file. The latter is named by its scopes, as the demangler would. */
static char *spell_name(Node node, int depth)
{
    Node linked = NODE_PROVIDING(node, linkage_name);
    const char *raw = linked.entry ? unit_text(linked.unit, linked.entry->linkage_name) : NULL;
    if (raw)
        return demangle(raw);
    Node named = NODE_PROVIDING(node, name);
    const char *name = node_name(named);
    if (!name)
        return NULL;
    char *spelled = g_strndup(name, strnlen(name, DEMANGLE_MAX_BYTES));
    Node scope = unit_node(named.unit, named.entry->parent);
    if (named.entry->is_external && scope.entry->kind != ENTRY_RECORD)
        return spelled;
    for (; scope.entry->kind != ENTRY_UNIT && depth < MAX_CHAIN; depth++) {
        bool is_function = scope.entry->kind == ENTRY_FUNCTION;
        g_autofree char *outer =
            is_function ? spell_name(scope, depth + 1) : g_strdup(node_name(scope));
        g_autofree char *inner = spelled;
        spelled =
            g_strconcat(outer ? outer : unnamed_scope(scope.entry->kind, inner), "::", inner, NULL);
        if (is_function)
            break;
        scope = unit_node(scope.unit, scope.entry->parent);
    }
    return spelled;
}

const char *node_function_name(Node node)
{
    const Image *image = node.unit->image;
    char *name = g_hash_table_lookup(node.unit->names, node.entry);
    g_autofree char *spelled = name ? NULL : spell_name(node, 0);
    if (spelled) {
        name = g_string_chunk_insert_const(image->text, spelled);
        g_hash_table_insert(node.unit->names, node.entry, name);
    }
    return name ? image_printable(image, name) : NULL;
}
