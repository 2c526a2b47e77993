#include "base/suggest.h"
#include "cli/filter_options.h"
#include "cli/outputs.h"
#include "commands/annotate/listing.h"
#include "commands/annotate/objdump.h"
#include "commands/commands.h"
#include "elf/demangle.h"
#include "output/named_functions.h"
#include "profile/names.h"
#include "profile/reader.h"
#include "profile/symbolizer.h"

typedef struct {
    GStrv words; /* the recordings, and then the function */
    GStrv elves;
    char *objdump;
    char *source_folder;
    FilterOptions filters;
} Arguments;

static void add_options(Arguments *arguments, Options *options)
{
    const GOptionEntry entries[] = {
        { "elf", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &arguments->elves,
          "The firmware that was recorded; repeatable", "FILE" },
        { "objdump", 0, 0, G_OPTION_ARG_FILENAME, &arguments->objdump,
          "The disassembler (default: arm-none-eabi-objdump or llvm-objdump)", "FILE" },
        { "source-dir", 0, 0, G_OPTION_ARG_FILENAME, &arguments->source_folder,
          "Look here first for source files", "FOLDER" },
        { G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &arguments->words, NULL, NULL },
        { 0 },
    };
    options_add(options, SECTION_COMMAND, entries);
    filter_options_add(&arguments->filters, options, FILTER_STACKS | FILTER_TIME);
}

static bool check_arguments(const Arguments *arguments, const Outputs *outputs, GError **error)
{
    if (!arguments->words || g_strv_length(arguments->words) < 2 || !arguments->elves)
        return fail(error, FAILURE_INPUT,
                    "name a recording, a function, and the firmware with --elf\n"
                    "hint: for example, %s",
                    annotate_command.example);
    for (char **path = arguments->elves; *path; path++)
        if (!outputs_protect_input(outputs, *path, error))
            return false;
    for (char **path = arguments->words; path[1]; path++)
        if (!outputs_protect_input(outputs, *path, error))
            return false;
    return true;
}

static bool read_recordings(const Arguments *arguments, const Image *image, Profile *profile,
                            GError **error)
{
    Reader reader = { .profile = profile, .warn = command_warn, .image = image };
    profile_ignore_off_cpu(profile);
    for (char **path = arguments->words; path[1]; path++)
        if (!reader_read(&reader, *path, error))
            return false;
    return profile_run(profile)->mode != MODE_TRACE ||
           fail(error, FAILURE_INPUT,
                "a trace times whole calls, and cannot tell lines or instructions apart\n"
                "hint: record the run with `fpprof sample --save FILE`");
}

static bool fail_unsampled(const char *function, GError **error)
{
    return fail(error, FAILURE_NO_DATA,
                "no sample is in %s\n"
                "hint: record for longer, or see `fpprof report FILE --format table` for what ran",
                function);
}

static bool function_answers_to(const Image *image, const Symbol *function, const char *typed)
{
    ProfileFrame frame = { .name = symbol_name(image, function) };
    /* Only a qualifier needs the debug information, which is slow to read. */
    if (strchr(typed, '('))
        frame = symbolizer_function(image, function->range.address);
    return frame_answers_to(&frame, typed);
}

static bool fail_unknown(const Image *image, const Profile *profile, const char *typed,
                         GError **error)
{
    Suggestion suggestion = { .typed = typed };
    for (FrameId id = 0; id < profile_frame_count(profile); id++)
        suggestion_consider(&suggestion, profile_frame(profile, id)->name);
    size_t count;
    const Symbol *functions = image_functions(image, &count);
    for (size_t i = 0; i < count; i++) {
        const char *name = symbol_name(image, &functions[i]);
        if (function_answers_to(image, &functions[i], typed))
            return fail_unsampled(name_answers_to(name, typed) ? name : typed, error);
        suggestion_consider(&suggestion, name);
    }
    if (image_declares_function(image, typed))
        return fail_unsampled(typed, error);
    g_autofree char *hint = suggestion_hint(&suggestion);
    return fail(error, FAILURE_INPUT,
                "%s has no function called '%s'\n%shint: give the name as a table shows it",
                image_file(image, 0)->path, typed, hint);
}

