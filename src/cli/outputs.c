#include "cli/outputs.h"

#include "base/text.h"
#include "cli/command.h"
#include "os/host.h"
#include "os/signals.h"

typedef struct {
    OutputFile *file;
    Format format; /* FORMAT_NONE if the caller writes it */
} Output;

struct Outputs {
    FormatSet allowed;
    Format formats[MAX_FORMATS];        /* those that are allowed */
    const char *names[MAX_FORMATS + 1]; /* theirs */
    Format default_format;
    char *format_help;
    char **paths;
    char *format_option;
    GArray *claimed; /* Output */
};

static char *list_endings(FormatSet formats)
{
    GString *list = g_string_new(NULL);
    for (Format format = 0; FORMATS[format].name; format++)
        if (formats & FORMAT_BIT(format))
            g_string_append_printf(list, "%s%s", list->len ? ", " : "", FORMATS[format].ending);
    return g_string_free(list, FALSE);
}

static void clear_output(void *output)
{
    output_file_free(((Output *)output)->file);
}

Outputs *outputs_new(Options *options, FormatSet allowed, Format default_format)
{
    Outputs *outputs = g_new0(Outputs, 1);
    outputs->allowed = allowed;
    outputs->default_format = default_format;
    outputs->claimed = g_array_new(FALSE, FALSE, sizeof(Output));
    g_array_set_clear_func(outputs->claimed, clear_output);

    size_t count = 0;
    for (Format format = 0; FORMATS[format].name; format++) {
        if (allowed & FORMAT_BIT(format)) {
            outputs->formats[count] = format;
            outputs->names[count++] = FORMATS[format].name;
        }
    }
    g_autofree char *names = text_join(outputs->names, ", ");
    outputs->format_help =
        default_format == FORMAT_NONE
            ? g_strdup_printf("One of %s", names)
            : g_strdup_printf("One of %s (default: %s)", names, FORMATS[default_format].name);
    const GOptionEntry entries[] = {
        { "output", 'o', 0, G_OPTION_ARG_FILENAME_ARRAY, &outputs->paths,
          "Write to FILE, in the format that its name ends in; repeatable", "FILE" },
        { "format", 0, 0, G_OPTION_ARG_STRING, &outputs->format_option, outputs->format_help,
          "NAME" },
        { 0 },
    };
    options_add(options, SECTION_OUTPUT, entries);
    options_offer(options, "format", outputs->names);
    return outputs;
}

void outputs_free(Outputs *outputs)
{
    if (!outputs)
        return;
    g_array_unref(outputs->claimed);
    g_free(outputs->format_help);
    g_free(outputs);
}

static const Output *output_at(const Outputs *outputs, guint index)
{
    return &g_array_index(outputs->claimed, Output, index);
}

static bool is_claimed(const Outputs *outputs, const char *path)
{
    for (guint i = 0; i < outputs->claimed->len; i++)
        if (output_file_is(output_at(outputs, i)->file, path))
            return true;
    return false;
}

static OutputFile *claim(Outputs *outputs, const char *path, Format format, GError **error)
{
    if (is_claimed(outputs, path)) {
        error_set(error, FAILURE_INPUT,
                  "two outputs would go to %s\nhint: give each a file of its own",
                  g_str_equal(path, "-") ? "standard output" : path);
        return NULL;
    }
    Output output = { output_file_claim(path, error), format };
    if (output.file)
        g_array_append_val(outputs->claimed, output);
    return output.file;
}

static bool format_from_option(const Outputs *outputs, Format *format, GError **error)
{
    int index = 0;
    bool chosen = command_choice("--format", outputs->format_option, outputs->names, &index, error);
    *format = outputs->formats[index];
    return chosen;
}

