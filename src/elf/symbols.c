#include "base/suggest.h"
#include "elf/demangle.h"
#include "elf/symbol_reader.h"

struct SymbolTable {
    GArray *symbols;   /* of Symbol, in the order that image_find_symbol() prefers */
    GArray *functions; /* of Symbol */
    /* For each function, the nearest earlier one that is still open at its start, or NULL. */
    GPtrArray *enclosing;
    GArray *literals;        /* of Range */
    GHashTable *shown_names; /* by raw name, filled on demand */
    GHashTable *parameters;  /* likewise */
};

static int compare_for_lookup(const void *a, const void *b)
{
    const ElfSymbol *first = a, *second = b;
    int order = COMPARE(first->symbol.file, second->symbol.file);
    return order ? order : second->is_global - first->is_global;
}

/* A weak alias is mostly one of many unused handlers, and underscores mark the internal name.
 * STM32Cube's Default_Handler has a size but no type. In newlib-nano, sniprintf is snprintf. */
static int rate_alias(const ElfSymbol *alias)
{
    int underscores = MIN(strspn(alias->symbol.raw_name, "_"), 3);
    const char *name = alias->symbol.raw_name;
    bool is_integer_only = strstr(name, "iprintf") || strstr(name, "iscanf");
    return 64 * alias->symbol.is_sized + 32 * (alias->is_typed || alias->symbol.is_sized) +
           16 * !alias->symbol.is_weak + 8 * alias->is_global + 2 * (3 - underscores) +
           !is_integer_only;
}

static int compare_aliases(const void *a, const void *b)
{
    const ElfSymbol *first = a, *second = b;
    int order = COMPARE(first->symbol.range.address, second->symbol.range.address);
    order = order ? order : rate_alias(second) - rate_alias(first);
    return order ? order : strcmp(first->symbol.raw_name, second->symbol.raw_name);
}

static void choose_functions(GArray *functions, GArray *all)
{
    g_array_sort(all, compare_aliases);
    Symbol *last = NULL;
    for (size_t i = 0; i < all->len; i++) {
        const Symbol *symbol = &g_array_index(all, ElfSymbol, i).symbol;
        if (!symbol->is_function)
            continue;
        if (!last || last->range.address != symbol->range.address) {
            g_array_append_val(functions, *symbol);
            last = &g_array_index(functions, Symbol, functions->len - 1);
        } else if (symbol->is_sized) {
            last->range.size = MAX(last->range.size, symbol->range.size);
        }
    }
}

/* The first of `function` and those that enclose it to cover `address`. */
static Symbol *covering(const SymbolTable *table, Symbol *function, uint32_t address)
{
    while (function && !range_contains(function->range, address))
        function = table->enclosing->pdata[function - (Symbol *)table->functions->data];
    return function;
}

static void link_enclosing(SymbolTable *table)
{
    Symbol *functions = (Symbol *)table->functions->data;
    for (size_t i = 0; i < table->functions->len; i++)
        g_ptr_array_add(table->enclosing,
                        i ? covering(table, &functions[i - 1], functions[i].range.address) : NULL);
}

