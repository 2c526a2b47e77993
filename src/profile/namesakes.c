#include "profile/namesakes.h"

#include <string.h>

/* A place is easier to read than parameters that are longer. */
enum { MAX_PARAMETER_BYTES = 40 };

/* No program has more functions of one name, and they are compared in pairs. */
enum { MAX_NAMESAKES = 1000 };

typedef struct {
    Definition definition;
    char *path; /* of its file, in plain form; "" if unknown */
    char *qualified;
} Function;

struct Namesakes {
    GHashTable *by_name; /* to a GArray of Function */
};

/* Units reach one header by many ways, such as "uart/../inc/ring.h" and "inc\ring.h". */
static char *plain_path(const char *file)
{
    g_autofree char *slashed = file ? g_strdelimit(g_strdup(file), "\\", '/') : NULL;
    return file ? g_canonicalize_filename(slashed, "/") : g_strdup("");
}

static Function function_new(Definition definition)
{
    return (Function){ definition, plain_path(definition.file), NULL };
}

static void function_clear(void *function)
{
    g_free(((Function *)function)->path);
    g_free(((Function *)function)->qualified);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Function, function_clear)

static bool is_compiled_alone(const char *path)
{
    static const char *const EXTENSIONS[] = { ".c", ".cc", ".cpp", ".cxx", ".C", ".s", ".S", NULL };
    const char *extension = strrchr(path, '.');
    return extension && g_strv_contains(EXTENSIONS, extension);
}

/* A library that came ready built has seen its headers, or Rust's core, in another folder. */
static bool share_file(const Function *a, const Function *b)
{
    return g_str_equal(a->path, b->path) ||
           (a->definition.line == b->definition.line && !is_compiled_alone(a->path) &&
            g_str_has_suffix(b->path, strrchr(a->path, '/')));
}

static bool may_be_same(const Function *a, const Function *b)
{
    const Definition *first = &a->definition, *second = &b->definition;
    if (first->file && second->file && !share_file(a, b))
        return false;
    if (first->parameters && second->parameters)
        return g_str_equal(first->parameters, second->parameters);
    return !first->line || !second->line || first->line == second->line;
}

bool frames_share_function(const ProfileFrame *a, const ProfileFrame *b)
{
    if (g_strcmp0(a->name, b->name) != 0)
        return false;
    g_auto(Function) first = function_new(a->definition), second = function_new(b->definition);
    return may_be_same(&first, &second);
}

static bool path_ends_in(const char *path, const char *end)
{
    return g_str_has_suffix(path, end) && strlen(path) > strlen(end) &&
           path[strlen(path) - strlen(end) - 1] == '/';
}

bool qualifier_fits(const char *qualifier, const Definition *definition)
{
    if (definition->parameters && g_str_has_prefix(qualifier, definition->parameters))
        qualifier += strlen(definition->parameters);
    if (!g_str_has_prefix(qualifier, " (") || !g_str_has_suffix(qualifier, ")"))
        return !*qualifier;
    g_autofree char *place = g_strndup(qualifier + strlen(" ("), strlen(qualifier) - strlen(" ()"));
    g_autofree char *path = plain_path(definition->file);
    g_autofree char *with_line = g_strdup_printf("%s:%u", path, definition->line);
    return path_ends_in(path, place) || path_ends_in(with_line, place);
}

static Function *function_at(const GArray *group, guint index)
{
    return &g_array_index(group, Function, index);
}

/* How many of `group` the frame may be of, and the first of them. */
static guint find(const GArray *group, const ProfileFrame *frame, const Function **found)
{
    g_auto(Function) wanted = function_new(frame->definition);
    guint count = 0;
    for (guint i = group->len; i-- > 0;) {
        if (may_be_same(function_at(group, i), &wanted)) {
            *found = function_at(group, i);
            count++;
        }
    }
    return count;
}