static bool choose_format(const Outputs *outputs, const char *path, Format *format, GError **error)
{
    if (outputs->format_option)
        return format_from_option(outputs, format, error);
    *format = outputs->default_format;
    if (g_str_equal(path, "-") && *format != FORMAT_NONE)
        return true;
    bool known = format_of_path(path, format);
    if (known && outputs->allowed & FORMAT_BIT(*format))
        return true;
    g_autofree char *endings = list_endings(outputs->allowed);
    g_autofree char *cause =
        known ? g_strdup_printf("this command cannot write the %s format of", FORMATS[*format].name)
              : g_strdup("cannot tell the format of");
    return fail(error, FAILURE_INPUT, "%s '%s'\nhint: end the name in one of %s, or add --format%s",
                cause, path, endings,
                g_str_has_suffix(path, ".fpprof") ? "; a recording is written by --save" : "");
}

static bool open_one(Outputs *outputs, const char *path, GError **error)
{
    Format format;
    if (!choose_format(outputs, path, &format, error))
        return false;
    if (FORMATS[format].is_binary && g_str_equal(path, "-") && host_is_terminal(stdout))
        return fail(error, FAILURE_INPUT,
                    "the %s format is binary, and standard output is a terminal\n"
                    "hint: use -o profile%s",
                    FORMATS[format].name, FORMATS[format].ending);
    return claim(outputs, path, format, error) != NULL;
}

void outputs_prefer(Outputs *outputs, Format format)
{
    if (outputs->default_format != FORMAT_NONE)
        outputs->default_format = format;
}

bool outputs_open(Outputs *outputs, GError **error)
{
    if (!outputs->paths)
        return (!outputs->format_option && outputs->default_format == FORMAT_NONE) ||
               open_one(outputs, "-", error);
    if (outputs->format_option && g_strv_length(outputs->paths) > 1)
        return fail(error, FAILURE_INPUT,
                    "--format goes with one -o at most\n"
                    "hint: leave it out, and each file's name chooses its format");
    for (char **path = outputs->paths; *path; path++)
        if (!open_one(outputs, *path, error))
            return false;
    return true;
}

OutputFile *outputs_claim(Outputs *outputs, const char *path, GError **error)
{
    return claim(outputs, path, FORMAT_NONE, error);
}

bool outputs_protect_input(const Outputs *outputs, const char *path, GError **error)
{
    if (!g_str_equal(path, "-") && is_claimed(outputs, path))
        return fail(error, FAILURE_INPUT,
                    "%s is both an input and an output\nhint: write to another file", path);
    return true;
}

bool outputs_keep_old(Outputs *outputs, GError **error)
{
    g_autoptr(GString) paths = g_string_new(NULL);
    for (guint i = 0; i < outputs->claimed->len; i++) {
        const char *path = output_file_keep(output_at(outputs, i)->file);
        if (path)
            g_string_append_printf(paths, "%s%s", paths->len ? ", " : "", path);
    }
    g_autoptr(GError) failure = NULL;
    if (paths->len)
        error_set(&failure, FAILURE_NO_DATA,
                  "there is no data, so the older %s was not replaced\n"
                  "hint: run for longer, or see the messages above",
                  paths->str);
    error_add(error, failure);
    return !failure;
}

bool outputs_include(const Outputs *outputs, Format format)
{
    for (guint i = 0; i < outputs->claimed->len; i++)
        if (output_at(outputs, i)->format == format)
            return true;
    return false;
}

bool outputs_need_timeline(const Outputs *outputs)
{
    for (Format format = 0; FORMATS[format].name; format++)
        if (FORMATS[format].needs_timeline && outputs_include(outputs, format))
            return true;
    return false;
}

bool outputs_write(Outputs *outputs, OutputWriter writer, void *data, GError **error)
{
    bool written = true;
    stop_allow_suspend();
    for (guint i = 0; i < outputs->claimed->len; i++) {
        const Output *output = output_at(outputs, i);
        if (output->format == FORMAT_NONE)
            continue;
        writer(output->format, output_file_begin(output->file), data);
        written &= output_file_finish(output->file, error);
    }
    return written;
}

static void write_table(Format format, FILE *stream, void *table)
{
    table_write(*(const Table **)table, format, stream);
}

bool outputs_write_table(Outputs *outputs, const Table *table, GError **error)
{
    return outputs_write(outputs, write_table, &table, error);
}
