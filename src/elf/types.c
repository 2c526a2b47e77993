#include "elf/types.h"

#include "elf/unit.h"

enum { POINTER_BYTES = 4, MAX_ANONYMOUS_NESTING = 4 };

struct Type {
    Node node;
};

static bool has_name(Node node, const char *name)
{
    return g_strcmp0(node_name(node), name) == 0;
}

/* The first definition of this name whose kind is in the bit mask `kinds`. */
static Node find_in_file(const LoadedFile *file, unsigned kinds, const char *name)
{
    Unit *unit;
    for (size_t index = 0; (unit = debug_info_unit(file->debug, index)); index++) {
        for (size_t i = 0; i < unit_read(unit)->tables.entries->len; i++) {
            Node node = unit_node(unit, i);
            if (node.entry->kind <= ENTRY_SCALAR && kinds >> node.entry->kind & 1 &&
                !node.entry->is_declaration && has_name(node, name))
                return node;
        }
    }
    return (Node){ 0 };
}

static Node find(const Image *image, unsigned kinds, const char *name)
{
    Node node = { 0 };
    for (size_t i = 0; i < image->files->len && !node.entry; i++)
        node = find_in_file(image->files->pdata[i], kinds, name);
    return node;
}

static Node complete(Node node)
{
    const char *name = node.entry->is_declaration ? node_name(node) : NULL;
    Node definition = name ? find_in_file(node.unit->file, 1 << ENTRY_RECORD, name) : node;
    return definition.entry ? definition : node;
}

static const Type *type_of_node(Node node)
{
    for (int hops = 0; node.entry && node.entry->kind == ENTRY_ALIAS && hops < MAX_CHAIN; hops++)
        node = node_follow(node, node.entry->type);
    if (!node.entry)
        return NULL;
    Type *type = g_hash_table_lookup(node.unit->types, node.entry);
    if (!type) {
        type = g_new(Type, 1);
        type->node = complete(node);
        g_hash_table_insert(node.unit->types, node.entry, type);
    }
    return type;
}

/* The type that a variable, member, array or pointer refers to. */
static const Type *referred_type(Node node)
{
    Node typed = NODE_PROVIDING(node, type);
    return typed.entry ? type_of_node(node_follow(typed, typed.entry->type)) : NULL;
}

static bool is_kind(const Type *type, EntryKind kind)
{
    return type && type->node.entry->kind == kind;
}

const Type *image_find_type(const Image *image, const char *name)
{
    return type_of_node(
        find(image, 1 << ENTRY_ALIAS | 1 << ENTRY_RECORD | 1 << ENTRY_SCALAR, name));
}

const Type *image_variable_type(const Image *image, const char *name)
{
    return referred_type(find(image, 1 << ENTRY_VARIABLE, name));
}

uint32_t type_size(const Type *type)
{
    uint32_t count = 1, size;
    for (int hops = 0; is_kind(type, ENTRY_ARRAY); hops++, type = type_element(type))
        if (hops == MAX_CHAIN || __builtin_mul_overflow(count, type_length(type), &count))
            return 0;
    if (!type)
        return 0;
    size = is_kind(type, ENTRY_POINTER) ? POINTER_BYTES : type->node.entry->number;
    return __builtin_mul_overflow(count, size, &size) ? 0 : size;
}

static const Type *find_member(const Type *type, const char *name, uint32_t *offset, int depth)
{
    if (!is_kind(type, ENTRY_RECORD) || depth > MAX_ANONYMOUS_NESTING)
        return NULL;
    for (Node member = node_first_child(type->node); member.entry;
         member = node_next_sibling(member)) {
        if (member.entry->kind != ENTRY_MEMBER || member.entry->is_declaration)
            continue;
        uint32_t inner = 0;
        const Type *found = NULL;
        if (!member.entry->name)
            found = find_member(referred_type(member), name, &inner, depth + 1);
        else if (has_name(member, name))
            found = referred_type(member);
        if (found) {
            *offset = member.entry->number + inner;
            return found;
        }
    }
    return NULL;
}

const Type *type_member(const Type *type, const char *name, uint32_t *offset)
{
    return find_member(type, name, offset, 0);
}

uint32_t type_length(const Type *type)
{
    if (!is_kind(type, ENTRY_ARRAY))
        return 0;
    Node dimension = node_first_child(type->node);
    uint32_t length = dimension.entry ? 1 : 0;
    for (; dimension.entry; dimension = node_next_sibling(dimension))
        if (__builtin_mul_overflow(length, dimension.entry->number, &length))
            return 0;
    return length;
}

const Type *type_element(const Type *type)
{
    bool has_element = is_kind(type, ENTRY_ARRAY) || is_kind(type, ENTRY_POINTER);
    return has_element ? referred_type(type->node) : NULL;
}

const char *type_name(const Type *type)
{
    return type ? node_name(type->node) : NULL;
}

char *type_namespace(const Type *type)
{
    GString *path = g_string_new(NULL);
    Node scope = type ? type->node : (Node){ 0 };
    for (int hops = 0; scope.entry && hops < MAX_CHAIN; hops++) {
        scope = unit_node(scope.unit, scope.entry->parent);
        const char *name = node_name(scope);
        if (scope.entry->kind != ENTRY_NAMESPACE || !name)
            break;
        g_string_prepend(g_string_prepend(path, path->len ? "::" : ""), name);
    }
    return g_string_free(path, FALSE);
}

bool type_is_pointer(const Type *type)
{
    return is_kind(type, ENTRY_POINTER);
}

static Node child_of_kind(Node parent, EntryKind kind, size_t index)
{
    Node child = parent.entry ? node_first_child(parent) : parent;
    while (child.entry && (child.entry->kind != kind || index-- > 0))
        child = node_next_sibling(child);
    return child;
}

static bool describe_member(Node node, TypeMember *member)
{
    if (node.entry)
        *member = (TypeMember){ node_name(node), referred_type(node), node.entry->number,
                                unit_text(node.unit, node.entry->file), node.entry->line };
    return node.entry;
}

bool type_member_at(const Type *type, size_t index, TypeMember *member)
{
    return type && describe_member(child_of_kind(type->node, ENTRY_MEMBER, index), member);
}

static Node variants_of(const Type *type)
{
    return type ? child_of_kind(type->node, ENTRY_VARIANTS, 0) : (Node){ 0 };
}

bool type_tag(const Type *type, TypeMember *tag)
{
    return describe_member(child_of_kind(variants_of(type), ENTRY_MEMBER, 0), tag);
}

bool type_variant_at(const Type *type, size_t index, TypeMember *variant)
{
    Node node = child_of_kind(variants_of(type), ENTRY_VARIANT, index);
    return describe_member(child_of_kind(node, ENTRY_MEMBER, 0), variant);
}

bool type_variant(const Type *type, uint32_t tag, TypeMember *variant)
{
    Node found = { 0 };
    for (Node node = child_of_kind(variants_of(type), ENTRY_VARIANT, 0); node.entry;
         node = node_next_sibling(node))
        if (node.entry->has_tag ? node.entry->number == tag : !found.entry)
            found = node;
    return describe_member(child_of_kind(found, ENTRY_MEMBER, 0), variant);
}
