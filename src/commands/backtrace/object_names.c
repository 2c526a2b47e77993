#include "commands/backtrace/object_names.h"

#include "elf/types.h"
#include "target/cache.h"
#include "target/memory.h"

/* A larger variable is taken for a heap, a pool or a stack, and not for an object or handles. */
enum { MAX_OBJECT_BYTES = 128 };

struct ObjectNames {
    const Image *image;
    MemoryCache *cache;
    bool has_read;
};

ObjectNames *object_names_new(const Image *image, Target *target)
{
    ObjectNames *names = g_new(ObjectNames, 1);
    *names = (ObjectNames){ image, memory_cache_new(target), false };
    return names;
}

void object_names_free(ObjectNames *names)
{
    memory_cache_free(names->cache);
    g_free(names);
}

static bool may_hold_handles(const Image *image, const Symbol *symbol)
{
    Range range = symbol->range;
    return !symbol->is_function && range.size >= 4 && range.size <= MAX_OBJECT_BYTES &&
           range.address % 4 == 0 && image_ram_at(image, range.address) &&
           !is_device_address(range.address);
}

/* In one batch, since there may be thousands. */
static bool read_variables(ObjectNames *names, GError **error)
{
    static const uint32_t unread[MAX_OBJECT_BYTES / 4];
    size_t count;
    const Symbol *symbols = image_symbols(names->image, &count);
    for (const Symbol *symbol = symbols; symbol < symbols + count; symbol++)
        if (may_hold_handles(names->image, symbol))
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
        if (may_hold_handles(names->image, symbol) && !range_contains(symbol->range, object) &&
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

static char *name_place(const Image *image, const Symbol *variable, uint32_t address)
{
    const char *name = symbol_name(image, variable);
    uint32_t offset = address - variable->range.address;
    const Type *type = variable->range.size > 4 ? image_variable_type(image, name) : NULL;
    uint32_t element = type_length(type) ? type_size(type_element(type)) : 0;
    if (element >= 4 && offset % element == 0)
        return g_strdup_printf("%s[%u]", name, offset / element);
    return offset ? g_strdup_printf("%s+0x%x", name, offset) : g_strdup(name);
}

char *object_names_find(ObjectNames *names, uint32_t object, const char *kernel_name,
                        GError **error)
{
    const Symbol *own = variable_at(names->image, object);
    if (own && own->range.address == object && own->range.size <= MAX_OBJECT_BYTES)
        return name_place(names->image, own, object);
    const Symbol *handle = NULL;
    uint32_t place = 0;
    if (!find_handle(names, object, &handle, &place, error))
        return NULL;
    /* A task's control block points to what it waits for, and is no name for that. */
    bool is_plain = handle && handle->range.size == 4;
    if (handle && !is_plain) {
        const Type *type = image_variable_type(names->image, symbol_name(names->image, handle));
        is_plain = type_length(type) && type_size(type_element(type)) == 4;
    }
    if (is_plain)
        return name_place(names->image, handle, place);
    if (*kernel_name)
        return g_strdup(kernel_name);
    return own ? name_place(names->image, own, object) : g_strdup_printf("0x%08x", object);
}
