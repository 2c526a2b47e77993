#include "profile/names.h"

#include <glib.h>

/* Rust's `<Type as Trait>::method` gives `Type::method`. */
static char *without_arguments(const char *name)
{
    GString *plain = g_string_new(NULL);
    bool is_in_type = *name == '<';
    unsigned depth = 0;
    for (const char *rest = name + is_in_type; *rest; rest++) {
        if (is_in_type && depth == 0 && g_str_has_prefix(rest, " as ")) {
            is_in_type = false;
            depth = 1;
        } else if (depth == 0 && g_str_has_prefix(rest, "operator")) {
            g_string_append(plain, rest);
            break;
        } else if (*rest == '<') {
            depth++;
        } else if (*rest == '>') {
            depth -= depth > 0;
        } else if (depth == 0) {
            g_string_append_c(plain, *rest);
        }
    }
    return g_string_free(plain, FALSE);
}

static bool ends_in(const char *name, const char *typed)
{
    if (!g_str_has_suffix(name, typed))
        return false;
    size_t start = strlen(name) - strlen(typed);
    return start == 0 || name[start - 1] == ':';
}

bool name_answers_to(const char *name, const char *typed)
{
    g_autofree char *plain = without_arguments(name);
    return ends_in(name, typed) || ends_in(plain, typed);
}
