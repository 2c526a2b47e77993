#include "profile/reader.h"

#include <string.h>

#include "profile/recording.h"

/* A double counts exactly up to nine times this. */
static const double MAX_WEIGHT = 1e15;

/* The start of a recording would otherwise pass for a comment in an empty folded file. */
static bool is_cut_first_line(LineKind kind, const char *line)
{
    /* One character before a NUL is more likely UTF-16. */
    bool is_cut =
        kind == LINE_UNENDED || kind == LINE_CUT || (kind == LINE_BINARY && strlen(line) > 1);
    return is_cut &&
           (g_str_has_prefix(RECORDING_MAGIC, line) || g_str_has_prefix(line, RECORDING_MAGIC));
}

bool reader_read(Reader *reader, const char *path, GError **error)
{
    g_autoptr(Lines) lines = lines_open(path, error);
    if (!lines)
        return false;
    char *line = NULL;
    LineKind kind = lines_next(lines, &line, error);
    if (kind == LINE_FAILED)
        return false;
    if (is_cut_first_line(kind, line)) {
        reader->warn("%s is cut off in its first line, and has no samples", lines_name(lines));
        return true;
    }
    if (kind == LINE_BINARY && g_str_has_prefix(line, "\177ELF"))
        return fail(error, FAILURE_INPUT,
                    "%s is firmware, not a profile\n"
                    "hint: record one with `fpprof sample --elf FILE --save run.fpprof`",
                    lines_name(lines));
    if (line[0] == *RECORDING_MAGIC && strstr(line, RECORDING_MAGIC))
        return recording_read(reader, lines, line, error);
    return reader_accept_names(reader, lines_name(lines), error) &&
           folded_read(reader, lines, kind, line, error);
}

bool reader_accept_names(const Reader *reader, const char *what, GError **error)
{
    return !reader->image ||
           fail(error, FAILURE_INPUT,
                "%s has no addresses for --elf to name\n"
                "hint: leave out --elf, or record the run again with `fpprof sample --save FILE`",
                what);
}

bool reader_begin_run(Reader *reader, const Run *run, GError **error)
{
    Run *merged = profile_edit_run(reader->profile);
    if (reader->runs > 0 && !g_str_equal(run_weight_name(run), run_weight_name(merged)))
        return fail(error, FAILURE_INPUT,
                    "this run counts %s, and those before it count %s\nhint: report them apart",
                    run_weight_name(run), run_weight_name(merged));
    if (merged->costed_passes > 0 && run->from && run->unit != merged->unit)
        return fail(error, FAILURE_INPUT,
                    "these passes cost %s, and those before them cost %s\nhint: report them apart",
                    run_unit_name(run->unit), run_unit_name(merged->unit));
    run_merge_settings(merged, run, reader->runs == 0);
    return true;
}

void reader_end_run(Reader *reader, const Run *run)
{
    Run *merged = profile_edit_run(reader->profile);
    run_merge_settings(merged, run, reader->runs == 0);
    run_merge_summary(merged, run, reader->runs == 0);
    reader->runs++;
}

bool reader_parse_weight(const char *text, double *weight)
{
    /* strtod() also takes "inf", "nan" and hexadecimal. */
    if (text[strspn(text, "0123456789.eE+-")] != '\0')
        return false;
    char *end;
    *weight = g_ascii_strtod(text, &end);
    return end != text && *end == '\0' && *weight >= 0 && *weight <= MAX_WEIGHT;
}

bool reader_intern_stack(Reader *reader, const GArray *frames, StackId *id, GError **error)
{
    if (frames->len > MAX_STACK_DEPTH)
        return fail(error, FAILURE_INPUT,
                    "the stack is more than %d frames deep\nhint: shorten or remove the line",
                    MAX_STACK_DEPTH);
    *id = profile_intern_stack(reader->profile, (const FrameId *)frames->data, frames->len);
    return true;
}
