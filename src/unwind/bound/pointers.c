#include "unwind/bound/pointers.h"

#include "arm/registers.h"
#include "elf/rom.h"
#include "unwind/bound/library.h"
#include "unwind/bound/memory.h"

struct Pointers {
    Binary *binary;
    Memory *memory;
    GHashTable *started; /* a set of the entries of tasks */
    GArray *vector_loads;
    bool calls_outside; /* so any pointer may have come from there */
};

typedef struct {
    Pointers *pointers;
    const Image *image;
    const Symbol *site;
    Targets targets;
    GHashTable *seen; /* a set of Visits */
    GQueue queue;
    bool has_label;
    bool needs_target; /* it is read from a place that something must set */
    bool may_be_virtual;
} Search;

/* A cell's id, and whether it was reached through an array whose elements may hold other things. */
static void visit(Search *search, CellId id, bool is_mixed)
{
    void *key = GSIZE_TO_POINTER((size_t)id << 1 | is_mixed);
    if (id != NO_VALUE && g_hash_table_add(search->seen, key))
        g_queue_push_tail(&search->queue, key);
}

static void add_all(GHashTable *set, GHashTable *more)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, more);
    for (void *entry; g_hash_table_iter_next(&iterator, &entry, NULL);)
        g_hash_table_add(set, entry);
}

static void open_up(Search *search, bool may_be_virtual)
{
    search->targets.is_open = true;
    search->may_be_virtual |= may_be_virtual;
}

static bool is_label(const Search *search, uint32_t value)
{
    return search->site && range_contains(search->site->range, value) &&
           !points_to_function(search->image, value);
}

/* A call to an even address faults, and the highest ones are markers and EXC_RETURN. */
static bool may_be_code(uint32_t value)
{
    return value % 2 && value > 16 && value < 0xE0000000;
}

static void add_constant(Search *search, uint32_t value, bool is_mixed)
{
    if (points_to_function(search->image, value))
        g_hash_table_add(search->targets.proven, GUINT_TO_POINTER(value - 1));
    else if (is_label(search, value))
        search->has_label = true;
    else if (may_be_code(value) && !is_mixed)
        *(image_is_code(search->image, value) ? &search->targets.is_computed
                                              : &search->targets.is_outside) = true;
}

/* Code may set it only when it calls. */
static uint32_t with_thumb_bit(const Search *search, const Cell *constant)
{
    bool is_function = constant->origin && points_to_function(search->image, constant->value | 1);
    return constant->value | is_function;
}

/* Its functions come as sources. If it holds nothing but code's addresses, the others count too. */
static void add_initial_words(Search *search, Range range)
{
    enum { MAX_WORDS = 1 << 12 };
    uint32_t words = MIN(range.size / 4, MAX_WORDS);
    bool is_mixed = false;
    for (uint32_t i = 0; i < words && !is_mixed; i++) {
        uint32_t word = initial_word(search->image, range.address + 4 * i);
        is_mixed = word && !may_be_code(word);
    }
    for (uint32_t i = 0; i < words; i++) {
        uint32_t word = initial_word(search->image, range.address + 4 * i);
        if (!points_to_function(search->image, word))
            add_constant(search, word, is_mixed);
    }
}

static void add_handlers(Search *search)
{
    const VectorTable *vectors = image_file(search->image, 0)->vectors;
    for (size_t i = VECTOR_RESET + 1; vectors && i < vectors->count; i++)
        if (vectors->handlers[i])
            g_hash_table_add(search->targets.proven, GUINT_TO_POINTER(vectors->handlers[i]));
}

/* Start-up code reads the first values of variables there. */
static bool is_load_address(const Image *image, uint32_t address)
{
    size_t count;
    const Segment *segments = image_segments(image, &count);
    for (size_t i = 0; i < count; i++)
        if (address - segments[i].load_address <= segments[i].range.size)
            return true;
    return false;
}

static void add_load(Search *search, const Cell *load)
{
    const Memory *memory = search->pointers->memory;
    Range range = load->range;
    const Segment *segment = image_segment_at(search->image, range.address);
    if (objects_start_linker_array(memory->binary->objects, load->origin) && !range.size)
        return;
    if (!memory_is_known(memory, range.address)) {
        search->targets.is_outside |= !is_load_address(search->image, range.address);
        return;
    }
    if (ranges_overlap(range, vector_table_range(search->image, 0))) {
        if (search->site)
            add_handlers(search);
        return;
    }
    search->needs_target = true;
    add_initial_words(search, range);
    if ((!segment || segment->writable) && memory_has_escaped(memory, range))
        open_up(search, true);
}

