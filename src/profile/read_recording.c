#include <string.h>

#include "base/text.h"
#include "profile/fingerprint.h"
#include "profile/raw_record.h"
#include "profile/reader.h"
#include "profile/recording.h"
#include "profile/symbolizer.h"

static const double MAX_SECONDS = 1e9;

typedef enum { EXPECT_MAGIC, EXPECT_RUN, EXPECT_RECORDS } Expectation;

typedef struct {
    Reader *reader;
    Expectation expectation;
    guint64 version;
    Run run;
    GArray *frames;         /* the profile's id for each frame of the file */
    GArray *stacks;         /* likewise */
    GArray *raw_stacks;     /* the profile's stack for each `raw` record */
    GPtrArray *raw_samples; /* and its RawSample or NULL, if the profile wants addresses */
    Symbolizer *symbolizer; /* NULL unless the reader has an image */
    bool *matched;          /* for each file of that, whether the run has shown it to be its own */
    double start;           /* the time of the runs that were read before */
    double seconds;         /* the time of the latest sample, in its own run */
    bool pass_is_open;      /* samples have come since the last pass */
} RecordingReader;

static bool fail_damaged(const char *what, GError **error)
{
    return fail(error, FAILURE_INPUT,
                "the recording is damaged: %s\n"
                "hint: the lines before this one still open, so cut the file here",
                what);
}

/* Takes a space and a whole number off the front of `text`. */
static bool take_number(const char **text, uint64_t *number)
{
    enum { MAX_DIGITS = 18 };
    if (**text != ' ')
        return false;
    const char *digits = *text + 1, *end = digits;
    uint64_t value = 0;
    for (; *end >= '0' && *end <= '9'; end++)
        value = value * 10 + (*end - '0');
    *number = value;
    *text = end;
    return end > digits && end - digits <= MAX_DIGITS;
}

static bool read_magic(RecordingReader *recording, const char *line, GError **error)
{
    if (!g_str_has_prefix(line, RECORDING_MAGIC) ||
        !g_ascii_string_to_unsigned(line + strlen(RECORDING_MAGIC), 10, 1, G_MAXUINT,
                                    &recording->version, NULL))
        return fail_damaged("this should be the first line of a recording", error);
    if (recording->version > RECORDING_VERSION)
        return fail(error, FAILURE_INPUT,
                    "the recording is of version %u, and this fpprof reads up to version %d\n"
                    "hint: use a newer fpprof",
                    (unsigned)recording->version, RECORDING_VERSION);
    const Reader *reader = recording->reader;
    if (recording->version == 1 && !reader_accept_names(reader, "a recording of version 1", error))
        return false;
    for (size_t i = 0; reader->image && i < image_file_count(reader->image); i++)
        recording->matched[i] = false;
    if (recording->symbolizer)
        symbolizer_set_rom(recording->symbolizer, NULL);
    run_clear(&recording->run);
    g_array_set_size(recording->raw_stacks, 0);
    g_ptr_array_set_size(recording->raw_samples, 0);
    g_array_set_size(recording->frames, 0);
    g_array_set_size(recording->stacks, 0);
    recording->start = profile_run(reader->profile)->seconds;
    recording->seconds = 0;
    recording->expectation = EXPECT_RUN;
    return true;
}

static bool update_run(RecordingReader *recording, const char *text, GError **error)
{
    json_auto_t *object = json_loads(text, 0, NULL);
    if (!json_is_object(object))
        return fail_damaged("a JSON object should follow", error);
    if (recording->symbolizer) {
        const ImageFile *file = image_file(recording->reader->image, 0);
        g_autofree char *path = text_printable(file->path);
        json_object_update_new(object, json_pack("{ss ss}", "elf", path, "elf_id", file->identity));
    }
    run_update(&recording->run, object);
    return true;
}

static bool read_run(RecordingReader *recording, const char *line, GError **error)
{
    if (!g_str_has_prefix(line, "run "))
        return fail_damaged("the run's settings should be here", error);
    recording->expectation = EXPECT_RECORDS;
    return update_run(recording, line + strlen("run "), error) &&
           reader_begin_run(recording->reader, &recording->run, error);
}

