#include "elf/function_bounds.h"

#include "arm/thumb.h"

/* How the code gets to an address. */
enum { BY_CALL = 1 << 0, BY_LOCAL_FLOW = 1 << 1 };

typedef struct {
    const Image *image;
    GArray *symbols;
    const GArray *mappings;
    GHashTable *arrivals; /* BY_ flags, by the address of each local symbol that has no size */
    bool types_labels;
} Table;

static ElfSymbol *symbol_at(const Table *table, size_t index)
{
    return &g_array_index(table->symbols, ElfSymbol, index);
}

static bool is_data(const Table *table, uint32_t address)
{
    const MappedRange *mapping = ranges_find(table->mappings, 0, address);
    return mapping && mapping->is_data;
}

static uint16_t halfword_at(const Table *table, uint32_t address)
{
    uint16_t code;
    return image_read(table->image, address, &code, sizeof code) ? GUINT16_FROM_LE(code) : 0;
}

static ThumbInstruction decode_at(const Table *table, uint32_t address)
{
    return thumb_decode(address, halfword_at(table, address), halfword_at(table, address + 2));
}

/* What assemblers and linkers put between functions: zeros, either NOP, and LLD's trap. */
static bool is_padding(uint16_t code)
{
    return code == 0 || code == 0xBF00 || code == 0x46C0 || code == 0xD4D4 || code == 0xFFFF;
}

/* Whether a function cannot end with the instruction at `address`. A call may never return. */
static bool runs_on(const Table *table, uint32_t address)
{
    ThumbInstruction instruction = decode_at(table, address);
    uint16_t code = halfword_at(table, address);
    ThumbOperation operation = instruction.operation;
    return !is_padding(code) && !thumb_is_call(&instruction) && operation != THUMB_BRANCH &&
           operation != THUMB_TABLE_BRANCH && operation != THUMB_TRAP && operation != THUMB_NOP &&
           operation != THUMB_UNKNOWN && !(instruction.writes >> CPU_PC & 1) &&
           code >> 8 != THUMB_SVC_HIGH_BYTE && code >> 8 != THUMB_BKPT_HIGH_BYTE;
}

static unsigned arrivals_at(const Table *table, uint32_t address)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(table->arrivals, GUINT_TO_POINTER(address)));
}

static void note_arrival(const Table *table, uint32_t address, unsigned how)
{
    void *key = GUINT_TO_POINTER(address);
    if (g_hash_table_contains(table->arrivals, key))
        g_hash_table_insert(table->arrivals, key,
                            GUINT_TO_POINTER(arrivals_at(table, address) | how));
}

/* An unconditional branch says nothing, since it may be a tail call. */
static void note_arrivals_from(const Table *table, Range code)
{
    for (uint32_t at = code.address; range_contains(code, at);) {
        ThumbInstruction instruction = decode_at(table, at);
        if (instruction.operation == THUMB_CALL)
            note_arrival(table, instruction.immediate, BY_CALL);
        if (instruction.operation == THUMB_BRANCH_IF)
            note_arrival(table, instruction.immediate, BY_LOCAL_FLOW);
        if (runs_on(table, at))
            note_arrival(table, at + instruction.length, BY_LOCAL_FLOW);
        at += instruction.length;
    }
}

static bool is_bare_local(const ElfSymbol *symbol)
{
    return symbol->symbol.is_function && !symbol->is_global && !symbol->symbol.is_sized;
}

/* IAR's and TI's tools give every label the type of a function. */
static bool types_its_labels(const Table *table)
{
    Range sized = { 0 };
    for (size_t i = 0; i < table->symbols->len; i++) {
        const ElfSymbol *symbol = symbol_at(table, i);
        uint32_t address = symbol->symbol.range.address;
        if (symbol->symbol.is_function && symbol->symbol.is_sized)
            sized = symbol->symbol.range;
        else if (symbol->is_typed && is_bare_local(symbol) && address != sized.address &&
                 range_contains(sized, address))
            return true;
    }
    return false;
}

static void find_arrivals(const Table *table)
{
    for (size_t i = 0; i < table->symbols->len; i++)
        if (is_bare_local(symbol_at(table, i)))
            g_hash_table_insert(table->arrivals,
                                GUINT_TO_POINTER(symbol_at(table, i)->symbol.range.address), NULL);
    for (size_t i = 0; i < table->mappings->len && g_hash_table_size(table->arrivals); i++) {
        const MappedRange *mapping = &g_array_index(table->mappings, MappedRange, i);
        if (!mapping->is_data)
            note_arrivals_from(table, mapping->range);
    }
}

/* Such as ??main_0, $C$L1 and .text_4, which no source can have written. */
static bool is_generated(const ElfSymbol *symbol)
{
    return strchr("?$.", symbol->symbol.raw_name[0]);
}

/* TI's static functions have no size either, so only the code tells them from labels. */
static bool is_typed_label(const Table *table, const ElfSymbol *symbol, const ElfSymbol *previous)
{
    uint32_t address = symbol->symbol.range.address;
    if (is_data(table, address))
        return true;
    if (!previous || !previous->symbol.is_function)
        return false;
    if (previous->symbol.range.address == address)
        return is_generated(symbol);
    if (previous->symbol.is_sized)
        return range_contains(previous->symbol.range, address);
    unsigned arrivals = arrivals_at(table, address);
    return !(arrivals & BY_CALL) && (arrivals & BY_LOCAL_FLOW || is_generated(symbol));
}