static void add_field(Search *search, const Cell *field)
{
    Pointers *pointers = search->pointers;
    const GArray *points = pointers->memory->address_points;
    open_up(search, field->kind == CELL_FIELD);
    for (guint i = 0; i < points->len && field->kind == CELL_SLOT; i++) {
        uint32_t point = g_array_index(points, uint32_t, i);
        uint32_t word = initial_word(search->image, point + field->value);
        if (range_contains(objects_at(pointers->binary->objects, point)->range,
                           point + field->value) &&
            points_to_function(search->image, word))
            g_hash_table_add(search->targets.possible, GUINT_TO_POINTER(word - 1));
    }
    const Cells *cells = pointers->binary->cells;
    CellId stored = cells_find(cells, (Cell){ .kind = CELL_FIELD_STORE, .value = field->value });
    for (const GSList *source = cells_sources(cells, stored); source; source = source->next) {
        const Cell *cell = cells_get(cells, GPOINTER_TO_UINT(source->data));
        if (cell->kind == CELL_CONSTANT && cell->origin &&
            points_to_function(search->image, cell->value) &&
            !library_has_trait(pointers->binary->library, cell->value - 1, TRAIT_NO_STREAM))
            g_hash_table_add(search->targets.in_field, GUINT_TO_POINTER(cell->value - 1));
    }
}

static bool has_unknown_caller(const Pointers *pointers, uint32_t entry)
{
    return g_hash_table_contains(pointers->started, GUINT_TO_POINTER(entry)) ||
           g_hash_table_contains(pointers->memory->leaked, GUINT_TO_POINTER(entry)) ||
           g_hash_table_contains(pointers->memory->virtuals, GUINT_TO_POINTER(entry));
}

static void examine(Search *search, CellId id, bool is_mixed)
{
    const Cells *cells = search->pointers->binary->cells;
    const Cell *cell = cells_get(cells, id);
    if (id == ANY_POINTER) {
        open_up(search, true);
        return;
    }
    search->targets.is_outside |= id == OUTSIDE_VALUE && !is_mixed;
    search->targets.is_computed |=
        (id == COMPUTED_VALUE || cell->kind == CELL_ADDRESS) && !is_mixed;
    if (id == NEW_VECTORS && search->site) {
        add_handlers(search);
        for (guint i = 0; i < search->pointers->vector_loads->len; i++)
            visit(search, g_array_index(search->pointers->vector_loads, CellId, i), true);
    }
    /* It is likely another field, but what it was computed from has leaked, and may be code. */
    if (id == COMPUTED_VALUE && is_mixed)
        open_up(search, false);
    if (cell->kind == CELL_CONSTANT)
        add_constant(search, with_thumb_bit(search, cell), is_mixed);
    else if (cell->kind == CELL_LOAD)
        add_load(search, cell);
    else if (cell->kind == CELL_FIELD || cell->kind == CELL_SLOT)
        add_field(search, cell);
    else if (cell->kind == CELL_ARGUMENT && has_unknown_caller(search->pointers, cell->origin))
        open_up(search, true);
    search->needs_target |= cell->kind == CELL_ARGUMENT;
    for (const GSList *source = cells_sources(cells, id); source; source = source->next)
        visit(search, GPOINTER_TO_UINT(source->data), is_mixed || cell->range.size > 4);
}

static Search search_new(Pointers *pointers, uint32_t site)
{
    const Image *image = pointers->binary->image;
    return (Search){ .pointers = pointers,
                     .image = image,
                     .site = site ? image_function_at(image, site) : NULL,
                     .targets = { .proven = g_hash_table_new(NULL, NULL),
                                  .possible = g_hash_table_new(NULL, NULL),
                                  .in_field = g_hash_table_new(NULL, NULL) },
                     .seen = g_hash_table_new(NULL, NULL) };
}

static void search_run(Search *search)
{
    while (search->queue.length) {
        size_t key = GPOINTER_TO_SIZE(g_queue_pop_head(&search->queue));
        examine(search, key >> 1, key & 1);
    }
    g_hash_table_unref(search->seen);
}

static Targets finish(Search *search)
{
    const Pointers *pointers = search->pointers;
    Targets *targets = &search->targets;
    if (targets->is_open)
        add_all(targets->possible, pointers->memory->leaked);
    if (search->may_be_virtual)
        add_all(targets->possible, pointers->memory->virtuals);
    targets->is_outside |= targets->is_open && pointers->calls_outside;
    return *targets;
}

static Search search_from(Pointers *pointers, CellId cell, uint32_t site)
{
    Search search = search_new(pointers, site);
    visit(&search, cell, false);
    search_run(&search);
    return search;
}

Targets pointers_resolve(Pointers *pointers, CellId cell, uint32_t site)
{
    Search search = search_from(pointers, cell, site);
    if (search.needs_target && !search.has_label && targets_are_empty(&search.targets))
        open_up(&search, true);
    Targets targets = finish(&search);
    targets.is_computed |= targets.is_open && !search.has_label && targets_are_empty(&targets);
    return targets;
}

Targets pointers_new_vectors(Pointers *pointers)
{
    Search search = search_new(pointers, 0);
    visit(&search, NEW_VECTORS, false);
    for (guint i = 0; i < pointers->vector_loads->len; i++)
        visit(&search, g_array_index(pointers->vector_loads, CellId, i), false);
    search_run(&search);
    search.may_be_virtual = false;
    return finish(&search);
}

