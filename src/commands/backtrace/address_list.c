#include "commands/backtrace/address_list.h"

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { MAX_LOG_BYTES = 1 << 20 };

#define HEX "[0-9a-f]"

/* In order of preference, so that a log's timestamps and counters are not taken for addresses. */
static const char *const PATTERNS[] = {
    "(?<![0-9a-z])0x(" HEX "{1,8})(?![0-9a-z])",
    "(?<![0-9a-z.\\[])(" HEX "{8})(?![0-9a-z\\]]|\\.[0-9])",
};

static GRegex *compile(const char *pattern)
{
    return g_regex_new(pattern, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
}

static bool add_matches(const char *pattern, const char *text, GArray *addresses)
{
    g_autoptr(GRegex) regex = compile(pattern);
    g_autoptr(GMatchInfo) match = NULL;
    guint before = addresses->len;
    for (g_regex_match(regex, text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *digits = g_match_info_fetch(match, 1);
        uint32_t address = (uint32_t)g_ascii_strtoull(digits, NULL, 16);
        g_array_append_val(addresses, address);
    }
    return addresses->len > before;
}

static bool add_from_log(const char *log, size_t size, GArray *addresses)
{
    /* Serial captures have stray NULs and colour. */
    g_autoptr(GRegex) nul = compile("\\0+");
    g_autoptr(GRegex) colour = compile("\033\\[[0-9;]*m");
    g_autofree char *whole = g_regex_replace_literal(nul, log, (gssize)size, 0, "", 0, NULL);
    g_autofree char *text = g_regex_replace_literal(colour, whole, -1, 0, " ", 0, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(PATTERNS); i++)
        if (add_matches(PATTERNS[i], text, addresses))
            return true;
    return false;
}

static bool add_from_file(const char *path, GArray *addresses, GError **error)
{
    bool is_stdin = g_str_equal(path, "-");
    const char *name = is_stdin ? "standard input" : path;
    FILE *stream = is_stdin ? stdin : fopen(path, "rb");
    g_autofree char *log = g_malloc(MAX_LOG_BYTES + 1);
    size_t size = stream ? fread(log, 1, MAX_LOG_BYTES + 1, stream) : 0;
    int cause = !stream || ferror(stream) ? errno : 0;
    if (stream && !is_stdin)
        fclose(stream);
    if (cause)
        return fail(error, FAILURE_INPUT,
                    "cannot read %s: %s\nhint: give a log, or addresses such as 0x08000413", name,
                    g_strerror(cause));
    if (size > MAX_LOG_BYTES)
        return fail(error, FAILURE_INPUT,
                    "%s is larger than the limit of %d MiB\nhint: give only the backtrace's lines",
                    name, MAX_LOG_BYTES >> 20);
    return add_from_log(log, size, addresses) ||
           fail(error, FAILURE_INPUT,
                "%s holds no address\nhint: an address starts with 0x, or has eight hex digits",
                name);
}

static bool is_file(const char *argument)
{
    return g_str_equal(argument, "-") || g_file_test(argument, G_FILE_TEST_EXISTS);
}

GArray *address_list_read(char **arguments, GError **error)
{
    g_autoptr(GArray) addresses = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autofree char *line = g_strjoinv(" ", arguments);
    g_autoptr(GRegex) only_numbers = compile("^[\\s,]*+((0x)?+" HEX "{1,8}+([\\s,]++|$))++$");
    if (g_regex_match(only_numbers, line, 0, NULL))
        add_matches("(?:0x)?(" HEX "+)", line, addresses);
    else if (is_file(arguments[0]) || !add_from_log(line, strlen(line), addresses))
        for (char **path = arguments; *path; path++)
            if (!add_from_file(*path, addresses, error))
                return NULL;
    return g_steal_pointer(&addresses);
}
