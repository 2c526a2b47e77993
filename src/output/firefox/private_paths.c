#include "output/firefox/private_paths.h"

#include <stdbool.h>

/* Clang names a lambda by its place, so a function's name can hold a path too. */
char *without_home(const char *text)
{
    if (!strpbrk(text, "/\\"))
        return g_strdup(text);
    g_autoptr(GRegex) home =
        g_regex_new("(?<![^ (<])[^ (<]*?[/\\\\](home|Users)[/\\\\][^/\\\\]+[/\\\\]", 0, 0, NULL);
    char *rest = g_regex_replace_literal(home, text, -1, 0, "", 0, NULL);
    return rest ? rest : g_strdup(text);
}

/* The end of `path` that has one more folder than `end`; all of it if there is none. */
static const char *longer_end(const char *path, const char *end)
{
    if (end > path)
        end--;
    while (end > path && end[-1] != '/')
        end--;
    return end;
}

static void count_ends(GHashTable *counts, char *path)
{
    for (const char *end = path + strlen(path); end > path;) {
        end = longer_end(path, end);
        unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, end));
        g_hash_table_insert(counts, path + (end - path), GUINT_TO_POINTER(count + 1));
    }
}

GPtrArray *shortest_path_ends(const GPtrArray *paths)
{
    g_autoptr(GPtrArray) cleaned = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < paths->len; i++) {
        g_ptr_array_add(cleaned, g_strdelimit(without_home(paths->pdata[i]), "\\", '/'));
        count_ends(counts, cleaned->pdata[i]);
    }
    GPtrArray *ends = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < cleaned->len; i++) {
        const char *path = cleaned->pdata[i], *end = longer_end(path, path + strlen(path));
        while (end > path && GPOINTER_TO_UINT(g_hash_table_lookup(counts, end)) > 1)
            end = longer_end(path, end);
        g_ptr_array_add(ends, g_strdup(end));
    }
    return ends;
}
