#include "cli/help.h"

#include "output/display.h"

enum { LINE_WIDTH = 80, COMMAND_COLUMN = 13, OPTION_COLUMN = 26 };

static const char *const SECTION_TITLES[SECTION_COUNT] = {
    [SECTION_COMMAND] = "Options",
    [SECTION_SAMPLING] = "Sampling",
    [SECTION_OUTPUT] = "Output",
    [SECTION_FILTERS] = "Filters",
    [SECTION_FIRMWARE] = "Firmware",
    [SECTION_TARGET] = "Target (by default, the one debug probe that is attached)",
};

static void print_heading(FILE *stream, const char *title)
{
    g_autoptr(GString) heading = g_string_new(NULL);
    colour_append(heading, colour_wanted(stream) ? TONE_HEADING : TONE_PLAIN, title);
    fprintf(stream, "\n%s:\n", heading->str);
}

/* Ends a line that has reached `column`, and goes on at `indent` on as many as it takes. */
static void print_wrapped(FILE *stream, const char *text, int column, int indent)
{
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    for (char **word = words; *word; word++) {
        if (word != words && column + 1 + (int)strlen(*word) > LINE_WIDTH)
            column = fprintf(stream, "\n%*s", indent, "") - 1;
        else if (word != words)
            column += fprintf(stream, " ");
        column += fprintf(stream, "%s", *word);
    }
    fputc('\n', stream);
}

static void print_item(FILE *stream, const char *label, const char *text, int indent)
{
    int column = fprintf(stream, "  %s", label);
    if (column + 2 > indent) {
        fputc('\n', stream);
        column = 0;
    }
    fprintf(stream, "%*s", indent - column, "");
    print_wrapped(stream, text, indent, indent);
}

void help_print_overview(const Command *const *commands, FILE *stream)
{
    fputs("fpprof is a sampling profiler for Arm Cortex-M firmware.\n", stream);
    print_heading(stream, "Usage");
    fputs("  fpprof COMMAND [OPTION...]\n  fpprof help COMMAND\n  fpprof --version\n", stream);
    print_heading(stream, "Commands");
    for (; *commands; commands++)
        print_item(stream, (*commands)->name, (*commands)->summary, COMMAND_COLUMN);
    print_heading(stream, "Example");
    fputs("  fpprof sample --elf app.elf -o app.svg\n", stream);
}

static void print_option(const Option *option)
{
    const GOptionEntry *entry = &option->entry;
    g_autoptr(GString) label = g_string_new(NULL);
    if (entry->short_name)
        g_string_append_printf(label, "-%c, ", entry->short_name);
    g_string_append_printf(label, "--%s", entry->long_name);
    if (entry->arg_description)
        g_string_append_printf(label, " %s", entry->arg_description);
    print_item(stdout, label->str, entry->description, OPTION_COLUMN);
}

static void print_sections(const Options *options, void (*print_title)(const char *title),
                           void (*print)(const Option *option))
{
    size_t count;
    const Option *list = options_list(options, &count);
    for (OptionSection section = 0; section < SECTION_COUNT; section++) {
        bool is_first = true;
        for (size_t i = 0; i < count; i++) {
            if (list[i].section != section)
                continue;
            if (is_first)
                print_title(SECTION_TITLES[section]);
            is_first = false;
            print(&list[i]);
        }
    }
}

static void print_title(const char *title)
{
    print_heading(stdout, title);
}

static void print_examples(const Command *command, const char *prefix)
{
    g_autofree char *lines = g_strjoin("\n", command->example, command->more_examples, NULL);
    g_auto(GStrv) examples = g_strsplit(lines, "\n", -1);
    for (char **example = examples; *example; example++)
        printf("%s%s\n", prefix, *example);
}

void help_print_command(const Command *command, const Options *options)
{
    print_wrapped(stdout, command->summary, 0, 0);
    print_title("Usage");
    printf("  fpprof %s [OPTION...]%s%s\n", command->name, command->arguments ? " " : "",
           command->arguments ? command->arguments : "");
    print_sections(options, print_title, print_option);
    print_title(command->more_examples ? "Examples" : "Example");
    print_examples(command, "  ");
}

static const char *field(const char *text)
{
    return text ? text : "-";
}

static void print_command_data(const Command *command)
{
    printf("command\t%s\t%s\t%s\n", command->name, field(command->arguments), command->summary);
}

void help_print_overview_data(const Command *const *commands)
{
    for (; *commands; commands++)
        print_command_data(*commands);
}

static void print_title_data(const char *title)
{
    printf("section\t%s\n", title);
}

static void print_option_data(const Option *option)
{
    const GOptionEntry *entry = &option->entry;
    const char letter[] = { '-', entry->short_name, '\0' };
    printf("option\t--%s\t%s\t%s\t%s\t%s\n", entry->long_name, letter,
           field(entry->arg_description), field(option->choices), entry->description);
}

void help_print_command_data(const Command *command, const Options *options)
{
    print_command_data(command);
    print_sections(options, print_title_data, print_option_data);
    print_examples(command, "example\t");
}
