#include "rtos/kernel.h"

#include "target/memory.h"

char *kernel_lacks_types(const char *kernel, const char *source)
{
    return g_strdup_printf("the firmware has %s, but no debug information describes its tasks, so "
                           "they are left out\nhint: compile %s with -g",
                           kernel, source);
}

Range kernel_variable(const Image *image, const char *name)
{
    const Symbol *symbol = image_find_symbol(image, name);
    return symbol && !symbol->is_function ? symbol->range : (Range){ 0 };
}

uint32_t kernel_word(const Image *image, const char *name)
{
    Range range = kernel_variable(image, name);
    return range.size >= 4 && range.address % 4 == 0 ? range.address : 0;
}

uint32_t kernel_function(const Image *image, const char *name)
{
    const Symbol *symbol = image_find_symbol(image, name);
    return symbol && symbol->is_function ? symbol->range.address : 0;
}

const Symbol *kernel_variable_at(const Image *image, uint32_t address)
{
    size_t count;
    const Symbol *symbols = image_symbols(image, &count);
    for (size_t i = 0; i < count; i++)
        if (!symbols[i].is_function && range_contains(symbols[i].range, address))
            return &symbols[i];
    return NULL;
}

bool is_valid_pointer(uint32_t address)
{
    return address != 0 && address % 4 == 0 && !is_device_address(address);
}

Field field_find(const Type *type, const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, ".", -1);
    uint64_t total = 0;
    for (char **name = names; *name; name++) {
        uint32_t offset = 0;
        type = type_member(type, *name, &offset);
        total += offset;
    }
    uint32_t size = type_size(type);
    return size && total + size <= MAX_STRUCTURE_BYTES ? (Field){ (uint32_t)total, size }
                                                       : (Field){ 0 };
}

Field field_find_either(const Type *type, const char *path, const char *other_path)
{
    Field field = field_find(type, path);
    return field.size ? field : field_find(type, other_path);
}

uint32_t fields_extent(const void *layout, size_t size)
{
    const Field *fields = layout;
    uint32_t extent = 0;
    for (size_t i = 0; i < size / sizeof *fields; i++)
        extent = MAX(extent, fields[i].offset + fields[i].size);
    return extent;
}

bool structure_read(Target *target, uint32_t address, uint32_t size, Structure *structure,
                    GError **error)
{
    size = (size + 3) & ~3u;
    *structure = (Structure){ address, .bytes = g_malloc0(size) };
    bool readable = false;
    if (size && is_valid_pointer(address) && is_valid_pointer(address + size - 4) &&
        !target_read_bytes(target, address, structure->bytes, size, &readable, error))
        return false;
    structure->size = readable ? size : 0;
    return true;
}

void structure_clear(Structure *structure)
{
    g_clear_pointer(&structure->bytes, g_free);
}

uint32_t structure_get(const Structure *structure, Field field)
{
    uint32_t value = 0, size = MIN(field.size, sizeof value);
    if (size && field.offset + size <= structure->size)
        memcpy(&value, structure->bytes + field.offset, size);
    return value;
}

void watch_add(Watch *watch, const Structure *structure, Field field)
{
    uint32_t end = field.size ? field.offset + field.size : 0;
    for (uint32_t at = field.offset & ~3u; at < end && watch->count < WATCH_MAX_WORDS; at += 4)
        watch->words[watch->count++] =
            (WordGuard){ structure->address + at, structure_get(structure, (Field){ at, 4 }) };
}

bool kernel_walk_tasks(Target *target, uint32_t first, Field link, Field id,
                       bool (*is_task)(uint32_t id), GArray *handles, GError **error)
{
    uint32_t size = MAX(FIELDS_EXTENT(link), FIELDS_EXTENT(id));
    g_autoptr(GArray) seen = g_array_new(false, false, sizeof(uint32_t));
    for (uint32_t handle = first; handles->len < RTOS_MAX_TASKS && handles_add(seen, handle);) {
        g_auto(Structure) block = { 0 };
        if (!structure_read(target, handle, size, &block, error))
            return false;
        if (!is_task(structure_get(&block, id)))
            break;
        handles_add(handles, handle);
        handle = structure_get(&block, link);
    }
    return true;
}

bool task_take_stack(Task *task, const Structure *block, Field start, Field size)
{
    uint32_t low = (structure_get(block, start) + 3) & ~3u;
    uint32_t high = (structure_get(block, start) + structure_get(block, size)) & ~3u;
    if (high <= low || high - low > MAX_STACK_BYTES || !is_valid_pointer(low) ||
        !is_valid_pointer(high - 4))
        return false;
    watch_add(&task->identity, block, start);
    watch_add(&task->identity, block, size);
    task->stack_low = low;
    task->stack_high = high;
    task->has_stack_size = true;
    return true;
}