/* Fails if its stacks were named by a file that may be of another build. */
static bool end_run(RecordingReader *recording, GError **error)
{
    const Image *image = recording->reader->image;
    for (size_t i = 0; image && recording->raw_stacks->len && i < image_file_count(image); i++)
        if (!recording->matched[i])
            return fail(error, FAILURE_INPUT,
                        "nothing in the recording shows that the target ran %s\n"
                        "hint: name the ELF file that was flashed for the run, or leave out --elf",
                        image_file(image, i)->path);
    if (recording->pass_is_open)
        profile_add_pass(recording->reader->profile, (ProfilePass){ .kind = PASS_CUT });
    recording->pass_is_open = false;
    reader_end_run(recording->reader, &recording->run);
    recording->expectation = EXPECT_MAGIC;
    return true;
}

static bool read_end(RecordingReader *recording, const char *text, GError **error)
{
    Run *run = &recording->run;
    if (!update_run(recording, text, error))
        return false;
    if (recording->version < 4)
        run->all_passes_timed = run->unit == UNIT_INSTRUCTIONS && run->from && !run->resets;
    return end_run(recording, error);
}

static bool read_firmware(RecordingReader *recording, const char *text, GError **error)
{
    const Reader *reader = recording->reader;
    json_auto_t *fingerprint = json_loads(text, 0, NULL);
    if (!json_is_object(fingerprint))
        return fail_damaged("a JSON object should follow", error);
    g_autoptr(Rom) rom = reader->image ? fingerprint_rom(fingerprint) : NULL;
    if (rom)
        symbolizer_set_rom(recording->symbolizer, rom);
    if (reader->image)
        return fingerprint_check(fingerprint, reader->image, recording->matched, error);
    if (profile_wants_addresses(reader->profile))
        profile_add_fingerprint(reader->profile, json_incref(fingerprint));
    return true;
}

static Definition definition_of(const json_t *object)
{
    return (Definition){ json_string_value(json_object_get(object, "file")),
                         (uint32_t)json_integer_value(json_object_get(object, "line")),
                         json_string_value(json_object_get(object, "parameters")) };
}

static bool read_frame(RecordingReader *recording, const char *text, GError **error)
{
    json_auto_t *object = json_loads(text, 0, NULL);
    ProfileFrame frame = {
        .name = json_string_value(json_object_get(object, "name")),
        .file = json_string_value(json_object_get(object, "file")),
        .line = (uint32_t)json_integer_value(json_object_get(object, "line")),
        .inlined = json_is_true(json_object_get(object, "inlined")),
        .idle = json_is_true(json_object_get(object, "idle")),
        .role = text_index(ROLE_NAMES, json_string_value(json_object_get(object, "role"))),
        .definition = definition_of(json_object_get(object, "definition")),
    };
    if (!frame.name)
        return fail_damaged("a frame needs a JSON object with a name", error);
    if (recording->version == 1)
        frame.role = frame_role_of_name(frame.name);
    /* The run's --idle also holds for frames that are named anew. */
    if (frame.idle && frame.role == ROLE_FUNCTION)
        profile_add_idle_function(recording->reader->profile, frame.name);
    if (recording->symbolizer)
        return true;
    FrameId id = profile_intern_frame(recording->reader->profile, frame);
    g_array_append_val(recording->frames, id);
    return true;
}

static bool read_stack(RecordingReader *recording, const char *text, GError **error)
{
    if (recording->symbolizer)
        return true;
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(FrameId));
    do {
        uint64_t index;
        if (!take_number(&text, &index) || index >= recording->frames->len)
            return fail_damaged("a stack needs the numbers of earlier frames", error);
        g_array_append_val(frames, g_array_index(recording->frames, FrameId, index));
    } while (*text);
    StackId id;
    if (!reader_intern_stack(recording->reader, frames, &id, error))
        return false;
    g_array_append_val(recording->stacks, id);
    return true;
}

