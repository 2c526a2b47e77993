#include <locale.h>
#include <stdio.h>

#include "base/suggest.h"
#include "base/text.h"
#include "cli/help.h"
#include "commands/commands.h"
#include "os/host.h"

static const Command *const COMMANDS[] = {
    &sample_command, &backtrace_command, &stack_command,    &trace_command,
    &top_command,    &report_command,    &annotate_command, &diff_command,
    &check_command,  &list_command,      &selftest_command, NULL,
};

/* What other profilers call `sample`. By its spelling, `record` would suggest `report`. */
static const char *const NAMES_FOR_SAMPLE[] = { "record", "profile", "run", "flamegraph", NULL };

static bool run_command(int argc, char **argv, GError **error)
{
    bool means_sample = g_strv_contains(NAMES_FOR_SAMPLE, argv[0]);
    Suggestion suggestion = { .typed = means_sample ? sample_command.name : argv[0] };
    for (const Command *const *command = COMMANDS; *command; command++) {
        if (g_str_equal(argv[0], (*command)->name)) {
            g_autofree char *name = g_strconcat("fpprof ", argv[0], NULL);
            g_set_prgname(name);
            return (*command)->run(argc, argv, error);
        }
        suggestion_consider(&suggestion, (*command)->name);
    }
    suggestion_consider(&suggestion, "help");
    suggestion_consider(&suggestion, "--version");
    g_autofree char *hint = suggestion_hint(&suggestion);
    return fail(error, FAILURE_INPUT,
                "no command is called '%s'\n%shint: the command comes first; see `fpprof --help`",
                argv[0], hint);
}

static bool asks_for_help(const char *word)
{
    return g_strv_contains((const char *[]){ "help", "--help", "-h", NULL }, word);
}

static bool dispatch(int argc, char **argv, GError **error)
{
    char help[] = "--help";
    if (asks_for_help(argv[0]) && argc > 1 && !asks_for_help(argv[1]))
        return run_command(2, (char *[]){ argv[1], help, NULL }, error);
    if (asks_for_help(argv[0]))
        help_print_overview(COMMANDS, stdout);
    else if (g_str_equal(argv[0], "--help-data"))
        help_print_overview_data(COMMANDS);
    else if (g_str_equal(argv[0], "--version"))
        puts("fpprof " FPPROF_VERSION);
    else
        return run_command(argc, argv, error);
    return true;
}

int main(int argc, char **argv)
{
    host_init();
    /* Only the character set: numbers keep their decimal point in every locale. */
    setlocale(LC_CTYPE, "");
    if (argc < 2) {
        help_print_overview(COMMANDS, stderr);
        return FAILURE_INPUT;
    }
    g_autoptr(GError) error = NULL;
    if (dispatch(argc - 1, argv + 1, &error))
        return 0;
    g_autofree char *message = text_printable_lines(error->message);
    fprintf(stderr, "fpprof: %s\n", message);
    return error->code;
}
