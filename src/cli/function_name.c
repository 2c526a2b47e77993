#include "cli/function_name.h"

#include "base/suggest.h"
#include "elf/source.h"
#include "output/named_functions.h"
#include "profile/names.h"
#include "profile/symbolizer.h"

/* A new set of the names of all functions, inlined ones too. */
static GHashTable *list_functions(const Image *image)
{
    GHashTable *names = image_inlined_functions(image);
    size_t count;
    const Symbol *functions = image_functions(image, &count);
    for (size_t i = 0; i < count; i++)
        g_hash_table_add(names, (void *)(uintptr_t)symbol_name(image, &functions[i]));
    return names;
}

bool function_name_expand(const Image *image, const char *option, const char **name, GError **error)
{
    if (image_find_symbol(image, *name))
        return true;
    g_autoptr(GHashTable) known = list_functions(image);
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(known), (GCompareFunc)strcmp);
    g_autoptr(Profile) all = profile_new();
    for (const GList *link = names; link; link = link->next)
        profile_intern_frame(all, (ProfileFrame){ .name = link->data });
    g_autoptr(Labels) labels = labels_new(all, (Detail){ .inlines = true });
    g_autoptr(GPtrArray) meant = named_functions(all, labels, *name);
    if (meant->len > 1)
        return fail(error, FAILURE_INPUT,
                    "%s: '%s' fits %u functions\nhint: give more of the name, as in '%s' or '%s'",
                    option, *name, meant->len, labels_of_frame(labels, meant->pdata[0]),
                    labels_of_frame(labels, meant->pdata[1]));
    const ProfileFrame *frame = meant->len == 1 ? meant->pdata[0] : NULL;
    void *whole;
    if (frame && g_hash_table_lookup_extended(known, frame->name, &whole, NULL))
        *name = whole;
    return true;
}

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

/* A new array of the Symbols that a name such as `init (uart.c)` or `filter(int)` stands for. */
static GPtrArray *find_qualified(const Image *image, const char *typed)
{
    GPtrArray *symbols = g_ptr_array_new();
    size_t count;
    const Symbol *functions = image_functions(image, &count);
    for (size_t i = 0; i < count; i++) {
        ProfileFrame frame = symbolizer_function(image, functions[i].range.address);
        if (frame_answers_to(&frame, typed))
            g_ptr_array_add(symbols, (void *)(uintptr_t)&functions[i]);
    }
    return symbols;
}

static bool have_one_name(const Image *image, const char *option, const char *typed,
                          const GPtrArray *symbols, GError **error)
{
    for (guint i = 1; i < symbols->len; i++) {
        const char *first = symbol_name(image, symbols->pdata[0]);
        const char *other = symbol_name(image, symbols->pdata[i]);
        if (!g_str_equal(first, other))
            return fail(error, FAILURE_INPUT,
                        "%s: '%s' fits both %s and %s\nhint: give more of the name", option, typed,
                        first, other);
    }
    return true;
}

bool function_name_entries(const Image *image, const char *option, const char *name,
                           Entries *entries, GError **error)
{
    if (!function_name_expand(image, option, &name, error))
        return false;
    bool is_qualified = strchr(name, '(') && !image_find_symbol(image, name);
    g_autoptr(GPtrArray) symbols =
        is_qualified ? find_qualified(image, name) : image_find_symbols(image, name);
    if (is_qualified && !have_one_name(image, option, name, symbols, error))
        return false;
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
