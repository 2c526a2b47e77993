#include "cli/object_names.h"

#include "elf/types.h"
#include "target/cache.h"
#include "target/memory.h"

/* A larger variable is taken for a heap, a pool or a stack, and not for an object or handles. */
enum { MAX_OBJECT_BYTES = 128 };

enum { MAX_DEPTH = 16 };

struct ObjectNames {
    const Image *image;
    const TaskList *tasks;
    MemoryCache *cache;
    bool has_read;
};

ObjectNames *object_names_new(const Image *image, const TaskList *tasks, Target *target)
{
    ObjectNames *names = g_new(ObjectNames, 1);
    *names = (ObjectNames){ image, tasks, memory_cache_new(target), false };
    return names;
}

void object_names_free(ObjectNames *names)
{
    memory_cache_free(names->cache);
    g_free(names);
}

/* Not the kernel's own variables, nor a control block, which points to what its task waits for. */
static bool may_hold_handles(const ObjectNames *names, const Symbol *symbol)
{
    const Image *image = names->image;
    Range range = symbol->range;
    return !symbol->is_function && range.size >= 4 && range.size <= MAX_OBJECT_BYTES &&
           range.address % 4 == 0 && image_ram_at(image, range.address) &&
           !is_device_address(range.address) && *symbol_name(image, symbol) != '_' &&
           !task_list_find(names->tasks, range.address);
}

/* In one batch, since there may be thousands. */
static bool read_variables(ObjectNames *names, GError **error)
{
    static const uint32_t unread[MAX_OBJECT_BYTES / 4];
    size_t count;
    const Symbol *symbols = image_symbols(names->image, &count);
    for (const Symbol *symbol = symbols; symbol < symbols + count; symbol++)
        if (may_hold_handles(names, symbol))
            memory_cache_put(names->cache, &(Span){ symbol->range.address, symbol->range.size / 4 },
                             1, unread);
    names->has_read = true;
    return memory_cache_refresh(names->cache, error);
}

/* The smallest variable that holds the object's address; `place` is where. */
static bool find_handle(ObjectNames *names, uint32_t object, const Symbol **best, uint32_t *place,
                        GError **error)
{
    Target *target = memory_cache_target(names->cache);
    size_t count;
    const Symbol *symbols = image_symbols(names->image, &count);
    if (!names->has_read && !read_variables(names, error))
        return false;
    for (const Symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        Span span = { symbol->range.address, symbol->range.size / 4 };
        uint32_t words[MAX_OBJECT_BYTES / 4];
        bool readable = false;
        if (may_hold_handles(names, symbol) && !range_contains(symbol->range, object) &&
            !target->ops->read(target, span, words, &readable, error))
            return false;
        for (uint32_t i = 0; readable && i < span.count; i++)
            if (words[i] == object && (!*best || symbol->range.size < (*best)->range.size)) {
                *best = symbol;
                *place = span.address + 4 * i;
            }
    }
    return true;
}

/* The smallest, since LLVM gathers several under one more symbol. */
static const Symbol *variable_at(const Image *image, uint32_t address)
{
    const Symbol *best = NULL;
    size_t count;
    const Symbol *symbols = image_symbols(image, &count);
    for (const Symbol *symbol = symbols; symbol < symbols + count; symbol++)
        if (!symbol->is_function && range_contains(symbol->range, address) &&
            (!best || symbol->range.size < best->range.size))
            best = symbol;
    return best;
}

/* Appends the element or member of `*type` that holds `*offset`, and moves both into it. */
static bool descend(const Type **type, uint32_t *offset, GString *path)
{
    uint32_t element = type_length(*type) ? type_size(type_element(*type)) : 0;
    if (element >= 4) {
        g_string_append_printf(path, "[%u]", *offset / element);
        *offset %= element;
        *type = type_element(*type);
        return true;
    }
    TypeMember member;
    for (size_t i = 0; type_member_at(*type, i, &member); i++) {
        if (*offset - member.offset >= type_size(member.type))
            continue;
        if (member.name)
            g_string_append_printf(path, ".%s", member.name);
        *offset -= member.offset;
        *type = member.type;
        return true;
    }
    return false;
}

/* As C would spell it, such as `radio.locks[2]`. */
static char *name_place(const Image *image, const Symbol *variable, uint32_t address,
                        bool is_handle)
{
    GString *path = g_string_new(symbol_name(image, variable));
    uint32_t offset = address - variable->range.address;
    const Type *type = variable->range.size > 4 ? image_variable_type(image, path->str) : NULL;
    for (int depth = 0; depth < MAX_DEPTH && (offset || is_handle || type_length(type)); depth++)
        if (!descend(&type, &offset, path))
            break;
    if (offset)
        g_string_append_printf(path, "+0x%x", offset);
    return g_string_free(path, FALSE);
}

char *object_names_find(ObjectNames *names, uint32_t object, const char *kernel_name,
                        GError **error)
{
    const Image *image = names->image;
    const Symbol *own = variable_at(image, object);
    if (own && own->range.address == object && own->range.size <= MAX_OBJECT_BYTES)
        return name_place(image, own, object, false);
    const Symbol *handle = NULL;
    uint32_t place = 0;
    if (!find_handle(names, object, &handle, &place, error))
        return NULL;
    g_autofree char *by_handle = handle ? name_place(image, handle, place, true) : NULL;
    g_autofree char *by_place = own ? name_place(image, own, object, false) : NULL;
    /* A member that points to it may be only a link in one of the kernel's lists. */
    bool is_plain_handle = handle && handle->range.size == 4;
    const Type *type = handle ? image_variable_type(image, symbol_name(image, handle)) : NULL;
    if (is_plain_handle || (type_length(type) && type_is_pointer(type_element(type))))
        return g_steal_pointer(&by_handle);
    if (*kernel_name)
        return g_strdup(kernel_name);
    if (by_handle && (!own || own->range.size > MAX_OBJECT_BYTES))
        return g_steal_pointer(&by_handle);
    return by_place ? g_steal_pointer(&by_place) : g_strdup_printf("0x%08x", object);
}