static bool fail_ambiguous(const char *typed, const Labels *labels, const GPtrArray *functions,
                           GError **error)
{
    enum { MAX_LISTED = 10 };
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint i = 0; i < MIN(functions->len, MAX_LISTED); i++)
        g_string_append_printf(list, "\n  %s", labels_whole_name(labels, functions->pdata[i]));
    return fail(error, FAILURE_INPUT,
                "'%s' fits %u functions that have samples:%s\nhint: give more of the name", typed,
                functions->len, list->str);
}

/* Borrows a frame of the function that `typed` stands for, which may be a symbol. */
static const ProfileFrame *find_function(const Image *image, const Profile *profile,
                                         const Labels *labels, const char *typed, GError **error)
{
    const Symbol *symbol = image_find_symbol(image, typed);
    const Symbol *code =
        symbol && symbol->is_function ? image_function_at(image, symbol->range.address) : NULL;
    const char *exact = code ? symbol_name(image, code) : typed;
    /* The symbol of an overload stands for that one alone. */
    g_autofree char *parameters = demangle_parameters(code ? typed : "");
    g_autofree char *qualified = g_strconcat(exact, parameters, NULL);
    g_autoptr(GPtrArray) functions = named_functions(profile, labels, qualified);
    if (functions->len == 1)
        return functions->pdata[0];
    if (functions->len == 0)
        fail_unknown(image, profile, qualified, error);
    else
        fail_ambiguous(typed, labels, functions, error);
    return NULL;
}

static bool write_listing(const Arguments *arguments, Listing listing, Outputs *outputs,
                          GError **error)
{
    g_autoptr(GHashTable) disassembly = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GError) lack = NULL;
    if (!objdump_disassemble(arguments->objdump, listing.image, listing.annotation->hosts,
                             disassembly, &lack))
        command_warn("%s", lack->message);
    listing.disassembly = disassembly;
    listing.search =
        (SourceSearch){ arguments->source_folder, arguments->elves[0], .warn = command_warn };
    g_autoptr(Table) table = listing_table_new(&listing);
    for (char *warning; (warning = image_take_warning(listing.image)); g_free(warning))
        command_warn("%s", warning);
    return outputs_write_table(outputs, table, error);
}

static bool annotate(Arguments *arguments, const Image *image, Outputs *outputs, GError **error)
{
    g_autoptr(Profile) profile = profile_new();
    profile_listen(profile, (ProfileListener){ .wants_addresses = true });
    Profile *part = filter_options_cut(&arguments->filters, profile, error);
    if (!part)
        return false;
    Profile *shown = filter_options_choose(&arguments->filters, part);
    g_autoptr(PcCounts) counts = pc_counts_new(image, shown);
    if (!read_recordings(arguments, image, profile, error) ||
        !filter_options_finish(&arguments->filters, error))
        return false;
    g_autoptr(Labels) labels =
        labels_new(profile, (Detail){ .inlines = true, .fold_helpers = true, .qualify = true });
    const char *typed = arguments->words[g_strv_length(arguments->words) - 1];
    const ProfileFrame *function = find_function(image, profile, labels, typed, error);
    if (!function)
        return false;
    g_auto(Annotation) annotation = annotation_new(image, counts, function);
    if (annotation.self + annotation.callees == 0)
        return fail_unsampled(labels_whole_name(labels, function), error);
    return write_listing(
        arguments,
        (Listing){ &annotation, shown, labels_of_frame(labels, function), .image = image }, outputs,
        error);
}

static bool run_annotate(int argc, char **argv, GError **error)
{
    Arguments arguments = { 0 };
    g_autoptr(Options) options = options_new();
    add_options(&arguments, options);
    g_autoptr(Outputs) outputs = outputs_new(options, TABLE_FORMATS, FORMAT_TABLE);
    if (!command_parse(&annotate_command, options, &argc, &argv, error) ||
        !outputs_open(outputs, error) || !check_arguments(&arguments, outputs, error))
        return false;
    g_autoptr(Image) image = image_open((const char *const *)arguments.elves, error);
    bool done = image && filter_options_parse(&arguments.filters, error) &&
                annotate(&arguments, image, outputs, error);
    filter_options_clear(&arguments.filters);
    return done;
}

const Command annotate_command = {
    .name = "annotate",
    .arguments = "RECORDING... FUNCTION",
    .summary = "Show a function's lines and instructions, with their shares",
    .example = "fpprof annotate run.fpprof fir --elf app.elf",
    .run = run_annotate,
};
