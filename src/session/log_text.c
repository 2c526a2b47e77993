#include "session/log_text.h"

#include <string.h>

enum { ESCAPE = 0x1B, SWITCH_TERMINAL = 0xFF, MAX_LINE_BYTES = 2048 };

/* A tenth of random bytes are such that text has no use for them. */
enum { BYTES_FOR_EACH_BINARY_ONE = 25 };

/* strchr() also finds a NUL, which much firmware sends along with its strings. */
static bool is_binary(uint8_t byte)
{
    return byte < ' ' && !strchr("\a\b\t\n\f\r\033", byte);
}

static void end_line(LogText *text, GString *lines)
{
    g_string_append_printf(lines, "%s\n", text->line->str);
    g_string_truncate(text->line, 0);
}

/* False if `byte` is for a terminal, and not for a reader. */
static bool is_shown(LogText *text, uint8_t byte)
{
    if (byte == ESCAPE || byte == SWITCH_TERMINAL) {
        text->state = byte == ESCAPE ? LOG_ESCAPE : LOG_TERMINAL;
        return false;
    }
    if (text->state == LOG_PLAIN || byte < ' ') {
        text->state = LOG_PLAIN;
        return byte != '\0' && byte != '\r';
    }
    bool goes_on =
        text->state == LOG_ESCAPE ? byte == '[' : text->state == LOG_SEQUENCE && byte < '@';
    text->state = goes_on ? LOG_SEQUENCE : LOG_PLAIN;
    return false;
}

bool log_text_add(LogText *text, const uint8_t *bytes, size_t size, GString *lines)
{
    text->bytes += size;
    for (size_t i = 0; i < size; i++)
        text->binary_bytes += is_binary(bytes[i]);
    if (!text->line)
        text->line = g_string_new(NULL);
    if (text->binary_bytes * BYTES_FOR_EACH_BINARY_ONE > text->bytes) {
        g_string_truncate(text->line, 0);
        return false;
    }
    for (size_t i = 0; i < size; i++) {
        if (!is_shown(text, bytes[i]))
            continue;
        if (bytes[i] != '\n')
            g_string_append_c(text->line, (char)bytes[i]);
        if (bytes[i] == '\n' || text->line->len == MAX_LINE_BYTES)
            end_line(text, lines);
    }
    return true;
}

void log_text_finish(LogText *text, GString *lines)
{
    if (text->line && text->line->len)
        end_line(text, lines);
    if (text->line)
        g_string_free(text->line, TRUE);
    *text = (LogText){ 0 };
}
