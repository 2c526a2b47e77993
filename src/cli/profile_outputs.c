#include "cli/profile_outputs.h"

#include "cli/command.h"
#include "os/temp_file.h"
#include "output/callers_table.h"
#include "output/summary.h"
#include "output/writers.h"
#include "profile/recording.h"

struct ProfileOutputs {
    Outputs *files;
    gboolean no_inline;
    gboolean all_frames;
    gboolean lines;
    gboolean embed_source;
    char *source_folder;
    char *top;
    size_t max_rows;
    char *recording_path;
    char *stats_path;
    FilterOptions filters;

    Profile *profile;
    Profile *shown; /* what the filters leave of it */
    OutputFile *recording;
    OutputFile *stats;
    Recorder *recorder;
    FILE *deferred; /* gets the recording first, if it is set */
    Timeline *timeline;
    Timeline *whole_timeline; /* of the profile before a filter chose among its stacks */

    FormatSet overridden;
    OutputWriter override;
    void *override_data;
};

ProfileOutputs *profile_outputs_new(Options *options, FormatSet allowed, Format default_format)
{
    ProfileOutputs *outputs = g_new0(ProfileOutputs, 1);
    outputs->files = outputs_new(options, allowed, default_format);
    const GOptionEntry entries[] = {
        { "no-inline", 0, 0, G_OPTION_ARG_NONE, &outputs->no_inline,
          "Count inlined functions as part of their callers", NULL },
        { "all-frames", 0, 0, G_OPTION_ARG_NONE, &outputs->all_frames,
          "Also show the standard library's inlined helpers in tables and flame graphs", NULL },
        { "top", 0, 0, G_OPTION_ARG_STRING, &outputs->top,
          "Only the first N rows of a table, or `all` (default: those that matter)", "N" },
        { "lines", 0, 0, G_OPTION_ARG_NONE, &outputs->lines, "Add the hot source lines to a table",
          NULL },
        { "embed-source", 0, 0, G_OPTION_ARG_NONE, &outputs->embed_source,
          "Put the source files' text into a .json.gz, for whoever gets it", NULL },
        { "source-dir", 0, 0, G_OPTION_ARG_FILENAME, &outputs->source_folder,
          "Look for those files below DIR first", "DIR" },
        { "save", 0, 0, G_OPTION_ARG_FILENAME, &outputs->recording_path,
          "Also write a recording, for `report` and `diff`", "FILE" },
        { "stats", 0, 0, G_OPTION_ARG_FILENAME, &outputs->stats_path,
          "Also write the summary as JSON", "FILE" },
        { 0 },
    };
    options_add(options, SECTION_OUTPUT, entries);
    return outputs;
}

void profile_outputs_free(ProfileOutputs *outputs)
{
    if (!outputs)
        return;
    recorder_free(outputs->recorder);
    if (outputs->deferred)
        fclose(outputs->deferred);
    timeline_free(outputs->timeline);
    timeline_free(outputs->whole_timeline);
    outputs_free(outputs->files);
    filter_options_clear(&outputs->filters);
    g_free(outputs);
}

void profile_outputs_add_filters(ProfileOutputs *outputs, Options *options, FilterKinds kinds)
{
    filter_options_add(&outputs->filters, options, kinds);
}

bool profile_outputs_want_slowest(const ProfileOutputs *outputs)
{
    return outputs->filters.slowest_text;
}

const Profile *profile_outputs_span(const ProfileOutputs *outputs)
{
    return outputs->filters.span ? span_output(outputs->filters.span) : outputs->profile;
}

Filter *profile_outputs_filter(const ProfileOutputs *outputs)
{
    return outputs->filters.filter;
}

static bool claim_if_named(ProfileOutputs *outputs, const char *path, OutputFile **file,
                           GError **error)
{
    *file = path ? outputs_claim(outputs->files, path, error) : NULL;
    return !path || *file;
}

static FILE *begin_recording(void *data)
{
    const ProfileOutputs *outputs = data;
    return outputs->deferred ? outputs->deferred : output_file_begin_log(outputs->recording);
}

static bool parse_top(ProfileOutputs *outputs, GError **error)
{
    guint64 rows = 0;
    if (!outputs->top)
        return true;
    if (!g_str_equal(outputs->top, "all") &&
        !g_ascii_string_to_unsigned(outputs->top, 10, 1, G_MAXUINT32, &rows, NULL))
        return fail(error, FAILURE_INPUT,
                    "--top cannot be '%s'\nhint: give a number of rows from 1 up, or `all`",
                    outputs->top);
    outputs->max_rows = rows;
    outputs_prefer(outputs->files, FORMAT_TABLE);
    return true;
}

static bool check_source_options(const ProfileOutputs *outputs, GError **error)
{
    if (outputs->source_folder && !outputs->embed_source)
        return fail(error, FAILURE_INPUT,
                    "--source-dir goes with --embed-source\nhint: add that, or leave it out");
    return !outputs->embed_source || outputs_include(outputs->files, FORMAT_FIREFOX) ||
           fail(error, FAILURE_INPUT,
                "--embed-source is for the firefox format\nhint: add -o run.json.gz");
}

