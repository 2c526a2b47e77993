#include "commands/stack/bytes.h"

#include <glib.h>

bool parse_number(const char *text, uint32_t *value)
{
    size_t length = strlen(text);
    bool is_hex = g_ascii_strncasecmp(text, "0x", 2) == 0;
    unsigned factor = length > 0 && g_ascii_toupper(text[length - 1]) == 'K' ? 1024 : 1;
    g_autofree char *digits = g_strndup(text, length - (factor > 1));
    guint64 number;
    if (!g_ascii_string_to_unsigned(digits + 2 * is_hex, is_hex ? 16 : 10, 0, UINT32_MAX / factor,
                                    &number, NULL))
        return false;
    *value = (uint32_t)number * factor;
    return true;
}
