#include "profile/lines.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

/* Room for a thousand frames with C++ names of 4 kB each. */
enum { LONGEST_LINE = 4 << 20, READ_BYTES = 1 << 16 };

static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";

struct Lines {
    gzFile file;
    char *name;
    size_t number;
    GString *buffer;
    size_t start; /* of the part of the buffer that was not handed out yet */
    bool after_carriage_return;
    bool ended;
    bool is_cut;
};

static bool fail_to_read(const Lines *lines, const char *cause, GError **error)
{
    return fail(error, FAILURE_INPUT,
                "cannot read %s: %s\nhint: name a recording from --save, or a folded file",
                lines->name, cause);
}

Lines *lines_open(const char *path, GError **error)
{
    bool is_stdin = g_str_equal(path, "-");
    g_autoptr(Lines) lines = g_new0(Lines, 1);
    lines->name = g_strdup(is_stdin ? "standard input" : path);
    lines->buffer = g_string_new(NULL);
    lines->file = is_stdin ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path, "rbe");
    if (!lines->file) {
        fail_to_read(lines, g_strerror(errno), error);
        return NULL;
    }
    return g_steal_pointer(&lines);
}

void lines_free(Lines *lines)
{
    if (!lines)
        return;
    gzclose(lines->file);
    g_string_free(lines->buffer, TRUE);
    g_free(lines->name);
    g_free(lines);
}

static bool read_more(Lines *lines, GError **error)
{
    GString *buffer = g_string_erase(lines->buffer, 0, (gssize)lines->start);
    lines->start = 0;
    size_t kept = buffer->len;
    if (kept > LONGEST_LINE)
        return fail(error, FAILURE_INPUT,
                    "%s:%zu: the line is longer than %d MiB\nhint: is this really a profile?",
                    lines->name, lines->number + 1, LONGEST_LINE >> 20);
    g_string_set_size(buffer, kept + READ_BYTES);
    int got = gzread(lines->file, buffer->str + kept, READ_BYTES);
    int number = errno;
    g_string_set_size(buffer, kept + MAX(got, 0));
    lines->ended = got <= 0;

    int status;
    gzerror(lines->file, &status);
    lines->is_cut = status == Z_BUF_ERROR;
    if (lines->ended && status != Z_OK && !lines->is_cut)
        return fail_to_read(
            lines, status == Z_ERRNO ? g_strerror(number) : "its gzip data is damaged", error);
    return true;
}

static char *hand_out(Lines *lines, size_t length, size_t break_length)
{
    char *line = lines->buffer->str + lines->start;
    lines->after_carriage_return = line[length] == '\r';
    line[length] = '\0';
    lines->start += length + break_length;
    lines->number++;
    /* Files that were joined have a mark in the middle too. */
    bool marked = *line == *BYTE_ORDER_MARK && g_str_has_prefix(line, BYTE_ORDER_MARK);
    return marked ? line + strlen(BYTE_ORDER_MARK) : line;
}

LineKind lines_next(Lines *lines, char **line, GError **error)
{
    for (;;) {
        if (lines->after_carriage_return && lines->buffer->str[lines->start] == '\n') {
            lines->after_carriage_return = false;
            lines->start++;
        }
        const char *rest = lines->buffer->str + lines->start;
        size_t length = strcspn(rest, "\r\n");
        if (lines->start + length < lines->buffer->len) {
            LineKind kind = rest[length] ? LINE_WHOLE : LINE_BINARY;
            *line = hand_out(lines, length, 1);
            return kind;
        }
        if (lines->ended) {
            *line = hand_out(lines, length, 0);
            return lines->is_cut ? LINE_CUT : length ? LINE_UNENDED : LINE_NONE;
        }
        if (!read_more(lines, error))
            return LINE_FAILED;
    }
}

const char *lines_name(const Lines *lines)
{
    return lines->name;
}

size_t lines_number(const Lines *lines)
{
    return lines->number;
}

void lines_locate_error(const Lines *lines, GError **error)
{
    g_prefix_error(error, "%s:%zu: ", lines->name, lines->number);
}
