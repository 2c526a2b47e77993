#include "cli/options.h"

#include "base/suggest.h"
#include "base/text.h"

struct Options {
    GOptionContext *parser;
    GArray *listed;    /* Option */
    GArray *entries;   /* every GOptionEntry, listed or not */
    GPtrArray *values; /* what parsing allocated */
};

static void clear_option(void *option)
{
    g_free(((Option *)option)->choices);
}

Options *options_new(void)
{
    Options *options = g_new0(Options, 1);
    options->parser = g_option_context_new(NULL);
    /* GLib's help neither wraps its lines nor shows groups. */
    g_option_context_set_help_enabled(options->parser, FALSE);
    /* Left in argv, an unknown option can get a suggestion. */
    g_option_context_set_ignore_unknown_options(options->parser, TRUE);
    options->listed = g_array_new(FALSE, FALSE, sizeof(Option));
    g_array_set_clear_func(options->listed, clear_option);
    options->entries = g_array_new(FALSE, FALSE, sizeof(GOptionEntry));
    options->values = g_ptr_array_new_with_free_func(g_free);
    return options;
}

void options_free(Options *options)
{
    g_option_context_free(options->parser);
    g_array_unref(options->listed);
    g_array_unref(options->entries);
    g_ptr_array_unref(options->values);
    g_free(options);
}

static void list_entries(Options *options, OptionSection section, const GOptionEntry *entries)
{
    for (const GOptionEntry *entry = entries; entry->long_name; entry++) {
        g_array_append_val(options->entries, *entry);
        Option option = { *entry, section, NULL };
        if (entry->description)
            g_array_append_val(options->listed, option);
    }
}

void options_add(Options *options, OptionSection section, const GOptionEntry *entries)
{
    g_option_context_add_main_entries(options->parser, entries, NULL);
    list_entries(options, section, entries);
}

void options_add_with_data(Options *options, OptionSection section, const GOptionEntry *entries,
                           void *data)
{
    /* With no name, since GLib would also accept --NAME-OPTION. */
    GOptionGroup *group = g_option_group_new("", "", "", data, NULL);
    g_option_group_add_entries(group, entries);
    g_option_context_add_group(options->parser, group);
    list_entries(options, section, entries);
}

void options_offer(Options *options, const char *name, const char *const *choices)
{
    for (guint i = 0; i < options->listed->len; i++) {
        Option *option = &g_array_index(options->listed, Option, i);
        if (g_str_equal(option->entry.long_name, name))
            option->choices = text_join(choices, " ");
    }
}

const Option *options_list(const Options *options, size_t *count)
{
    *count = options->listed->len;
    return (const Option *)(void *)options->listed->data;
}

static bool fail_unknown(const Options *options, const char *word, GError **error)
{
    g_autofree char *typed = g_strndup(word, strcspn(word, "="));
    Suggestion suggestion = { .typed = typed };
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < options->listed->len; i++) {
        const Option *option = &g_array_index(options->listed, Option, i);
        g_ptr_array_add(names, g_strconcat("--", option->entry.long_name, NULL));
        suggestion_consider(&suggestion, names->pdata[i]);
    }
    g_autofree char *hint = suggestion_hint(&suggestion);
    return fail(error, FAILURE_INPUT, "there is no option %s\n%shint: see `%s --help`", typed, hint,
                g_get_prgname());
}

static void adopt_value(Options *options, const GOptionEntry *entry)
{
    if (entry->arg == G_OPTION_ARG_STRING || entry->arg == G_OPTION_ARG_FILENAME) {
        g_ptr_array_add(options->values, *(char **)entry->arg_data);
    } else if (entry->arg == G_OPTION_ARG_STRING_ARRAY ||
               entry->arg == G_OPTION_ARG_FILENAME_ARRAY) {
        char **list = *(char ***)entry->arg_data;
        for (char **item = list; item && *item; item++)
            g_ptr_array_add(options->values, *item);
        g_ptr_array_add(options->values, list);
    }
}

bool options_parse(Options *options, int *argc, char ***argv, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (!g_option_context_parse(options->parser, argc, argv, &cause))
        return fail(error, FAILURE_INPUT, "%s\nhint: see `%s --help`", cause->message,
                    g_get_prgname());
    for (guint i = 0; i < options->entries->len; i++)
        adopt_value(options, &g_array_index(options->entries, GOptionEntry, i));
    for (int i = 1; i < *argc && !g_str_equal((*argv)[i], "--"); i++)
        if ((*argv)[i][0] == '-' && (*argv)[i][1])
            return fail_unknown(options, (*argv)[i], error);
    return true;
}
