#include "elf/demangle.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdbool.h>

/* libiberty gives up at 1024 to spare its stack, but templates make longer names than that. */
enum { MAX_CXX_BYTES = 4096 };

static bool is_clone_suffix(const char *word)
{
    static const char *const WORDS[] = {
        "constprop", "isra", "part",   "cold",        "lto_priv",     "localalias",
        "clone",     "llvm", "__uniq", "specialized", "argpromotion", NULL,
    };
    /* LLVM once wrote its numbers in upper-case hex. */
    bool is_number = *word && !word[strspn(word, "0123456789ABCDEF")];
    return is_number || g_strv_contains(WORDS, word);
}

static void strip_clone_suffixes(char *name)
{
    /* LLVM numbers the fragments that it shares between functions anew in each build. */
    if (g_str_has_prefix(name, "OUTLINED_FUNCTION_"))
        name[strlen("OUTLINED_FUNCTION")] = '\0';
    for (char *dot = name + strlen(name); --dot > name;) {
        if (*dot != '.')
            continue;
        if (!is_clone_suffix(dot + 1))
            return;
        *dot = '\0';
    }
}

typedef struct {
    GString *text;
    jmp_buf too_long;
} Output;

/* Back-references let a short name expand without bound, and libiberty cannot be told to stop. */
static void append(const char *piece, size_t length, void *data)
{
    Output *output = data;
    if (output->text->len + length > DEMANGLE_MAX_BYTES)
        longjmp(output->too_long, 1);
    g_string_append_len(output->text, piece, length);
}

static bool expand(const char *name, int options, GString *text)
{
    Output output = { .text = text };
    if (setjmp(output.too_long))
        return false;
    /* Rust first: its older names are valid C++ too. */
    if (rust_demangle_callback(name, DMGL_NO_OPTS, append, &output))
        return true;
    g_string_truncate(text, 0);
    int limit = strlen(name) <= MAX_CXX_BYTES ? DMGL_NO_RECURSE_LIMIT : 0;
    return cplus_demangle_v3_callback(name, DMGL_ANSI | options | limit, append, &output);
}

static char *demangle_with(const char *raw_name, int options)
{
    g_autofree char *name = g_strndup(raw_name, strnlen(raw_name, DEMANGLE_MAX_BYTES));
    if (*name)
        strip_clone_suffixes(name);
    g_autoptr(GString) text = g_string_new(NULL);
    if (expand(name, options, text) && text->len)
        return g_strdup(text->str);
    return g_steal_pointer(&name);
}

char *demangle(const char *raw_name)
{
    return demangle_with(raw_name, DMGL_NO_OPTS);
}

char *demangle_parameters(const char *raw_name)
{
    g_autofree char *name = demangle(raw_name);
    g_autofree char *whole = demangle_with(raw_name, DMGL_PARAMS | DMGL_RET_DROP);
    bool has_parameters = g_str_has_prefix(whole, name) && whole[strlen(name)] == '(';
    return g_strdup(has_parameters ? whole + strlen(name) : "");
}