bool profile_outputs_open(ProfileOutputs *outputs, Profile *profile, GError **error)
{
    outputs->profile = profile;
    if (outputs->filters.rules.function)
        outputs_prefer(outputs->files, FORMAT_TABLE);
    if (!parse_top(outputs, error) || !filter_options_parse(&outputs->filters, error) ||
        !outputs_open(outputs->files, error) || !check_source_options(outputs, error) ||
        !claim_if_named(outputs, outputs->recording_path, &outputs->recording, error) ||
        !claim_if_named(outputs, outputs->stats_path, &outputs->stats, error))
        return false;
    if (outputs->recording)
        outputs->recorder = recorder_new(profile, begin_recording, outputs);
    Profile *whole = filter_options_cut(&outputs->filters, profile, error);
    if (!whole)
        return false;
    outputs->shown = filter_options_choose(&outputs->filters, whole);
    if (!outputs_need_timeline(outputs->files))
        return true;
    outputs->timeline = timeline_new(outputs->shown, error);
    outputs->whole_timeline = outputs->timeline ? timeline_new(whole, error) : NULL;
    return outputs->whole_timeline != NULL;
}

bool profile_outputs_defer_recording(ProfileOutputs *outputs, GError **error)
{
    outputs->deferred = outputs->recording ? temp_file_open(error) : NULL;
    return !outputs->recording || outputs->deferred;
}

Outputs *profile_outputs_files(ProfileOutputs *outputs)
{
    return outputs->files;
}

void profile_outputs_override(ProfileOutputs *outputs, FormatSet formats, OutputWriter writer,
                              void *data)
{
    outputs->overridden = formats;
    outputs->override = writer;
    outputs->override_data = data;
}

TableStyle profile_outputs_table_style(const ProfileOutputs *outputs, Format format)
{
    bool for_people = format != FORMAT_JSON;
    return (TableStyle){ .inlines = !outputs->no_inline,
                         .fold_helpers = for_people && !outputs->all_frames,
                         .qualify = for_people,
                         .lines = outputs->lines,
                         .trim = for_people && !outputs->top,
                         .max_rows = outputs->max_rows };
}

static void write_format(Format format, FILE *stream, void *data)
{
    const ProfileOutputs *outputs = data;
    SourceSearch sources = { outputs->source_folder, profile_run(outputs->profile)->elf,
                             command_warn, .reads_all = true };
    WriteRequest request = { .format = format,
                             .profile = outputs->shown,
                             .timeline = outputs->timeline,
                             .inlines = !outputs->no_inline,
                             .style = profile_outputs_table_style(outputs, format),
                             .whole = profile_unfiltered(outputs->shown),
                             .whole_timeline = outputs->whole_timeline,
                             .sources = outputs->embed_source ? &sources : NULL };
    const char *function = outputs->filters.rules.function;
    if (outputs->overridden & FORMAT_BIT(format))
        outputs->override(format, stream, outputs->override_data);
    else if (function && TABLE_FORMATS & FORMAT_BIT(format))
        callers_table_write(&request, function, stream);
    else
        FORMATS[format].write(&request, stream);
}

static bool finish_recording(const ProfileOutputs *outputs, GError **error)
{
    output_file_set_error(outputs->recording, recorder_finish(outputs->recorder));
    if (outputs->deferred)
        temp_file_copy(outputs->deferred, output_file_begin_log(outputs->recording));
    return output_file_finish(outputs->recording, error);
}

static bool write_stats(const ProfileOutputs *outputs, GError **error)
{
    json_auto_t *stats = summary_to_json(outputs->shown);
    json_write_document(stats, output_file_begin(outputs->stats));
    return output_file_finish(outputs->stats, error);
}

static bool has_data(const Profile *profile)
{
    const Run *run = profile_run(profile);
    /* A trace counts its calls even where it cannot time them. */
    return profile_weight(profile) > 0 || run->costed_passes > 0 ||
           (run->mode == MODE_TRACE && profile_stack_count(profile) > 0);
}

bool profile_outputs_write(ProfileOutputs *outputs, GError **error)
{
    bool written = has_data(outputs->profile) || outputs_keep_old(outputs->files, error);
    written &= !outputs->recorder || finish_recording(outputs, error);
    g_autoptr(GError) nothing_left = NULL;
    written &= filter_options_finish(&outputs->filters, &nothing_left) &&
               outputs_write(outputs->files, write_format, outputs, error);
    error_add(error, nothing_left);
    written &= !outputs->stats || write_stats(outputs, error);
    g_autoptr(GError) lost = NULL;
    written &= !outputs->timeline || (timeline_check(outputs->timeline, &lost) &&
                                      timeline_check(outputs->whole_timeline, &lost));
    error_add(error, lost);
    return written;
}
