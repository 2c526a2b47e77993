#include "output/folded.h"

#include <string.h>

#include "output/number.h"
#include "output/writers.h"
#include "profile/view.h"

char *folded_name(const char *name)
{
    char *folded = g_strdelimit(g_strdup(name), ";", ':');
    size_t length = strlen(folded);
    /* Readers trim a frame, and take a number after a space for a second count. */
    char *space = strrchr(folded, ' ');
    if (space && space + 1 + strspn(space + 1, "0123456789.") == folded + length)
        *space = '_';
    /* They also skip a line that begins with "# ". */
    if (g_str_has_prefix(folded, " ") || g_str_has_prefix(folded, "# "))
        *strchr(folded, ' ') = '_';
    return folded;
}

static char *new_line(const Profile *profile, StackId id, const char *counts)
{
    const ProfileStack *stack = profile_stack(profile, id);
    g_autoptr(GString) line = g_string_new(NULL);
    for (size_t i = 0; i < stack->depth; i++) {
        g_string_append(line, profile_frame(profile, stack->frames[i])->name);
        g_string_append_c(line, i + 1 < stack->depth ? ';' : ' ');
    }
    return g_strconcat(line->str, counts, NULL);
}

static int compare_lines(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void write_sorted(GPtrArray *lines, FILE *stream)
{
    g_ptr_array_sort(lines, compare_lines);
    for (guint i = 0; i < lines->len; i++)
        fprintf(stream, "%s\n", (char *)g_ptr_array_index(lines, i));
}

static int compare_weights(gconstpointer left, gconstpointer right, gpointer profile)
{
    double a = profile_stack(profile, *(const StackId *)left)->weight;
    double b = profile_stack(profile, *(const StackId *)right)->weight;
    return (a < b) - (a > b);
}

/* At most `limit` of them, unless that is 0. */
static GArray *heaviest_stacks(Profile *profile, size_t limit)
{
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(StackId));
    for (StackId id = 0; id < profile_stack_count(profile); id++)
        if (profile_stack(profile, id)->weight > 0)
            g_array_append_val(ids, id);
    if (limit == 0 || ids->len <= limit)
        return ids;
    g_array_sort_with_data(ids, compare_weights, profile);
    return g_array_set_size(ids, limit);
}

void folded_write(const WriteRequest *request, FILE *stream)
{
    g_autoptr(Profile) view =
        view_new(request->profile, (Detail){ .inlines = request->inlines, .rename = folded_name });
    g_autoptr(GArray) ids = heaviest_stacks(view, request->style.max_rows);
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < ids->len; i++) {
        StackId id = g_array_index(ids, StackId, i);
        g_ptr_array_add(lines,
                        new_line(view, id, number_plain(profile_stack(view, id)->weight).text));
    }
    write_sorted(lines, stream);
}

void folded_write_pairs(const Profile *stacks, const double *before, const double *after,
                        FILE *stream)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    for (StackId id = 0; id < profile_stack_count(stacks); id++) {
        if (before[id] <= 0 && after[id] <= 0)
            continue;
        g_autofree char *counts =
            g_strconcat(number_plain(before[id]).text, " ", number_plain(after[id]).text, NULL);
        g_ptr_array_add(lines, new_line(stacks, id, counts));
    }
    write_sorted(lines, stream);
}
