#include "elf/debug_info.h"

#include "elf/dwarf_reader.h"
#include "os/worker.h"

/* Any other request is the offset of a unit's entry, which a header precedes. */
enum { REQUEST_FRAMES, REQUEST_UNITS };

enum {
    /* Many times what valid DWARF takes. */
    BASE_CPU_SECONDS = 3,
    BYTES_PER_CPU_SECOND = 512 * 1024,
    MAX_WORKER_DEATHS = 3,
};

struct DebugInfo {
    DwarfReader reader;
    Worker worker;
    unsigned deaths;
    bool has_warned;
    GPtrArray *units; /* by offset; NULL until first needed */
    GArray *extents;  /* of units, sorted */
    GArray *at_zero;  /* extents left out of those */
};

static void serve(void *data, uint32_t request, GArray **arrays)
{
    DwarfReader *reader = data;
    reader->tables = (DwarfTables *)arrays;
    if (request == REQUEST_FRAMES)
        dwarf_reader_frames(reader);
    else if (request == REQUEST_UNITS)
        dwarf_reader_units(reader);
    else
        dwarf_reader_unit(reader, request);
}

static void warn_of_damage(DebugInfo *debug, const char *cause)
{
    const Image *image = debug->reader.image;
    if (!debug->has_warned)
        image_warn(image,
                   "part of the debug information in %s cannot be read (%s), so lines and inlined "
                   "functions may be missing\nhint: build or copy the file again",
                   debug->reader.file->elf->path, image_printable(image, cause));
    debug->has_warned = true;
}

static void ask(DebugInfo *debug, uint32_t request, DwarfTables *tables)
{
    if (debug->deaths == MAX_WORKER_DEATHS)
        return;
    if (!worker_ask(&debug->worker, request, tables->all) || !dwarf_tables_are_valid(tables)) {
        debug->deaths++;
        dwarf_tables_clear(tables);
        dwarf_tables_init(tables);
        warn_of_damage(debug, "libdwarf crashed or did not finish");
    } else if (tables->damage->len) {
        const char *cause = dwarf_tables_text(tables, g_array_index(tables->damage, TextOffset, 0));
        warn_of_damage(debug, cause ? cause : "no cause given");
    }
}

DebugInfo *debug_info_open(const Image *image, LoadedFile *file)
{
    file->facts.has_debug_info = elf_file_debug_section(file->elf, ".debug_info");
    if (!file->facts.has_debug_info && file->index == 0)
        image_warn(image,
                   "%s has no debug information, so lines and inlined functions are unknown\n"
                   "hint: compile with -g, or set `debug = 2` in Cargo's profile; "
                   "the code stays the same",
                   file->elf->path);
    DebugInfo *debug = g_new(DebugInfo, 1);
    *debug = (DebugInfo){
        .reader = { .image = image, .file = file },
        .worker = {
            .serve = serve,
            .data = &debug->reader,
            .array_count = DWARF_TABLE_COUNT,
            .cpu_seconds = BASE_CPU_SECONDS + dwarf_reader_preload(file->elf) / BYTES_PER_CPU_SECOND,
        },
        .extents = ARRAY_OF(Extent),
        .at_zero = ARRAY_OF(Extent),
    };
    return debug;
}

void debug_info_free(DebugInfo *debug)
{
    worker_stop(&debug->worker);
    g_clear_pointer(&debug->units, g_ptr_array_unref);
    g_array_unref(debug->extents);
    g_array_unref(debug->at_zero);
    g_free(debug);
}

void debug_info_read_frames(DebugInfo *debug, DwarfTables *tables)
{
    if (elf_file_debug_section(debug->reader.file->elf, ".debug_frame"))
        ask(debug, REQUEST_FRAMES, tables);
    worker_stop(&debug->worker);
}

void debug_info_read_unit(Unit *unit)
{
    if (unit->is_read)
        return;
    unit->is_read = true;
    unit->functions = ARRAY_OF(Extent);
    unit->names = g_hash_table_new(NULL, NULL);
    unit->types = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    dwarf_tables_init(&unit->tables);
    if (unit->offset > REQUEST_UNITS)
        ask(unit->file->debug, unit->offset, &unit->tables);
}

static void unit_free(Unit *unit)
{
    if (unit->is_read) {
        dwarf_tables_clear(&unit->tables);
        g_array_unref(unit->functions);
        g_hash_table_unref(unit->names);
        g_hash_table_unref(unit->types);
    }
    g_free(unit);
}

static void add_unit(DebugInfo *debug, const DwarfTables *tables, const DwarfEntry *entry)
{
    const Image *image = debug->reader.image;
    for (size_t i = 0; i < entry->extent_count; i++) {
        Extent extent = { g_array_index(tables->extents, Range, entry->first_extent + i),
                          debug->units->len };
        g_array_append_val(extent.range.address ? debug->extents : debug->at_zero, extent);
    }
    const char *producer = dwarf_tables_text(tables, entry->name);
    if (producer)
        producer = image_printable(image, g_string_chunk_insert_const(image->text, producer));
    Unit unit = {
        .image = image, .file = debug->reader.file, .offset = entry->offset, .producer = producer
    };
    g_ptr_array_add(debug->units, g_memdup2(&unit, sizeof unit));
}

static const GPtrArray *list_units(DebugInfo *debug)
{
    if (debug->units)
        return debug->units;
    debug->units = g_ptr_array_new_with_free_func((GDestroyNotify)unit_free);
    g_auto(DwarfTables) tables;
    dwarf_tables_init(&tables);
    if (debug->reader.file->facts.has_debug_info)
        ask(debug, REQUEST_UNITS, &tables);
    bool is_split = false;
    for (size_t i = 0; i < tables.entries->len; i++) {
        const DwarfEntry *entry = &g_array_index(tables.entries, DwarfEntry, i);
        add_unit(debug, &tables, entry);
        is_split |= entry->is_declaration;
    }
    if (is_split)
        image_warn(debug->reader.image,
                   "%s keeps its inlined functions and types in .dwo files, which are not read\n"
                   "hint: compile without -gsplit-dwarf",
                   debug->reader.file->elf->path);
    g_array_sort(debug->extents, range_compare);
    ranges_drop_overlaps(debug->extents, offsetof(Extent, range));
    return debug->units;
}

Unit *debug_info_unit(DebugInfo *debug, size_t index)
{
    const GPtrArray *units = list_units(debug);
    return index < units->len ? units->pdata[index] : NULL;
}

Unit *debug_info_unit_holding(DebugInfo *debug, uint32_t offset)
{
    const GPtrArray *units = list_units(debug);
    size_t low = 0, high = units->len;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (((const Unit *)units->pdata[middle])->offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? units->pdata[low - 1] : NULL;
}

Unit *debug_info_unit_at(DebugInfo *debug, uint32_t address)
{
    const GPtrArray *units = list_units(debug);
    const Extent *extent = ranges_find(debug->extents, offsetof(Extent, range), address);
    return extent ? units->pdata[extent->index] : NULL;
}

const GArray *debug_info_extents_at_zero(DebugInfo *debug)
{
    list_units(debug);
    return debug->at_zero;
}
