#include "base/suggest.h"

#include <glib.h>
#include <stdbool.h>

enum { MAX_COMPARED_BYTES = 128, MIN_SUBSTRING_BYTES = 4 };

static bool same_letter(char a, char b)
{
    return g_ascii_tolower(a) == g_ascii_tolower(b);
}

/* Letters added, dropped, replaced or swapped with a neighbour, with case ignored. `to` is no
 * longer than MAX_COMPARED_BYTES. */
static size_t edit_distance(const char *from, const char *to)
{
    size_t rows[3][MAX_COMPARED_BYTES + 1] = { 0 };
    size_t from_length = strlen(from);
    size_t to_length = strlen(to);
    for (size_t j = 0; j <= to_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= from_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i - 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= to_length; j++) {
            size_t replaced = above[j - 1] + !same_letter(from[i - 1], to[j - 1]);
            row[j] = MIN(replaced, MIN(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && same_letter(from[i - 1], to[j - 2]) &&
                same_letter(from[i - 2], to[j - 1]))
                row[j] = MIN(row[j], rows[(i - 2) % 3][j - 2] + 1);
        }
    }
    return rows[from_length % 3][to_length];
}

/* As `fir` is of `app::fir` and of `app::fir<16>`. */
static bool is_last_part(const char *typed, const char *name)
{
    for (const char *scope = name; (scope = strstr(scope, "::")); scope += 2)
        if (g_str_has_prefix(scope + 2, typed) && strchr("<(", scope[2 + strlen(typed)]))
            return true;
    return false;
}

static void keep_shorter(const char **kept, const char *name)
{
    if (!*kept || strlen(name) < strlen(*kept))
        *kept = name;
}

void suggestion_consider(Suggestion *suggestion, const char *name)
{
    const char *typed = suggestion->typed;
    size_t length = strlen(typed);
    size_t tolerance = MAX(length / 3, MIN(length / 2, 2));
    if (length <= MAX_COMPARED_BYTES && strlen(name) <= length + tolerance) {
        size_t distance = edit_distance(name, typed);
        if (suggestion->nearest ? distance < suggestion->distance : distance <= tolerance) {
            suggestion->nearest = name;
            suggestion->distance = distance;
        }
    }
    if (length >= MIN_SUBSTRING_BYTES && strstr(name, typed))
        keep_shorter(&suggestion->containing, name);
    if (is_last_part(typed, name))
        keep_shorter(&suggestion->scoped, name);
}

const char *suggestion_best(const Suggestion *suggestion)
{
    if (suggestion->scoped)
        return suggestion->scoped;
    /* The start of one name is a better clue than two typos in a short other one. */
    bool is_prefix = suggestion->containing && suggestion->distance > 1 &&
                     g_str_has_prefix(suggestion->containing, suggestion->typed);
    return suggestion->nearest && !is_prefix ? suggestion->nearest : suggestion->containing;
}

char *suggestion_hint(const Suggestion *suggestion)
{
    const char *name = suggestion_best(suggestion);
    return name ? g_strdup_printf("hint: did you mean '%s'?\n", name) : g_strdup("");
}

char *suggestion_hint_among(const char *typed, const char *const *names)
{
    Suggestion suggestion = { .typed = typed };
    for (; *names; names++)
        suggestion_consider(&suggestion, *names);
    return suggestion_hint(&suggestion);
}