static bool read_raw(RecordingReader *recording, const char *text, GError **error)
{
    uint64_t index;
    if (!take_number(&text, &index) || (!recording->symbolizer && index >= recording->stacks->len))
        return fail_damaged("a raw stack needs the number of an earlier stack", error);
    g_autofree RawSample *raw = *text ? raw_record_parse(text) : NULL;
    if (*text && !raw)
        return fail_damaged("a raw stack needs addresses such as p80001a2, or a JSON object",
                            error);
    if (!raw && !reader_accept_names(recording->reader, "this stack", error))
        return false;
    StackId id = recording->symbolizer ? symbolizer_stack(recording->symbolizer, raw)
                                       : g_array_index(recording->stacks, StackId, index);
    g_array_append_val(recording->raw_stacks, id);
    if (profile_wants_addresses(recording->reader->profile))
        g_ptr_array_add(recording->raw_samples, g_steal_pointer(&raw));
    return true;
}

/* What may follow a sample's time: a weight, and then a number of calls. */
static bool parse_amounts(const char *text, ProfileSample *sample)
{
    if (*text != ' ')
        return !*text;
    const char *calls = strchr(++text, ' ');
    g_autofree char *weight = calls ? g_strndup(text, calls - text) : NULL;
    return reader_parse_weight(calls ? weight : text, &sample->weight) &&
           (!calls || (take_number(&calls, &sample->calls) && !*calls));
}

static bool read_sample(RecordingReader *recording, const char *text, bool in_burst, GError **error)
{
    const GArray *stacks = recording->version == 1 ? recording->stacks : recording->raw_stacks;
    ProfileSample sample = { .weight = 1, .in_burst = in_burst };
    uint64_t index, gap;
    if (!take_number(&text, &index) || index >= stacks->len || !take_number(&text, &gap) ||
        !parse_amounts(text, &sample))
        return fail_damaged("a sample needs the number of an earlier stack, and a time", error);
    recording->seconds += (double)gap / 1e6;
    sample.stack = g_array_index(stacks, StackId, index);
    sample.time = MIN(recording->start + recording->seconds, MAX_SECONDS);
    RawSample *raw =
        index < recording->raw_samples->len ? recording->raw_samples->pdata[index] : NULL;
    if (raw) {
        raw->time = sample.time;
        raw->weight = sample.weight;
        raw->call_count = sample.calls;
        raw->in_burst = in_burst;
        sample.raw = raw;
    }
    recording->pass_is_open = recording->run.from;
    profile_add_sample(recording->reader->profile, sample);
    return true;
}

static bool parse_pass(const RecordingReader *recording, const char *text, ProfilePass *pass)
{
    uint64_t start, end;
    if (!take_number(&text, &pass->cost))
        return false;
    /* Before version 4 a pass has only a cost, and on a board no record if it was sampled. */
    pass->kind = recording->run.unit == UNIT_INSTRUCTIONS ? PASS_EXACT : PASS_TIMED;
    if (!*text)
        return true;
    if (!take_number(&text, &start) || !take_number(&text, &end) || end < start || *text++ != ' ')
        return false;
    g_autofree char *kind = g_strndup(text, strcspn(text, " "));
    text += strlen(kind);
    if (!g_strv_contains(PASS_KIND_NAMES, kind) || (*text && !take_number(&text, &pass->doubt)) ||
        *text)
        return false;
    pass->kind = text_index(PASS_KIND_NAMES, kind);
    pass->start = end ? MIN(recording->start + (double)start / 1e9, MAX_SECONDS) : 0;
    pass->end = end ? MIN(recording->start + (double)end / 1e9, MAX_SECONDS) : 0;
    return true;
}

static bool read_pass(RecordingReader *recording, const char *text, GError **error)
{
    ProfilePass pass = { 0 };
    if (!parse_pass(recording, text, &pass))
        return fail_damaged("a pass needs a cost, a start, an end and a kind", error);
    recording->run.passes += pass.kind != PASS_CUT;
    recording->pass_is_open = false;
    profile_add_pass(recording->reader->profile, pass);
    return true;
}

static bool read_calls(RecordingReader *recording, const char *text, GError **error)
{
    json_auto_t *calls = json_loads(text, 0, NULL);
    if (!json_is_object(calls))
        return fail_damaged("a JSON object should follow", error);
    const char *name;
    json_t *call;
    json_object_foreach(calls, name, call) profile_note_call(
        recording->reader->profile, name, MAX(json_integer_value(json_object_get(call, "cost")), 0),
        json_is_true(json_object_get(call, "partial")));
    return true;
}

