#include "base/text.h"

#include <glib.h>
#include <stdbool.h>

enum { REPLACEMENT_CHARACTER = 0xFFFD };

/* Also those that break a line or turn its direction, and the two that XML forbids. */
static bool is_control(gunichar character)
{
    return g_unichar_iscntrl(character) || (character >= 0x2028 && character <= 0x202E) ||
           (character >= 0x2066 && character <= 0x2069) || character == 0xFFFE ||
           character == 0xFFFF;
}

static char *replace_controls(const char *text, bool keeps_layout)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *printable = g_string_new(NULL);
    for (const char *at = valid; *at; at = g_utf8_find_next_char(at, NULL)) {
        gunichar character = g_utf8_get_char(at);
        if (is_control(character) && !(keeps_layout && (character == '\n' || character == '\t')))
            character = REPLACEMENT_CHARACTER;
        g_string_append_unichar(printable, character);
    }
    return g_string_free(printable, FALSE);
}

char *text_printable(const char *text)
{
    return replace_controls(text, false);
}

char *text_printable_lines(const char *text)
{
    return replace_controls(text, true);
}

char *text_join(const char *const *words, const char *separator)
{
    GString *joined = g_string_new(NULL);
    for (size_t i = 0; words[i]; i++)
        g_string_append_printf(joined, "%s%s", i ? separator : "", words[i]);
    return g_string_free(joined, FALSE);
}

int text_index(const char *const *words, const char *word)
{
    for (int i = 0; words[i]; i++)
        if (g_strcmp0(words[i], word) == 0)
            return i;
    return 0;
}
