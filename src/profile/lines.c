#include "profile/lines.h"

#include <errno.h>
#include <string.h>
#include <zlib.h>

#include "os/host.h"

/* Room for a thousand frames with C++ names of 4 kB each. */
enum { MAX_LINE_BYTES = 4 << 20 };

static const char BOM[] = "\xEF\xBB\xBF";

struct Lines {
    gzFile file;
    char *name;
    size_t number;
    z_off_t offset; /* of the next line */
    char *rest;     /* what follows a bare CR in `buffer`, or NULL */
    char buffer[MAX_LINE_BYTES + sizeof "\r\n"];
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
    lines->file = is_stdin ? gzdopen(host_dup(fileno(stdin)), "rb") : gzopen(path, "rbe");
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
    g_free(lines->name);
    g_free(lines);
}

/* Why the latest line has no line break. */
static LineKind explain_end(const Lines *lines, bool is_empty, GError **error)
{
    int status;
    gzerror(lines->file, &status);
    if (status != Z_OK && status != Z_BUF_ERROR)
        fail_to_read(lines, status == Z_ERRNO ? g_strerror(errno) : "its gzip data is damaged",
                     error);
    else if (lines->offset < gztell(lines->file))
        return LINE_BINARY;
    else if (gzeof(lines->file))
        return status == Z_BUF_ERROR ? LINE_CUT : is_empty ? LINE_NONE : LINE_UNENDED;
    else
        error_set(error, FAILURE_INPUT,
                  "%s:%zu: the line is longer than %d MiB\nhint: is this really a profile?",
                  lines->name, lines->number, MAX_LINE_BYTES >> 20);
    return LINE_FAILED;
}

LineKind lines_next(Lines *lines, char **line, GError **error)
{
    char *text = lines->rest ? lines->rest : lines->buffer;
    if (!lines->rest && !gzgets(lines->file, text, sizeof lines->buffer))
        *text = '\0';
    size_t length = strcspn(text, "\r\n");
    char *end = text + length;
    size_t break_length = !*end ? 0 : *end == '\r' && end[1] == '\n' ? 2 : 1;
    lines->rest = *end == '\r' && break_length == 1 ? end + 1 : NULL;
    lines->offset += (z_off_t)(length + break_length);
    lines->number++;
    *end = '\0';
    /* Files that were joined have a BOM in the middle too. */
    *line = strncmp(text, BOM, strlen(BOM)) == 0 ? text + strlen(BOM) : text;
    return break_length ? LINE_WHOLE : explain_end(lines, length == 0, error);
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