static void add_frame(Namesakes *namesakes, const ProfileFrame *frame)
{
    GArray *group = g_hash_table_lookup(namesakes->by_name, frame->name);
    if (!group) {
        group = g_array_new(FALSE, FALSE, sizeof(Function));
        g_array_set_clear_func(group, function_clear);
        g_hash_table_insert(namesakes->by_name, (void *)(uintptr_t)frame->name, group);
    }
    const Function *known;
    if (group->len < MAX_NAMESAKES && find(group, frame, &known) == 0) {
        Function function = function_new(frame->definition);
        g_array_append_val(group, function);
    }
}

/* The shortest end of its path that no other file of the group has. */
static const char *distinct_end(const GArray *group, const Function *function)
{
    const char *path = function->path, *slash = strrchr(path, '/');
    for (guint i = 0; i < group->len; i++) {
        const char *other = function_at(group, i)->path;
        while (slash > path && !g_str_equal(other, path) && g_str_has_suffix(other, slash))
            slash = g_strrstr_len(path, slash - path, "/");
    }
    return slash + 1;
}

static char *qualified_name(const char *name, const GArray *group, const Function *function)
{
    const Definition *own = &function->definition;
    bool parameters_tell = own->parameters, file_tells = true, line_tells = true;
    for (guint i = 0; i < group->len; i++) {
        const Function *other = function_at(group, i);
        if (other == function)
            continue;
        const char *parameters = other->definition.parameters;
        bool shares_file = g_str_equal(other->path, function->path);
        parameters_tell &= parameters && g_strcmp0(parameters, own->parameters) != 0;
        file_tells &= !shares_file;
        line_tells &= !shares_file || other->definition.line != own->line;
    }
    if (!own->file || (parameters_tell && strlen(own->parameters) <= MAX_PARAMETER_BYTES))
        return g_strconcat(name, own->parameters, NULL);
    const char *file = distinct_end(group, function);
    if (file_tells)
        return g_strdup_printf("%s (%s)", name, file);
    if (line_tells)
        return g_strdup_printf("%s (%s:%u)", name, file, own->line);
    /* A macro or a template has defined several on one line. */
    return parameters_tell
               ? g_strconcat(name, own->parameters, NULL)
               : g_strdup_printf("%s%s (%s:%u)", name, own->parameters ? own->parameters : "", file,
                                 own->line);
}

static void qualify_group(void *name, void *functions, void *data G_GNUC_UNUSED)
{
    const GArray *group = functions;
    for (guint i = 0; group->len > 1 && i < group->len; i++)
        function_at(group, i)->qualified = qualified_name(name, group, function_at(group, i));
}

static int known_parts(const Definition *definition)
{
    return !!definition->file + !!definition->parameters;
}

Namesakes *namesakes_new(const Profile *profile)
{
    const Profile *whole = profile_unfiltered(profile);
    Namesakes *namesakes = g_new(Namesakes, 1);
    namesakes->by_name =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_array_unref);
    /* Among samples of several builds, a function that has moved would pass for two. */
    if (profile_weight(whole) > 0 && !profile_run(whole)->elf_id)
        return namesakes;
    /* The best known come first, or a vague one would stand for several. */
    for (int parts = 2; parts > 0; parts--)
        for (FrameId id = 0; id < profile_frame_count(whole); id++)
            if (known_parts(&profile_frame(whole, id)->definition) == parts)
                add_frame(namesakes, profile_frame(whole, id));
    g_hash_table_foreach(namesakes->by_name, qualify_group, NULL);
    return namesakes;
}

void namesakes_free(Namesakes *namesakes)
{
    if (!namesakes)
        return;
    g_hash_table_unref(namesakes->by_name);
    g_free(namesakes);
}

const char *namesakes_qualify(const Namesakes *namesakes, const ProfileFrame *frame)
{
    const GArray *group = namesakes ? g_hash_table_lookup(namesakes->by_name, frame->name) : NULL;
    const Function *function = NULL;
    bool is_one_of_several = group && group->len > 1 && find(group, frame, &function) == 1;
    return is_one_of_several ? function->qualified : frame->name;
}
