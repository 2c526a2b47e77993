#include "profile/source_text.h"

#include <glib/gstdio.h>

#include "profile/lines.h"

char *expand_tabs(const char *text)
{
    enum { TAB_STOP = 8 };
    GString *spaced = g_string_new(NULL);
    for (; *text; text++) {
        if (*text == '\t')
            g_string_append_printf(spaced, "%*s", (int)(TAB_STOP - spaced->len % TAB_STOP), "");
        else
            g_string_append_c(spaced, *text);
    }
    return g_string_free(spaced, FALSE);
}

/* An ELF file may name anything, such as a private key, and a listing may be posted in public.
 * Only the headers of C++'s library have no ending. */
static bool is_named_like_source(const char *file)
{
    return g_regex_match_simple(
        "\\.([ch](c|h|pp|xx|\\+\\+)?|[it]pp|tcc|in[clo]|def|s|sx|asm|rs|zig|ad[abs]|go|swift|d)$"
        "|/c\\+\\+/[\\w.]*\\d(/\\w+)+$",
        file, G_REGEX_CASELESS, 0);
}

/* Reading a pipe, a device or a file of /proc may never end. */
static bool is_plain_file(const char *path, GStatBuf *status)
{
    return g_stat(path, status) == 0 && S_ISREG(status->st_mode) && status->st_size > 0;
}

/* Below the search's folder, the longest end of `file` that exists; or else `file` itself. */
static char *find_file(const SourceSearch *search, const char *file, GStatBuf *status)
{
    g_autofree char *slashed = g_strdelimit(g_strdup(file), "\\", '/');
    for (const char *end = slashed; search->folder && end && *end; end = strchr(end + 1, '/')) {
        g_autofree char *path = g_build_filename(search->folder, end, NULL);
        if (is_plain_file(path, status))
            return g_steal_pointer(&path);
    }
    return is_plain_file(file, status) ? g_canonicalize_filename(file, NULL) : NULL;
}

static LineKind read_lines(const char *path, uint32_t last, GPtrArray *texts)
{
    enum { MAX_SHOWN_BYTES = 1000 };
    g_autoptr(Lines) lines = lines_open(path, NULL);
    LineKind kind = lines ? LINE_WHOLE : LINE_FAILED;
    while (kind == LINE_WHOLE && texts->len < last) {
        char *line;
        kind = lines_next(lines, &line, NULL);
        if (kind != LINE_WHOLE && kind != LINE_UNENDED)
            break;
        line[strnlen(line, MAX_SHOWN_BYTES)] = '\0';
        g_ptr_array_add(texts, expand_tabs(g_strchomp(line)));
    }
    return kind;
}

GPtrArray *source_text_read(const SourceSearch *search, const char *file, uint32_t last)
{
    GPtrArray *texts = g_ptr_array_new_with_free_func(g_free);
    if (!is_named_like_source(file)) {
        search->warn("%s is not named like a source file, so its text is left out", file);
        return texts;
    }
    GStatBuf source, elf;
    g_autofree char *path = find_file(search, file, &source);
    LineKind kind =
        path ? read_lines(path, search->reads_all ? UINT32_MAX : last, texts) : LINE_FAILED;
    if (kind == LINE_FAILED)
        search->warn("cannot read the source file %s\n"
                     "hint: if the sources are elsewhere now, name their folder with --source-dir",
                     path ? path : file);
    else if (kind == LINE_BINARY)
        search->warn("the source file %s is binary or UTF-16\nhint: save it as UTF-8", path);
    else if (texts->len < last ||
             (search->elf && g_stat(search->elf, &elf) == 0 && source.st_mtime > elf.st_mtime))
        search->warn("%s is %s, so its lines may not be the ones that were compiled\n"
                     "hint: name a checkout of that build with --source-dir",
                     path, texts->len < last ? "too short" : "newer than the firmware");
    return texts;
}