bool symbols_load(Image *image, GError **error)
{
    SymbolTable *table = image->symbols = g_new(SymbolTable, 1);
    *table = (SymbolTable){
        .symbols = ARRAY_OF(Symbol),
        .functions = ARRAY_OF(Symbol),
        .enclosing = g_ptr_array_new(),
        .literals = ARRAY_OF(Range),
        .shown_names = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .parameters = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    g_autoptr(GArray) all = ARRAY_OF(ElfSymbol);
    for (size_t i = 0; i < image->files->len; i++)
        if (!symbol_reader_read(image, image->files->pdata[i], all, table->literals, error))
            return false;
    ranges_merge(table->literals);
    choose_functions(table->functions, all);
    link_enclosing(table);
    g_array_sort(all, compare_for_lookup);
    for (size_t i = 0; i < all->len; i++)
        g_array_append_val(table->symbols, g_array_index(all, ElfSymbol, i).symbol);
    return true;
}

static int compare_functions(const void *a, const void *b)
{
    return range_compare(&((const Symbol *)a)->range, &((const Symbol *)b)->range);
}

void symbols_add_functions(Image *image, const GArray *functions, const GArray *literals)
{
    SymbolTable *table = image->symbols;
    g_array_append_vals(table->literals, literals->data, literals->len);
    ranges_merge(table->literals);
    g_array_append_vals(table->functions, functions->data, functions->len);
    g_array_sort(table->functions, compare_functions);
    g_ptr_array_set_size(table->enclosing, 0);
    link_enclosing(table);
}

void symbol_table_free(SymbolTable *table)
{
    g_array_unref(table->symbols);
    g_array_unref(table->functions);
    g_ptr_array_unref(table->enclosing);
    g_array_unref(table->literals);
    g_hash_table_unref(table->shown_names);
    g_hash_table_unref(table->parameters);
    g_free(table);
}

static const char *remember(GHashTable *known, const char *raw_name, char *(*make)(const char *))
{
    char *text = g_hash_table_lookup(known, raw_name);
    if (!text) {
        text = make(raw_name);
        g_hash_table_insert(known, (void *)(uintptr_t)raw_name, text);
    }
    return text;
}

const char *symbol_name(const Image *image, const Symbol *symbol)
{
    return image_printable(image,
                           remember(image->symbols->shown_names, symbol->raw_name, demangle));
}

const char *symbols_parameters(const Image *image, const char *raw_name)
{
    const char *parameters = remember(image->symbols->parameters, raw_name, demangle_parameters);
    return *parameters ? image_printable(image, parameters) : NULL;
}

const Symbol *image_functions(const Image *image, size_t *count)
{
    *count = image->symbols->functions->len;
    return (const Symbol *)image->symbols->functions->data;
}

const Symbol *image_function_at(const Image *image, uint32_t address)
{
    const SymbolTable *table = image->symbols;
    address &= ~1u;
    return covering(table, ranges_floor(table->functions, offsetof(Symbol, range), address),
                    address);
}

bool could_be_function_of(const Image *image, const LoadedFile *file, Range range)
{
    if (!memory_is_code_of(image, file, range))
        return false;
    const Symbol *function = image_function_at(image, 0);
    return range.address || (function && function->range.size == range.size);
}

static bool has_shown_name(const Image *image, const Symbol *symbol, const char *name)
{
    /* Spares demangling the many names that can only lose a suffix. */
    if (symbol->raw_name[0] != '_' && !g_str_has_prefix(symbol->raw_name, name))
        return false;
    return g_str_equal(symbol_name(image, symbol), name);
}

GPtrArray *image_find_symbols(const Image *image, const char *name)
{
    GPtrArray *found = g_ptr_array_new();
    g_autoptr(GHashTable) addresses = g_hash_table_new(NULL, NULL);
    for (int by_shown_name = 0; by_shown_name <= 1; by_shown_name++) {
        for (size_t i = 0; i < image->symbols->symbols->len; i++) {
            Symbol *symbol = &g_array_index(image->symbols->symbols, Symbol, i);
            bool matches = by_shown_name ? has_shown_name(image, symbol, name)
                                         : g_str_equal(symbol->raw_name, name);
            if (matches && g_hash_table_add(addresses, GUINT_TO_POINTER(symbol->range.address)))
                g_ptr_array_add(found, symbol);
        }
    }
    return found;
}

const Symbol *image_find_symbol(const Image *image, const char *name)
{
    g_autoptr(GPtrArray) found = image_find_symbols(image, name);
    return found->len ? found->pdata[0] : NULL;
}

const Symbol *image_symbols(const Image *image, size_t *count)
{
    *count = image->symbols->symbols->len;
    return (const Symbol *)image->symbols->symbols->data;
}

bool image_is_literal(const Image *image, uint32_t address)
{
    return ranges_find(image->symbols->literals, 0, address);
}

void image_suggest_functions(const Image *image, Suggestion *suggestion)
{
    size_t count;
    const Symbol *symbols = image_symbols(image, &count);
    for (size_t i = 0; i < count; i++)
        if (symbols[i].is_function)
            suggestion_consider(suggestion, symbol_name(image, &symbols[i]));
}

char *image_function_hint(const Image *image, const char *name)
{
    Suggestion suggestion = { .typed = name };
    image_suggest_functions(image, &suggestion);
    return suggestion_hint(&suggestion);
}
