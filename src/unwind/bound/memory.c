#include "unwind/bound/memory.h"

#include "elf/rom.h"

typedef struct {
    Range range;
    CellId cell;
    bool is_loaded;
} Store;

bool points_to_function(const Image *image, uint32_t value)
{
    const Symbol *function = value % 2 ? image_function_at(image, value) : NULL;
    return function && function->range.address == value - 1;
}

uint32_t initial_word(const Image *image, uint32_t address)
{
    const Segment *segment = image_segment_at(image, address);
    uint32_t word = 0;
    if (segment && address + 4ull <= range_end(segment->range))
        memcpy(&word, segment->bytes + (address - segment->range.address), sizeof word);
    return GUINT32_FROM_LE(word);
}

Range vector_table_range(const Image *image, unsigned file)
{
    const VectorTable *vectors = file == ROM_FILE ? NULL : image_file(image, file)->vectors;
    return vectors ? (Range){ vectors->address, 4 * vectors->count } : (Range){ 0 };
}

bool memory_is_known(const Memory *memory, uint32_t address)
{
    const Image *image = memory->binary->image;
    return image_segment_at(image, address) || image_ram_at(image, address);
}

static bool is_vtable(const Memory *memory, uint32_t address)
{
    const Symbol *object = objects_at(memory->binary->objects, address);
    return object && (g_str_has_prefix(object->raw_name, "_ZTV") ||
                      g_str_has_prefix(object->raw_name, "_ZTC"));
}

static CellId constant_cell(Memory *memory, uint32_t value)
{
    return cells_intern(memory->binary->cells,
                        (Cell){ .kind = CELL_CONSTANT, .value = value, .origin = value });
}

static bool is_data(const Memory *memory, uint32_t address)
{
    const Binary *binary = memory->binary;
    return !g_hash_table_contains(binary->literals, GUINT_TO_POINTER(address)) &&
           (!image_function_at(binary->image, address) || image_is_literal(binary->image, address));
}

/* A packed structure may hold a function's address at any offset. */
static void scan_segment(Memory *memory, const Segment *segment)
{
    const Image *image = memory->binary->image;
    Cells *cells = memory->binary->cells;
    Range vectors = vector_table_range(image, segment->file);
    for (uint64_t at = segment->range.address; at + 4 <= range_end(segment->range); at++) {
        uint32_t word = initial_word(image, at);
        bool is_function = points_to_function(image, word);
        if (at % 4 ? !is_function || !objects_at(memory->binary->objects, at)
                   : !word || !memory_is_known(memory, word))
            continue;
        if (range_contains(vectors, at) || !is_data(memory, at))
            continue;
        Cell store = { .kind = CELL_STORE, .range = { at, 4 } };
        cells_flow(cells, constant_cell(memory, word),
                   is_function ? cells_intern(cells, store) : ANY_POINTER);
        if (is_function && is_vtable(memory, at))
            g_hash_table_add(memory->virtuals, GUINT_TO_POINTER(word - 1));
    }
}

/* The unwinder finds these by offsets, which are not addresses. */
static void leak_personalities(Memory *memory)
{
    static const char *const NAMES[] = { "__gxx_personality_v0", "__gcc_personality_v0",
                                         "rust_eh_personality" };
    for (size_t i = 0; i < G_N_ELEMENTS(NAMES); i++) {
        const Symbol *function = image_find_symbol(memory->binary->image, NAMES[i]);
        if (function)
            cells_flow(memory->binary->cells, constant_cell(memory, function->range.address | 1),
                       ANY_POINTER);
    }
}

static int by_address(const void *first, const void *second)
{
    const Range *a = first, *b = second;
    return (a->address > b->address) - (a->address < b->address);
}