void targets_clear(Targets *targets)
{
    g_hash_table_unref(targets->proven);
    g_hash_table_unref(targets->possible);
    g_hash_table_unref(targets->in_field);
}

static CellId load_vector_table(Pointers *pointers, uint32_t address)
{
    const Binary *binary = pointers->binary;
    Range own = vector_table_range(binary->image, 0);
    const Symbol *object = objects_at(binary->objects, address);
    Range range = { address, object ? range_end(object->range) - address : own.size };
    return address == own.address ? NO_VALUE : memory_load(pointers->memory, address, range);
}

/* What is in each table that VTOR is set to. */
static void find_vector_tables(Pointers *pointers)
{
    const Cells *cells = pointers->binary->cells;
    Search search = search_new(pointers, 0);
    visit(&search, VECTOR_TABLES, false);
    while (search.queue.length) {
        CellId id = GPOINTER_TO_SIZE(g_queue_pop_head(&search.queue)) >> 1;
        const Cell *cell = cells_get(cells, id);
        bool is_followed = id > NEW_VECTORS
                               ? cell->kind == CELL_PLACE || cell->kind == CELL_RESULT ||
                                     cell->kind == CELL_ARGUMENT
                               : id == VECTOR_TABLES;
        CellId load = cell->kind == CELL_CONSTANT ? load_vector_table(pointers, cell->value)
                      : is_followed               ? NO_VALUE
                                                  : ANY_POINTER;
        g_array_append_val(pointers->vector_loads, load);
        for (const GSList *source = cells_sources(cells, id); is_followed && source;
             source = source->next)
            visit(&search, GPOINTER_TO_UINT(source->data), false);
    }
    search_run(&search);
    targets_clear(&search.targets);
}

static bool pass_arguments(Cells *cells, const Call *call, uint32_t entry)
{
    bool changed = false;
    for (unsigned number = 0; number < ARGUMENT_REGISTERS; number++) {
        Cell argument = { .kind = CELL_ARGUMENT, .value = number, .origin = entry };
        changed |= cells_flow(cells, call->arguments + number, cells_intern(cells, argument));
    }
    return changed;
}

/* What a call by pointer returns is not followed. */
static bool leak_results(Cells *cells, GHashTable *callees)
{
    bool changed = false;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, callees);
    for (void *entry; g_hash_table_iter_next(&iterator, &entry, NULL);) {
        Cell result = { .kind = CELL_RESULT, .origin = GPOINTER_TO_UINT(entry) };
        changed |= cells_flow(cells, cells_find(cells, result), ANY_POINTER);
    }
    return changed;
}

static bool link_call(Pointers *pointers, const Call *call)
{
    Cells *cells = pointers->binary->cells;
    Search search = search_from(pointers, call->target, call->address);
    g_auto(Targets) targets = search.targets;
    pointers->calls_outside |= targets.is_outside;
    bool changed = leak_results(cells, targets.proven);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, targets.proven);
    for (void *entry; g_hash_table_iter_next(&iterator, &entry, NULL);)
        changed |= pass_arguments(cells, call, GPOINTER_TO_UINT(entry));
    for (unsigned number = 0; number < ARGUMENT_REGISTERS; number++)
        if (targets.is_open || targets.is_outside || targets.is_computed ||
            targets_are_empty(&targets))
            changed |= cells_flow(cells, call->arguments + number, ANY_POINTER);
    return changed;
}

/* Returns whether it found new flows. */
static bool link_calls(Pointers *pointers)
{
    const Binary *binary = pointers->binary;
    bool changed = leak_results(binary->cells, pointers->memory->leaked);
    changed |= leak_results(binary->cells, pointers->memory->virtuals);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, binary->routines);
    for (void *routine; g_hash_table_iter_next(&iterator, NULL, &routine);) {
        const GArray *calls = ((const Routine *)routine)->calls;
        for (guint i = 0; i < calls->len; i++)
            if (call_is_by_pointer(&g_array_index(calls, Call, i)))
                changed |= link_call(pointers, &g_array_index(calls, Call, i));
    }
    for (guint i = 0; i < binary->creations->len; i++) {
        Search search =
            search_from(pointers, g_array_index(binary->creations, Creation, i).entry, 0);
        guint count = g_hash_table_size(pointers->started);
        add_all(pointers->started, search.targets.proven);
        changed |= g_hash_table_size(pointers->started) != count;
        targets_clear(&search.targets);
    }
    return changed;
}

Pointers *pointers_new(Binary *binary)
{
    Pointers *pointers = g_new(Pointers, 1);
    *pointers =
        (Pointers){ binary, memory_new(binary), g_hash_table_new(NULL, NULL),
                    g_array_new(FALSE, FALSE, sizeof(CellId)), image_expects_rom(binary->image) };
    find_vector_tables(pointers);
    do
        memory_settle(pointers->memory);
    while (link_calls(pointers));
    return pointers;
}

void pointers_free(Pointers *pointers)
{
    g_array_unref(pointers->vector_loads);
    g_hash_table_unref(pointers->started);
    memory_free(pointers->memory);
    g_free(pointers);
}
