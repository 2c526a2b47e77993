#include "unwind/bound/objects.h"

struct Objects {
    const Image *image;
    GPtrArray *sized;   /* of Symbol, by address */
    GHashTable *starts; /* the start of a linker's array to its end */
    GHashTable *ends;   /* the reverse */
};

static int by_address(const void *first, const void *second)
{
    const Symbol *a = *(const Symbol *const *)first, *b = *(const Symbol *const *)second;
    if (a->range.address != b->range.address)
        return a->range.address < b->range.address ? -1 : 1;
    return (a->range.size > b->range.size) - (a->range.size < b->range.size);
}

static const Symbol *find_end_marker(const Image *image, const Symbol *start)
{
    static const char *const PAIRS[][2] = {
        { "start", "end" }, { "start", "stop" }, { "begin", "end" }, { "$$Base", "$$Limit" }
    };
    const Symbol *end = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(PAIRS) && !end; i++) {
        g_autoptr(GString) name = g_string_new(start->raw_name);
        if (g_string_replace(name, PAIRS[i][0], PAIRS[i][1], 1))
            end = image_find_symbol(image, name->str);
    }
    return end && end->range.address >= start->range.address ? end : NULL;
}

/* Only start-up code goes through these from end to end. */
static bool marks_whole_section(const Symbol *marker)
{
    const char *name = marker->raw_name + strspn(marker->raw_name, "_");
    return strstr(name, "bss") || g_str_has_prefix(name, "data_") ||
           g_str_has_prefix(name, "rodata_");
}

static uint32_t look_up(GHashTable *table, uint32_t key, uint32_t otherwise)
{
    void *value = g_hash_table_lookup(table, GUINT_TO_POINTER(key));
    return value ? GPOINTER_TO_UINT(value) : otherwise;
}

static void add_array(Objects *objects, uint32_t start, uint32_t end)
{
    g_hash_table_insert(objects->starts, GUINT_TO_POINTER(start),
                        GUINT_TO_POINTER(MAX(end, look_up(objects->starts, start, end))));
    g_hash_table_insert(objects->ends, GUINT_TO_POINTER(end),
                        GUINT_TO_POINTER(MIN(start, look_up(objects->ends, end, start))));
}

static void add_markers(Objects *objects, const GPtrArray *markers)
{
    for (guint i = 0; i < markers->len; i++) {
        const Symbol *marker = markers->pdata[i];
        const Symbol *end = find_end_marker(objects->image, marker);
        if (end)
            add_array(objects, marker->range.address, end->range.address);
    }
    /* With no end that is known by its name, an array may fill the rest of its section. */
    for (guint i = 0; i < markers->len; i++) {
        uint32_t address = ((const Symbol *)markers->pdata[i])->range.address;
        const Segment *segment = image_segment_at(objects->image, address);
        if (segment && !segment->writable && !look_up(objects->starts, address, 0))
            add_array(objects, address, range_end(segment->range));
    }
}

Objects *objects_new(const Image *image)
{
    Objects *objects = g_new(Objects, 1);
    *objects = (Objects){ image, g_ptr_array_new(), g_hash_table_new(NULL, NULL),
                          g_hash_table_new(NULL, NULL) };
    g_autoptr(GPtrArray) markers = g_ptr_array_new();
    size_t count;
    const Symbol *symbols = image_symbols(image, &count);
    for (const Symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        if (symbol->is_function)
            continue;
        if (symbol->range.size)
            g_ptr_array_add(objects->sized, (void *)(uintptr_t)symbol);
        else if (!marks_whole_section(symbol))
            g_ptr_array_add(markers, (void *)(uintptr_t)symbol);
    }
    g_ptr_array_sort(objects->sized, by_address);
    const VectorTable *vectors = image_file(image, 0)->vectors;
    if (vectors && !objects_at(objects, vectors->address))
        add_array(objects, vectors->address, vectors->address + 4 * vectors->count);
    add_markers(objects, markers);
    return objects;
}

void objects_free(Objects *objects)
{
    g_ptr_array_unref(objects->sized);
    g_hash_table_unref(objects->starts);
    g_hash_table_unref(objects->ends);
    g_free(objects);
}

/* How many objects start at or below `address`. */
static guint count_up_to(const Objects *objects, uint32_t address)
{
    guint low = 0, high = objects->sized->len;
    while (low < high) {
        guint middle = (low + high) / 2;
        if (((const Symbol *)objects->sized->pdata[middle])->range.address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const Symbol *objects_at(const Objects *objects, uint32_t address)
{
    guint count = count_up_to(objects, address);
    const Symbol *object = count ? objects->sized->pdata[count - 1] : NULL;
    return object && range_contains(object->range, address) ? object : NULL;
}

bool objects_start_linker_array(const Objects *objects, uint32_t address)
{
    return look_up(objects->starts, address, 0);
}

/* What has no symbol is taken as one object, from `address` up to the next that has. */
static Range object_from(const Objects *objects, uint32_t address)
{
    const Symbol *object = objects_at(objects, address);
    if (object)
        return object->range;
    const Symbol *function = image_function_at(objects->image, address);
    const Segment *segment = image_segment_at(objects->image, address);
    const Range *ram = image_ram_at(objects->image, address);
    uint64_t end = function && function->is_sized ? range_end(function->range)
                   : segment                      ? range_end(segment->range)
                   : ram                          ? range_end(*ram)
                                                  : address + 1ull;
    guint next = count_up_to(objects, address);
    if (next < objects->sized->len)
        end = MIN(end, ((const Symbol *)objects->sized->pdata[next])->range.address);
    return (Range){ address, end - address };
}

static Range linker_array_at(const Objects *objects, uint32_t start)
{
    return (Range){ start, look_up(objects->starts, start, start) - start };
}

Range objects_extent(const Objects *objects, uint32_t origin, Range seen)
{
    const Symbol *object = objects_at(objects, origin);
    bool starts_object = object && object->range.address == origin;
    if (!starts_object && seen.address >= origin && objects_start_linker_array(objects, origin))
        return linker_array_at(objects, origin);

    Range extent = range_hull(seen, (Range){ origin, 1 });
    extent = range_hull(object_from(objects, extent.address),
                        object_from(objects, range_end(extent) - 1));
    extent = range_hull(extent, linker_array_at(objects, origin));
    if (objects_start_linker_array(objects, origin + 4) && !starts_object)
        extent = range_hull(extent, linker_array_at(objects, origin + 4));
    if (seen.address < origin)
        extent = range_hull(extent, (Range){ look_up(objects->ends, origin, origin), 1 });
    if (!starts_object && object) /* it may be meant as a little short of the next */
        extent = range_hull(extent, object_from(objects, range_end(object->range)));
    return extent;
}