/* The index of the first of the sorted elements that starts at or above `address`. */
static guint first_from(GArray *array, uint64_t address)
{
    guint low = 0, high = array->len, size = g_array_get_element_size(array);
    while (low < high) {
        guint middle = (low + high) / 2;
        if (((const Range *)(void *)(array->data + (size_t)middle * size))->address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void connect(Memory *memory, Store *store, Range range, CellId load)
{
    if (!ranges_overlap(store->range, range))
        return;
    store->is_loaded = true;
    cells_flow(memory->binary->cells, store->cell, load);
}

CellId memory_load(Memory *memory, uint32_t origin, Range range)
{
    CellId load = cells_intern(memory->binary->cells,
                               (Cell){ .kind = CELL_LOAD, .origin = origin, .range = range });
    guint end = first_from(memory->words, range_end(range));
    for (guint i = first_from(memory->words, MAX(range.address, 3) - 3); i < end; i++)
        connect(memory, &g_array_index(memory->words, Store, i), range, load);
    for (guint i = 0; i < memory->spans->len; i++)
        connect(memory, &g_array_index(memory->spans, Store, i), range, load);
    return load;
}

static void connect_all(Memory *memory)
{
    Cells *cells = memory->binary->cells;
    for (CellId id = 0; id < cells_count(cells); id++) {
        Store store = { cells_get(cells, id)->range, id, false };
        if (cells_get(cells, id)->kind == CELL_STORE && cells_sources(cells, id))
            g_array_append_val(store.range.size <= 4 ? memory->words : memory->spans, store);
    }
    g_array_sort(memory->words, by_address);
    for (CellId id = 0; id < cells_count(cells); id++) {
        const Cell *cell = cells_get(cells, id);
        if (cell->kind == CELL_LOAD)
            memory_load(memory, cell->origin, cell->range);
    }
}

static void note_leaked_constant(Memory *memory, const Cell *constant)
{
    const Binary *binary = memory->binary;
    if (!constant->origin)
        return;
    /* Code may set the Thumb bit only when it calls. */
    if (points_to_function(binary->image, constant->value | 1))
        g_hash_table_add(memory->leaked, GUINT_TO_POINTER(constant->value & ~1u));
    if (points_to_function(binary->image, constant->value))
        return;
    if (!memory_is_known(memory, constant->value) && !memory_is_known(memory, constant->origin))
        return;
    if (is_vtable(memory, constant->value))
        g_array_append_val(memory->address_points, constant->value);
    Range extent = objects_extent(binary->objects, constant->origin, (Range){ constant->value, 1 });
    const Range *reach = g_hash_table_lookup(binary->anchors, GUINT_TO_POINTER(constant->value));
    if (reach)
        extent = range_hull(extent, *reach);
    g_array_append_val(memory->escaped, extent);
}

static void merge_escaped(GArray *escaped)
{
    g_array_sort(escaped, by_address);
    guint count = 0;
    for (guint i = 0; i < escaped->len; i++) {
        Range range = g_array_index(escaped, Range, i);
        if (count && range.address <= range_end(g_array_index(escaped, Range, count - 1)))
            range = range_hull(range, g_array_index(escaped, Range, --count));
        g_array_index(escaped, Range, count++) = range;
    }
    g_array_set_size(escaped, count);
}

static void collect_leaks(Memory *memory)
{
    const Cells *cells = memory->binary->cells;
    g_autofree bool *is_seen = g_new0(bool, cells_count(cells));
    g_array_set_size(memory->address_points, 0);
    GQueue queue = G_QUEUE_INIT;
    g_queue_push_tail(&queue, GUINT_TO_POINTER(ANY_POINTER));
    while (queue.length) {
        CellId id = GPOINTER_TO_UINT(g_queue_pop_head(&queue));
        const Cell *cell = cells_get(cells, id);
        if (cell->kind == CELL_CONSTANT)
            note_leaked_constant(memory, cell);
        else if (cell->kind == CELL_ADDRESS)
            g_array_append_val(memory->escaped, cell->range);
        for (const GSList *source = cells_sources(cells, id); source; source = source->next)
            if (!is_seen[GPOINTER_TO_UINT(source->data)]) {
                is_seen[GPOINTER_TO_UINT(source->data)] = true;
                g_queue_push_tail(&queue, source->data);
            }
    }
    merge_escaped(memory->escaped);
}

bool memory_has_escaped(const Memory *memory, Range range)
{
    guint after = first_from(memory->escaped, range_end(range));
    return after && ranges_overlap(g_array_index(memory->escaped, Range, after - 1), range);
}

/* What no code is seen to load may be read in a way that is not followed. */
static bool leak_stores(Memory *memory, const GArray *stores)
{
    bool changed = false;
    for (guint i = 0; i < stores->len; i++) {
        const Store *store = &g_array_index(stores, Store, i);
        uint32_t address = store->range.address;
        bool stays = store->is_loaded && memory_is_known(memory, address) &&
                     !memory_has_escaped(memory, store->range);
        if (!stays && !is_vtable(memory, address))
            changed |= cells_flow(memory->binary->cells, store->cell, ANY_POINTER);
    }
    return changed;
}

void memory_settle(Memory *memory)
{
    bool changed;
    do {
        collect_leaks(memory);
        changed = leak_stores(memory, memory->words);
        changed |= leak_stores(memory, memory->spans);
    } while (changed);
}

Memory *memory_new(Binary *binary)
{
    Memory *memory = g_new(Memory, 1);
    *memory = (Memory){ binary,
                        g_hash_table_new(NULL, NULL),
                        g_hash_table_new(NULL, NULL),
                        g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                        g_array_new(FALSE, FALSE, sizeof(Range)),
                        g_array_new(FALSE, FALSE, sizeof(Store)),
                        g_array_new(FALSE, FALSE, sizeof(Store)) };
    size_t count;
    const Segment *segments = image_segments(binary->image, &count);
    for (size_t i = 0; i < count; i++)
        if (segments[i].file != ROM_FILE)
            scan_segment(memory, &segments[i]);
    leak_personalities(memory);
    connect_all(memory);
    return memory;
}

void memory_free(Memory *memory)
{
    g_hash_table_unref(memory->leaked);
    g_hash_table_unref(memory->virtuals);
    g_array_unref(memory->address_points);
    g_array_unref(memory->escaped);
    g_array_unref(memory->words);
    g_array_unref(memory->spans);
    g_free(memory);
}
