#include "output/display.h"

#include <string.h>

#include "os/host.h"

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
