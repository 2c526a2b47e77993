#include "cli/function_name.h"

#include "base/suggest.h"
#include "elf/source.h"

static const char *find_meant(const Image *image, GHashTable *inlined, const char *name)
{
    if (g_hash_table_contains(inlined, name))
        return name;
    Suggestion suggestion = { .typed = name };
    image_suggest_functions(image, &suggestion);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, inlined);
    for (void *other; g_hash_table_iter_next(&iterator, &other, NULL);)
        suggestion_consider(&suggestion, other);
    return suggestion_best(&suggestion);
}

static bool fail_unknown(const Image *image, const char *option, const char *name, GError **error)
{
    g_autoptr(GHashTable) hosts = image_inlined_functions(image);
    const char *meant = find_meant(image, hosts, name);
    const char *host =
        meant && !image_find_symbol(image, meant) ? g_hash_table_lookup(hosts, meant) : NULL;
    g_autofree char *hint =
        host    ? g_strdup_printf("%s is always inlined, so it has no entry; mark it noinline, or "
                                     "name %s, which holds it",
                                  meant, host)
        : meant ? g_strdup_printf("did you mean '%s'?", meant)
                : g_strdup("a function that is always inlined has no entry; mark it noinline");
    return fail(error, FAILURE_INPUT, "%s: %s has no function called '%s'\nhint: %s", option,
                image_file(image, 0)->path, name, hint);
}

bool function_name_entries(const Image *image, const char *option, const char *name,
                           Entries *entries, GError **error)
{
    g_autoptr(GPtrArray) symbols = image_find_symbols(image, name);
    *entries = (Entries){ .name = name };
    for (size_t i = 0; i < symbols->len; i++) {
        const Symbol *symbol = symbols->pdata[i];
        /* The compiler's own pieces of a function are entered from the function itself. */
        bool is_piece = strstr(symbol->raw_name, ".part.") || strstr(symbol->raw_name, ".cold");
        if (!symbol->is_function || (is_piece && !g_str_equal(symbol->raw_name, name)))
            continue;
        if (entries->count == ENTRIES_MAX)
            return fail(error, FAILURE_INPUT,
                        "%s: more than %d functions are called '%s'\n"
                        "hint: give the linker's name for one, which `arm-none-eabi-nm` lists",
                        option, ENTRIES_MAX, name);
        entries->address[entries->count++] = symbol->range.address;
    }
    return entries->count > 0 || fail_unknown(image, option, name, error);
}

const char *function_name_shown(const Image *image, const Entries *entries)
{
    const Symbol *function = image_function_at(image, entries->address[0]);
    return function ? symbol_name(image, function) : entries->name;
}
