#include "profile/short_name.h"

#include <string.h>

#include "profile/origin.h"

/* A template with no scope keeps its arguments up to this length. */
enum { MAX_PLAIN_BYTES = 40 };

static const char OPERATOR[] = "operator";

static bool is_word_character(char character)
{
    return g_ascii_isalnum(character) || character == '_' || (character & 0x80);
}

/* The end of a word, of an operator's name, or else of one character. */
static const char *skip_word(const char *at)
{
    const char *end = at;
    while (is_word_character(*end))
        end++;
    if (end == at)
        return at + 1 + (g_str_has_prefix(at, "->") || g_str_has_prefix(at, "::"));
    if (end != at + strlen(OPERATOR) || !g_str_has_prefix(at, OPERATOR))
        return end;
    return end + (g_str_has_prefix(end, "()") ? 2 : strspn(end, "<=>"));
}

/* As skip_word(), but takes brackets with all that is in them. NULL if they do not match. */
static const char *skip_token(const char *at)
{
    long depth = 0;
    do {
        if (!*at)
            return NULL;
        depth += (strchr("<([{", *at) != NULL) - (strchr(">)]}", *at) != NULL);
        at = skip_word(at);
    } while (depth > 0);
    return depth == 0 ? at : NULL;
}

/* Rust's f::<T> is one part, but its m::<impl T> two. */
static bool is_separator(const char *at)
{
    return g_str_has_prefix(at, "::") && (at[2] != '<' || g_str_has_prefix(at, "::<impl "));
}

/* The scopes of `name`, and then the function. NULL if it is no such name. */
static GPtrArray *split_scopes(const char *name)
{
    g_autoptr(GPtrArray) scopes = g_ptr_array_new_with_free_func(g_free);
    const char *start = name;
    /* The type of a conversion operator may have scopes of its own. */
    for (const char *at = name; *at && !g_str_has_prefix(at, "operator ");) {
        if (is_separator(at)) {
            g_ptr_array_add(scopes, g_strndup(start, at - start));
            start = at + strlen("::");
        }
        if (!(at = skip_token(at)))
            return NULL;
    }
    g_ptr_array_add(scopes, g_strdup(start));
    return *start ? g_steal_pointer(&scopes) : NULL;
}

/* The attributes of embassy and cortex-m-rt rename the function that they stand on. Restores the
 * name that ends `text` from `start` on, and returns false if it is no such name. */
static bool restore_written_name(GString *text, size_t start)
{
    static const struct {
        const char *prefix, *suffix;
    } WRAPPINGS[] = {
        { "__", "_task_inner_function" },
        { "__", "_task" },
        { "__embassy_", "" },
        { "__cortex_m_rt_", "" },
    };
    size_t whole = text->len;
    for (size_t i = 0; i < G_N_ELEMENTS(WRAPPINGS); i++) {
        size_t prefix = strlen(WRAPPINGS[i].prefix), suffix = strlen(WRAPPINGS[i].suffix);
        if (text->len > start + prefix + suffix &&
            g_str_has_prefix(text->str + start, WRAPPINGS[i].prefix) &&
            g_str_has_suffix(text->str, WRAPPINGS[i].suffix))
            g_string_erase(g_string_truncate(text, text->len - suffix), (gssize)start,
                           (gssize)prefix);
    }
    return text->len < whole;
}

/* Copies `text` without the paths in it, and with arguments only `levels` deep. */
static void append_plain(GString *out, const char *text, NameParts parts, unsigned levels)
{
    size_t path_start = out->len;
    for (const char *at = text, *end; *at; at = end) {
        end = skip_token(at);
        end = end ? end : at + strlen(at);
        bool is_group = strchr("<([", *at) && end - at >= 2;
        bool is_arguments = is_group && *at != '[' && at > text && !strchr(" &*", at[-1]);
        if (g_str_has_prefix(at, "::{")) {
            /* The type of a task's future goes by the task, and another closure by its function. */
            const char *after = skip_token(end);
            if (after && restore_written_name(out, path_start))
                end = after;
            else
                g_string_append(out, "::");
        } else if (is_separator(at) && !(parts & KEEP_PATHS)) {
            g_string_truncate(out, path_start);
        } else if (is_group && levels > 0) {
            g_autofree char *inside = g_strndup(at + 1, end - at - 2);
            g_string_append_c(out, *at);
            append_plain(out, g_strchomp(inside), parts, levels - 1);
            g_string_append_c(out, end[-1]);
        } else if (!is_arguments && (is_separator(at) || !g_str_has_prefix(at, "::"))) {
            g_string_append_len(out, at, end - at);
        }
        if (strchr(" &*,", *at))
            path_start = out->len;
    }
}

/* `kind` is KEEP_TYPE_ARGUMENTS or KEEP_OWN_ARGUMENTS. */
static unsigned argument_levels(NameParts parts, NameParts kind)
{
    return parts & KEEP_INNER_ARGUMENTS ? 3 : parts & kind ? 1 : 0;
}