static bool read_record(RecordingReader *recording, const char *line, GError **error)
{
    static const struct {
        const char *word;
        bool (*read)(RecordingReader *recording, const char *text, GError **error);
    } records[] = {
        { "stack", read_stack }, { "frame", read_frame }, { "pass", read_pass },
        { "end", read_end },     { "raw", read_raw },     { "firmware", read_firmware },
        { "calls", read_calls },
    };
    /* Nearly every line is a sample. */
    if (line[0] == 's' && line[1] == ' ')
        return read_sample(recording, line + 1, false, error);
    if (line[0] == 'b' && line[1] == ' ')
        return read_sample(recording, line + 1, true, error);
    size_t length = strcspn(line, " ");
    for (size_t i = 0; i < G_N_ELEMENTS(records); i++)
        if (strncmp(line, records[i].word, length) == 0 && !records[i].word[length])
            return records[i].read(recording, line + length, error);
    return fail_damaged("no record begins like this", error);
}

static bool read_line(RecordingReader *recording, char *line, GError **error)
{
    if (!*g_strchomp(line))
        return true;
    if (recording->expectation == EXPECT_RECORDS)
        return read_record(recording, line, error);
    return (recording->expectation == EXPECT_RUN ? read_run : read_magic)(recording, line, error);
}

static bool close_cut_off_run(RecordingReader *recording, const Lines *lines, GError **error)
{
    recording->reader->warn(
        "%s:%zu: the recording is cut off here; the samples before this are used",
        lines_name(lines), lines_number(lines));
    recording->run.seconds = recording->seconds;
    bool has_begun = recording->expectation == EXPECT_RECORDS;
    recording->expectation = EXPECT_MAGIC;
    return !has_begun || end_run(recording, error);
}

/* Where `cat` has joined a recording to one that was cut off, it may begin in any column. */
static bool skip_cut_off_run(RecordingReader *recording, const Lines *lines, char **line,
                             GError **error)
{
    char *magic = strrchr(*line, *RECORDING_MAGIC);
    if (!magic || !g_str_has_prefix(magic, RECORDING_MAGIC) || strchr(magic, '"'))
        return true;
    bool is_cut_off = magic != *line || recording->expectation != EXPECT_MAGIC;
    *line = magic;
    return !is_cut_off || close_cut_off_run(recording, lines, error);
}

static bool read_lines(RecordingReader *recording, Lines *lines, char *first, GError **error)
{
    LineKind kind = LINE_WHOLE;
    char *next = NULL;
    /* A power cut can leave NUL bytes where the last writes should be. */
    for (char *line = first; kind == LINE_WHOLE; line = next) {
        if (!skip_cut_off_run(recording, lines, &line, error) ||
            !read_line(recording, line, error)) {
            lines_locate_error(lines, error);
            return false;
        }
        kind = lines_next(lines, &next, error);
    }
    if (kind == LINE_FAILED)
        return false;
    /* The summary shows by its own syntax whether it is whole. */
    if (kind == LINE_UNENDED && g_str_has_prefix(next, "end ") && read_line(recording, next, NULL))
        return true;
    return (kind == LINE_NONE && recording->expectation == EXPECT_MAGIC) ||
           close_cut_off_run(recording, lines, error);
}

bool recording_read(Reader *reader, Lines *lines, char *line, GError **error)
{
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(FrameId));
    g_autoptr(GArray) stacks = g_array_new(FALSE, FALSE, sizeof(StackId));
    g_autoptr(GArray) raw_stacks = g_array_new(FALSE, FALSE, sizeof(StackId));
    g_autoptr(GPtrArray) raw_samples = g_ptr_array_new_with_free_func(g_free);
    const Image *image = reader->image;
    g_autoptr(Symbolizer) symbolizer = image ? symbolizer_new(image, reader->profile) : NULL;
    g_autofree bool *matched = image ? g_new(bool, image_file_count(image)) : NULL;
    RecordingReader recording = { .reader = reader,
                                  .frames = frames,
                                  .stacks = stacks,
                                  .raw_stacks = raw_stacks,
                                  .raw_samples = raw_samples,
                                  .symbolizer = symbolizer,
                                  .matched = matched };
    bool read = read_lines(&recording, lines, line, error);
    run_clear(&recording.run);
    return read;
}
