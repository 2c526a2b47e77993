#include "output/display.h"

#include <string.h>

#include "os/host.h"

enum { MAX_WHOLE_NAME_BYTES = 60, MAX_KEPT_LEVELS = 3 };

/* The length of a token at `at` whose angle brackets are not brackets, or 0. */
static size_t operator_length(const char *at)
{
    if (g_str_has_prefix(at, "operator"))
        return strlen("operator") + strspn(at + strlen("operator"), "<=>");
    return g_str_has_prefix(at, "->") ? strlen("->") : 0;
}

/* Brackets that follow no name are the name, as in Rust's <T as Trait> and GCC's <lambda()>. */
static bool opens_arguments(const char *name, const char *at)
{
    if (at == name)
        return false;
    return at[-1] != ':' || !(g_str_has_prefix(at, "<lambda") || g_str_has_prefix(at, "<impl "));
}

/* NULL if the brackets do not match. */
static char *keep_levels(const char *name, unsigned kept)
{
    g_autoptr(GString) brief = g_string_new(NULL);
    unsigned depth = 0, hidden_from = 0;
    for (const char *at = name; *at;) {
        size_t token = operator_length(at), length = MAX(token, 1);
        bool opens = *at == '<', closes = *at == '>';
        if (closes && depth == 0)
            return NULL;
        if (closes && depth-- == hidden_from)
            hidden_from = 0;
        if (!hidden_from)
            g_string_append_len(brief, at, (gssize)length);
        if (opens && ++depth > kept && !hidden_from && opens_arguments(name, at)) {
            hidden_from = depth;
            g_string_append(brief, "\u2026");
        }
        at += length;
    }
    return depth == 0 ? g_strdup(brief->str) : NULL;
}

char *brief_name(const char *name)
{
    char *brief = g_strdup(name);
    for (int kept = MAX_KEPT_LEVELS; kept >= 0 && strlen(brief) > MAX_WHOLE_NAME_BYTES; kept--) {
        char *shorter = keep_levels(name, (unsigned)kept);
        if (!shorter)
            break;
        g_free(brief);
        brief = shorter;
    }
    return brief;
}

static size_t width_at(const char *text)
{
    gunichar character = g_utf8_get_char(text);
    return g_unichar_iszerowidth(character) ? 0 : g_unichar_iswide(character) ? 2 : 1;
}

size_t columns_of(const char *text)
{
    size_t columns = 0;
    for (const char *at = text; *at; at = g_utf8_find_next_char(at, NULL))
        columns += width_at(at);
    return columns;
}

size_t columns_fit(const char *text, size_t columns)
{
    const char *at = text;
    for (; *at && width_at(at) <= columns; at = g_utf8_find_next_char(at, NULL))
        columns -= width_at(at);
    return at - text;
}

bool colour_wanted(FILE *stream)
{
    const char *no_color = g_getenv("NO_COLOR");
    return host_is_terminal(stream) && !(no_color && *no_color) &&
           g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

void colour_append(GString *out, Tone tone, const char *text)
{
    static const int codes[] = {
        [TONE_HEADING] = 1, [TONE_GOOD] = 32, [TONE_WARNING] = 33, [TONE_BAD] = 31
    };
    if (tone == TONE_PLAIN)
        g_string_append(out, text);
    else
        g_string_append_printf(out, "\033[%dm%s\033[m", codes[tone], text);
}
