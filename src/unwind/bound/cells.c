#include "unwind/bound/cells.h"

typedef struct {
    Cell cell; /* first, so that it is the key */
    CellId id;
    GSList *sources;
} Entry;

struct Cells {
    GPtrArray *entries;
    GHashTable *by_cell;
    GHashTable *flows; /* a set of pairs of ids */
};

static guint hash_cell(const void *key)
{
    const Cell *cell = key;
    return ((cell->kind * 31 + cell->value) * 1000003 + cell->origin) * 8191 +
           cell->range.address * 127 + cell->range.size;
}

static gboolean same_cell(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(Cell)) == 0;
}

static guint hash_pair(const void *key)
{
    uint64_t pair = *(const uint64_t *)key;
    return (guint)(pair >> 32) * 1000003 + (guint)pair;
}

static void entry_free(void *entry)
{
    g_slist_free(((Entry *)entry)->sources);
    g_free(entry);
}

static Entry *add_entry(Cells *cells, Cell cell)
{
    Entry *entry = g_new(Entry, 1);
    *entry = (Entry){ cell, cells->entries->len, NULL };
    g_ptr_array_add(cells->entries, entry);
    return entry;
}

CellId cells_add_place(Cells *cells)
{
    return add_entry(cells, (Cell){ .kind = CELL_PLACE })->id;
}

Cells *cells_new(void)
{
    Cells *cells = g_new(Cells, 1);
    *cells =
        (Cells){ g_ptr_array_new_with_free_func(entry_free), g_hash_table_new(hash_cell, same_cell),
                 g_hash_table_new_full(hash_pair, g_int64_equal, g_free, NULL) };
    while (cells_add_place(cells) < NEW_VECTORS) {
    }
    return cells;
}

void cells_free(Cells *cells)
{
    g_hash_table_unref(cells->flows);
    g_hash_table_unref(cells->by_cell);
    g_ptr_array_unref(cells->entries);
    g_free(cells);
}

CellId cells_find(const Cells *cells, Cell cell)
{
    const Entry *entry = g_hash_table_lookup(cells->by_cell, &cell);
    return entry ? entry->id : NO_VALUE;
}

CellId cells_intern(Cells *cells, Cell cell)
{
    CellId id = cells_find(cells, cell);
    if (id != NO_VALUE)
        return id;
    Entry *entry = add_entry(cells, cell);
    g_hash_table_add(cells->by_cell, entry);
    return entry->id;
}

CellId cells_count(const Cells *cells)
{
    return cells->entries->len;
}

const Cell *cells_get(const Cells *cells, CellId id)
{
    return cells->entries->pdata[id];
}

bool cells_flow(Cells *cells, CellId from, CellId to)
{
    uint64_t pair = (uint64_t)from << 32 | to;
    if (from == NO_VALUE || from == to || g_hash_table_contains(cells->flows, &pair))
        return false;
    g_hash_table_add(cells->flows, g_memdup2(&pair, sizeof pair));
    Entry *entry = cells->entries->pdata[to];
    entry->sources = g_slist_prepend(entry->sources, GUINT_TO_POINTER(from));
    return true;
}

const GSList *cells_sources(const Cells *cells, CellId id)
{
    return ((const Entry *)cells->entries->pdata[id])->sources;
}