static const char *find_outside_brackets(const char *text, const char *wanted)
{
    while (text && *text && !g_str_has_prefix(text, wanted))
        text = skip_token(text);
    return text && *text ? text : NULL;
}

/* For Rust's <Type>, <Type as Trait>, <impl Type> and <impl Trait for Type>. */
static void append_impl(GString *out, const char *scope, NameParts parts)
{
    const char *start = scope + (g_str_has_prefix(scope, "<impl ") ? strlen("<impl ") : 1);
    g_autofree char *inside = g_strndup(start, strlen(start) - 1);
    const char *as = find_outside_brackets(inside, " as ");
    const char *target = find_outside_brackets(inside, " for ");
    g_autofree char *type = as       ? g_strndup(inside, as - inside)
                            : target ? g_strdup(target + strlen(" for "))
                                     : g_strdup(inside);
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GPtrArray) path = split_scopes(type);
    bool keeps_module = (parts & (KEEP_TWO_SCOPES | KEEP_TRAIT | KEEP_PATHS)) == KEEP_TWO_SCOPES;
    if (keeps_module && path && path->len > 1 && is_word_character(*type))
        g_string_printf(text, "%s::", (const char *)path->pdata[path->len - 2]);
    append_plain(text, parts & KEEP_TRAIT ? inside : type, parts,
                 argument_levels(parts, KEEP_TYPE_ARGUMENTS));
    bool is_bare = is_word_character(*text->str) && !find_outside_brackets(text->str, " ");
    g_string_append_printf(out, is_bare ? "%s" : "<%s>", text->str);
}

/* A method means little without its type, and nor does an operator. */
static guint scopes_needed(const GPtrArray *scopes, NameParts parts)
{
    if (parts & KEEP_PATHS || scopes->len == 1)
        return scopes->len;
    const char *scope = scopes->pdata[scopes->len - 2], *function = scopes->pdata[scopes->len - 1];
    bool is_method = g_ascii_isupper(*scope) || strchr(scope, '<') || *function == '~' ||
                     g_str_has_prefix(function, OPERATOR);
    return parts & KEEP_TWO_SCOPES ? MIN(scopes->len, 3) : parts & KEEP_SCOPE || is_method ? 2 : 1;
}

/* False if `name` cannot be taken apart. */
static bool append_function(GString *out, const char *name, NameParts parts)
{
    g_autoptr(GPtrArray) scopes = split_scopes(name);
    if (!scopes)
        return false;
    if (scopes->len == 1 && (strlen(name) <= MAX_PLAIN_BYTES || !g_str_has_suffix(name, ">"))) {
        g_string_append(out, name);
        return true;
    }
    if (scopes->len > 2 && g_str_has_suffix(scopes->pdata[scopes->len - 1], "_task_inner_function"))
        g_ptr_array_remove_index(scopes, scopes->len - 2);
    for (guint i = scopes->len - scopes_needed(scopes, parts); i + 1 < scopes->len; i++) {
        const char *scope = scopes->pdata[i];
        if (*scope == '<' && g_str_has_suffix(scope, ">"))
            append_impl(out, scope, parts);
        else
            append_plain(out, scope, parts, argument_levels(parts, KEEP_TYPE_ARGUMENTS));
        g_string_append(out, "::");
    }
    size_t start = out->len;
    append_plain(out, scopes->pdata[scopes->len - 1], parts,
                 argument_levels(parts, KEEP_OWN_ARGUMENTS));
    restore_written_name(out, start);
    return out->len > 0;
}

/* Such as ::{closure} or ::{lambda#2}, for what follows a function's name. */
static void append_closure(GString *out, const char *closure, size_t length, bool is_async)
{
    bool is_lambda = closure[length - 1] != '}';
    const char *number = g_strrstr_len(closure, (gssize)length, "#");
    if (is_lambda || !is_async)
        g_string_append_printf(out, "::{%s%.*s}", is_lambda ? "lambda" : "closure",
                               number ? (int)strspn(number, "#0123456789") : 0,
                               number ? number : "");
}

char *short_name(const char *name, NameParts parts, bool is_async)
{
    size_t ends[MAX_CLOSURE_NESTING + 1] = { strlen(name) }, nesting = 0;
    for (size_t parent;
         nesting < MAX_CLOSURE_NESTING && (parent = closure_parent_length(name, ends[nesting]));)
        ends[++nesting] = parent;
    g_autofree char *function = g_strndup(name, ends[nesting]);
    g_autoptr(GString) out = g_string_new(NULL);
    if (parts & KEEP_ALL || !append_function(out, function, parts))
        return g_strdup(name);
    for (size_t i = nesting; i > 0; i--)
        append_closure(out, name + ends[i], ends[i - 1] - ends[i], is_async && i == nesting);
    return g_strdup(out->str);
}
