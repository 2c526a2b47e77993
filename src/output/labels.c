#include "output/labels.h"

#include <string.h>

#include "profile/namesakes.h"
#include "profile/origin.h"
#include "profile/short_name.h"

/* Where it takes more to tell two functions apart, they get numbers instead. */
enum { MAX_LENGTHENED_BYTES = 64 };

typedef struct {
    const char *name;
    const char *qualifier; /* "" unless it has namesakes */
    char *text;
    NameParts parts;
    bool is_library;
    bool is_async;
} Label;

struct Labels {
    GHashTable *by_name;  /* with the qualifier */
    Namesakes *namesakes; /* or NULL */
};

static void label_free(void *label)
{
    g_free(((Label *)label)->text);
    g_free(label);
}

static bool knows_files(const Profile *profile)
{
    for (FrameId id = 0; id < profile_frame_count(profile); id++)
        if (profile_frame(profile, id)->file)
            return true;
    return false;
}

/* One line of the user's makes a function theirs. Code with no source came ready built. */
static void add_frame(Labels *labels, const ProfileFrame *frame, bool files_known)
{
    const char *whole = labels_whole_name(labels, frame);
    Label *label = g_hash_table_lookup(labels->by_name, whole);
    if (!label) {
        label = g_new(Label, 1);
        *label = (Label){ frame->name, whole + strlen(frame->name), .is_library = true };
        g_hash_table_insert(labels->by_name, (void *)(uintptr_t)whole, label);
    }
    if (frame->role != ROLE_FUNCTION)
        label->parts = KEEP_ALL;
    label->is_library = label->is_library && frame->role == ROLE_FUNCTION &&
                        ((files_known && !frame->file) || frame_is_library(frame));
}

/* Only its body runs for long, so an async function is a closure whose function is not seen,
 * or is one that embassy made of a task. */
static bool is_async(const Labels *labels, const char *name)
{
    size_t length = strlen(name);
    for (size_t i = 0, parent;
         i < MAX_CLOSURE_NESTING && (parent = closure_parent_length(name, length)); i++)
        length = parent;
    g_autofree char *function = g_strndup(name, length);
    bool is_task = strstr(function, "::__") && (g_str_has_suffix(function, "_task") ||
                                                g_str_has_suffix(function, "_task_inner_function"));
    return name[length] && (is_task || !g_hash_table_contains(labels->by_name, function));
}

/* Users know their own functions and memcpy, but a bare `with` or `write` could be anybody's. */
static bool needs_scope(const Label *label)
{
    return label->is_library && !g_str_has_prefix(label->name, "compiler_builtins::");
}

static char *spell(const Label *label, NameParts parts)
{
    g_autofree char *name = short_name(label->name, label->parts | parts, label->is_async);
    return g_strconcat(name, label->qualifier, NULL);
}

/* The label with `parts` too, or as it is if that would be too long. An async body keeps its
 * function's name, and what only starts it gives way. */
static char *lengthened(const Label *label, NameParts parts)
{
    g_autofree char *text = spell(label, parts);
    bool stays = strlen(text) - strlen(label->qualifier) > MAX_LENGTHENED_BYTES ||
                 (label->is_async && parts == KEEP_ALL);
    return g_strdup(stays ? label->text : text);
}

static bool tells_apart(const GPtrArray *alike, NameParts parts)
{
    g_autofree char *first = lengthened(alike->pdata[0], parts);
    for (guint i = 1; i < alike->len; i++) {
        g_autofree char *text = lengthened(alike->pdata[i], parts);
        if (!g_str_equal(first, text))
            return true;
    }
    return false;
}

/* Gives labels that are alike the first part in which they differ. False if there is none. */
static bool lengthen(const GPtrArray *alike)
{
    NameParts parts = KEEP_SCOPE;
    while (parts <= KEEP_ALL && !tells_apart(alike, parts))
        parts <<= 1;
    for (guint i = 0; i < alike->len && parts <= KEEP_ALL; i++) {
        Label *label = alike->pdata[i];
        char *text = lengthened(label, parts);
        if (!g_str_equal(text, label->text))
            label->parts |= parts;
        g_free(label->text);
        label->text = text;
    }
    return parts <= KEEP_ALL;
}

static bool number(const GPtrArray *alike)
{
    for (guint i = 0; i < alike->len; i++) {
        Label *label = alike->pdata[i];
        g_autofree char *plain = label->text;
        label->text = g_strdup_printf("%s #%u", plain, i + 1);
    }
    return true;
}

/* Calls `change` for each group of labels that are alike, until it changes none. */
static void separate(const GList *all, bool (*change)(const GPtrArray *alike))
{
    for (bool changed = true; changed;) {
        g_autoptr(GHashTable) by_text = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                              (GDestroyNotify)g_ptr_array_unref);
        for (const GList *link = all; link; link = link->next) {
            const char *text = ((const Label *)link->data)->text;
            if (!g_hash_table_contains(by_text, text))
                g_hash_table_insert(by_text, g_strdup(text), g_ptr_array_new());
            g_ptr_array_add(g_hash_table_lookup(by_text, text), link->data);
        }
        changed = false;
        g_autoptr(GList) groups = g_hash_table_get_values(by_text);
        for (const GList *group = groups; group; group = group->next)
            changed |= ((const GPtrArray *)group->data)->len > 1 && change(group->data);
    }
}

static int compare_names(gconstpointer left, gconstpointer right)
{
    const Label *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : strcmp(a->qualifier, b->qualifier);
}

Labels *labels_new(const Profile *profile, Detail detail)
{
    Labels *labels = g_new(Labels, 1);
    labels->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, label_free);
    labels->namesakes = detail.qualify ? namesakes_new(profile) : NULL;
    bool files_known = knows_files(profile);
    for (FrameId id = 0; id < profile_frame_count(profile); id++)
        if (view_keeps(profile_frame(profile, id), detail))
            add_frame(labels, profile_frame(profile, id), files_known);

    g_autoptr(GList) all = g_list_sort(g_hash_table_get_values(labels->by_name), compare_names);
    for (const GList *link = all; link; link = link->next) {
        Label *label = link->data;
        label->is_async = is_async(labels, label->name);
        label->parts |= needs_scope(label) ? KEEP_SCOPE : 0;
        label->text = spell(label, 0);
    }
    separate(all, lengthen);
    separate(all, number);
    return labels;
}

void labels_free(Labels *labels)
{
    if (!labels)
        return;
    g_hash_table_unref(labels->by_name);
    namesakes_free(labels->namesakes);
    g_free(labels);
}

const char *labels_whole_name(const Labels *labels, const ProfileFrame *frame)
{
    return namesakes_qualify(labels->namesakes, frame);
}

const char *labels_get(const Labels *labels, const char *name)
{
    const Label *label = g_hash_table_lookup(labels->by_name, name);
    return label ? label->text : name;
}

const char *labels_of_frame(const Labels *labels, const ProfileFrame *frame)
{
    return labels_get(labels, labels_whole_name(labels, frame));
}

bool labels_is_library(const Labels *labels, const char *name)
{
    const Label *label = g_hash_table_lookup(labels->by_name, name);
    return label && label->is_library;
}