/* Assembly often leaves its functions untyped, but labels also mark loops and tables. */
static bool is_untyped_function(const Table *table, const ElfSymbol *label,
                                const ElfSymbol *previous)
{
    uint32_t address = label->symbol.range.address;
    if (is_data(table, address) ||
        (is_generated(label) && !(arrivals_at(table, address) & BY_CALL)))
        return false;
    if (!previous)
        return true;
    if (previous->symbol.range.address == address)
        return previous->symbol.is_function;
    if (previous->symbol.is_sized)
        return !range_contains(previous->symbol.range, address);
    const MappedRange *mapping = ranges_find(table->mappings, 0, address);
    return label->is_global || label->symbol.is_sized ||
           (mapping && mapping->range.address == address &&
            arrivals_at(table, address) != BY_LOCAL_FLOW);
}

static bool is_boundary(const ElfSymbol *symbol)
{
    return symbol->symbol.is_function || symbol->is_typed;
}

static void classify_labels(const Table *table)
{
    const ElfSymbol *previous = NULL; /* the last function or variable so far */
    for (size_t i = 0; i < table->symbols->len; i++) {
        ElfSymbol *symbol = symbol_at(table, i);
        if (symbol->symbol.is_function && !symbol->is_typed)
            symbol->symbol.is_function = is_untyped_function(table, symbol, previous);
        else if (table->types_labels && is_bare_local(symbol) &&
                 is_typed_label(table, symbol, previous))
            symbol->symbol.is_function = symbol->is_typed = false;
        else if (!symbol->symbol.is_function && !symbol->symbol.is_sized && is_generated(symbol))
            symbol->is_typed = false; /* IAR's label of a literal pool, amid its function */
        if (is_boundary(symbol) &&
            (!previous || previous->symbol.range.address != symbol->symbol.range.address))
            previous = symbol;
    }
}

static bool holds_code(const Table *table, uint32_t address, uint32_t limit)
{
    while (address < limit && is_padding(halfword_at(table, address)))
        address += 2;
    return address < limit && !is_data(table, address);
}

/* Whether the code goes on past the function's stated end. */
static bool is_cut_short(const Table *table, Range function)
{
    uint32_t last = function.address, at = last;
    if (is_data(table, range_end(function) - 1))
        return false;
    for (; range_contains(function, at); at += is_data(table, at) ? 2 : decode_at(table, at).length)
        last = at;
    return at > range_end(function) || runs_on(table, last);
}

/* When assembly with no size overrides a weak function, GNU ld keeps the size of the weak one. */
static void drop_false_size(const Table *table, ElfSymbol *function, uint32_t limit)
{
    Range *range = &function->symbol.range;
    if (function->is_global && function->symbol.is_sized &&
        holds_code(table, range_end(*range), limit) && is_cut_short(table, *range)) {
        function->symbol.is_sized = false;
        range->size = 0;
    }
}

static void extend_if_unsized(const Table *table G_GNUC_UNUSED, ElfSymbol *function, uint32_t limit)
{
    if (!function->symbol.is_sized)
        function->symbol.range.size = limit - function->symbol.range.address;
}

static bool is_declared(const ElfSymbol *symbol)
{
    return symbol->is_typed || symbol->symbol.is_sized;
}

/* Visits the functions that count, each with the start of the next symbol that does. */
static void visit_with_limits(const Table *table, bool (*counts)(const ElfSymbol *),
                              void (*visit)(const Table *, ElfSymbol *, uint32_t limit))
{
    uint32_t nearest = UINT32_MAX, next = UINT32_MAX;
    for (size_t i = table->symbols->len; i--;) {
        ElfSymbol *symbol = symbol_at(table, i);
        if (!counts(symbol))
            continue;
        if (symbol->symbol.range.address != nearest) {
            next = nearest;
            nearest = symbol->symbol.range.address;
        }
        if (symbol->symbol.is_function)
            visit(table, symbol, MIN(next, symbol->section_end));
    }
}

/* At one address, what says most comes first. */
static int compare_symbols(const void *a, const void *b)
{
    const ElfSymbol *first = a, *second = b;
    int order = range_compare(&first->symbol.range, &second->symbol.range);
    order = order ? order : second->is_typed - first->is_typed;
    order = order ? order : second->is_global - first->is_global;
    return order ? order : is_generated(first) - is_generated(second);
}

void function_bounds_find(const Image *image, GArray *symbols, const GArray *mappings)
{
    g_autoptr(GHashTable) arrivals = g_hash_table_new(NULL, NULL);
    Table table = { image, symbols, mappings, arrivals, false };
    g_array_sort(symbols, compare_symbols);
    visit_with_limits(&table, is_declared, drop_false_size);
    table.types_labels = types_its_labels(&table);
    find_arrivals(&table);
    classify_labels(&table);
    visit_with_limits(&table, is_boundary, extend_if_unsized);
}
