#include <string.h>

#include "profile/reader.h"
#include "profile/recording.h"

typedef enum { EXPECT_MAGIC, EXPECT_RUN, EXPECT_RECORDS } Expectation;

typedef struct {
    Reader *reader;
    Expectation expectation;
    Run run;
    GArray *frames; /* the profile's id for each frame of the file */
    GArray *stacks; /* likewise */
    double start;   /* the time of the runs that were read before */
    double seconds; /* the time of the latest sample, in its own run */
} RecordingReader;

static bool refuse(const char *what, GError **error)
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
    const char *digits = ++*text;
    for (*number = 0; g_ascii_isdigit(**text); ++*text)
        *number = *number * 10 + (**text - '0');
    return *text > digits && *text - digits <= MAX_DIGITS;
}

/* Takes a number of the file's, and finds the profile's id for it. */
static bool take_id(const char **text, const GArray *ids, uint32_t *id)
{
    uint64_t index;
    if (!take_number(text, &index) || index >= ids->len)
        return false;
    *id = g_array_index(ids, uint32_t, index);
    return true;
}

static bool read_magic(RecordingReader *recording, const char *line, GError **error)
{
    guint64 version;
    if (!g_str_has_prefix(line, RECORDING_MAGIC) ||
        !g_ascii_string_to_unsigned(line + strlen(RECORDING_MAGIC), 10, 1, G_MAXUINT, &version,
                                    NULL))
        return refuse("this should be the first line of a recording", error);
    if (version > RECORDING_VERSION)
        return fail(error, FAILURE_INPUT,
                    "the recording is of version %u, and this fpprof reads up to version %d\n"
                    "hint: use a newer fpprof",
                    (unsigned)version, RECORDING_VERSION);
    run_clear(&recording->run);
    g_array_set_size(recording->frames, 0);
    g_array_set_size(recording->stacks, 0);
    recording->start = profile_run(recording->reader->profile)->seconds;
    recording->seconds = 0;
    recording->expectation = EXPECT_RUN;
    return true;
}

static bool update_run(RecordingReader *recording, const char *text, GError **error)
{
    json_auto_t *object = json_loads(text, 0, NULL);
    if (!json_is_object(object))
        return refuse("a JSON object should follow", error);
    run_update(&recording->run, object);
    return true;
}

static bool read_run(RecordingReader *recording, const char *line, GError **error)
{
    if (!g_str_has_prefix(line, "run "))
        return refuse("the run's settings should be here", error);
    recording->expectation = EXPECT_RECORDS;
    return update_run(recording, line + strlen("run "), error) &&
           reader_begin_run(recording->reader, &recording->run, error);
}

static bool read_end(RecordingReader *recording, const char *text, GError **error)
{
    if (!update_run(recording, text, error))
        return false;
    reader_end_run(recording->reader, &recording->run);
    recording->expectation = EXPECT_MAGIC;
    return true;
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
    };
    if (!frame.name)
        return refuse("a frame needs a JSON object with a name", error);
    FrameId id = profile_intern_frame(recording->reader->profile, frame);
    g_array_append_val(recording->frames, id);
    return true;
}

static bool read_stack(RecordingReader *recording, const char *text, GError **error)
{
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(FrameId));
    do {
        FrameId frame;
        if (!take_id(&text, recording->frames, &frame))
            return refuse("a stack needs the numbers of earlier frames", error);
        g_array_append_val(frames, frame);
    } while (*text);
    StackId id;
    if (!reader_intern_stack(recording->reader, frames, &id, error))
        return false;
    g_array_append_val(recording->stacks, id);
    return true;
}

static bool add_sample(RecordingReader *recording, const char *text, bool in_burst, GError **error)
{
    static const double LONGEST_RUN = 1e10;
    ProfileSample sample = { .weight = 1, .in_burst = in_burst };
    uint64_t gap;
    if (!take_id(&text, recording->stacks, &sample.stack) || !take_number(&text, &gap) ||
        (*text && (*text != ' ' || !reader_parse_weight(text + 1, &sample.weight))))
        return refuse("a sample needs the number of an earlier stack, and a time", error);
    recording->seconds += (double)gap / 1e6;
    sample.time = MIN(recording->start + recording->seconds, LONGEST_RUN);
    profile_add_sample(recording->reader->profile, sample);
    return true;
}

static bool read_sample(RecordingReader *recording, const char *text, GError **error)
{
    return add_sample(recording, text, false, error);
}

static bool read_burst_sample(RecordingReader *recording, const char *text, GError **error)
{
    return add_sample(recording, text, true, error);
}

static bool read_pass(RecordingReader *recording, const char *text, GError **error)
{
    uint64_t cost;
    if (!take_number(&text, &cost) || *text)
        return refuse("a pass needs a cost", error);
    recording->run.passes++;
    profile_add_pass(recording->reader->profile, cost);
    return true;
}

static bool read_record(RecordingReader *recording, const char *line, GError **error)
{
    static const struct {
        const char *word;
        bool (*read)(RecordingReader *recording, const char *text, GError **error);
    } records[] = {
        { "s", read_sample },    { "b", read_burst_sample }, { "stack", read_stack },
        { "frame", read_frame }, { "pass", read_pass },      { "end", read_end },
    };
    size_t length = strcspn(line, " ");
    for (size_t i = 0; i < G_N_ELEMENTS(records); i++)
        if (strncmp(line, records[i].word, length) == 0 && !records[i].word[length])
            return records[i].read(recording, line + length, error);
    return refuse("no record begins like this", error);
}

static bool read_line(RecordingReader *recording, char *line, GError **error)
{
    if (!*g_strchomp(line))
        return true;
    if (recording->expectation == EXPECT_RECORDS)
        return read_record(recording, line, error);
    return (recording->expectation == EXPECT_RUN ? read_run : read_magic)(recording, line, error);
}

static void close_cut_off_run(RecordingReader *recording, const Lines *lines)
{
    recording->reader->warn(
        "%s:%zu: the recording is cut off here; the samples before this are used",
        lines_name(lines), lines_number(lines));
    recording->run.seconds = recording->seconds;
    if (recording->expectation == EXPECT_RECORDS)
        reader_end_run(recording->reader, &recording->run);
    recording->expectation = EXPECT_MAGIC;
}

/* Where `cat` has joined a recording to one that was cut off, it may begin in any column. */
static char *skip_cut_off_run(RecordingReader *recording, const Lines *lines, char *line)
{
    char *magic = strrchr(line, *RECORDING_MAGIC);
    if (!magic || !g_str_has_prefix(magic, RECORDING_MAGIC) || strchr(magic, '"'))
        return line;
    if (magic != line || recording->expectation != EXPECT_MAGIC)
        close_cut_off_run(recording, lines);
    return magic;
}

static bool read_lines(RecordingReader *recording, Lines *lines, char *first, GError **error)
{
    LineKind kind = LINE_WHOLE;
    char *next = NULL;
    /* A power cut can leave NUL bytes where the last writes should be. */
    for (char *line = first; kind == LINE_WHOLE; line = next) {
        if (!read_line(recording, skip_cut_off_run(recording, lines, line), error)) {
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
    if (kind != LINE_NONE || recording->expectation != EXPECT_MAGIC)
        close_cut_off_run(recording, lines);
    return true;
}

bool recording_read(Reader *reader, Lines *lines, char *line, GError **error)
{
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(FrameId));
    g_autoptr(GArray) stacks = g_array_new(FALSE, FALSE, sizeof(StackId));
    RecordingReader recording = { .reader = reader, .frames = frames, .stacks = stacks };
    bool read = read_lines(&recording, lines, line, error);
    run_clear(&recording.run);
    return read;
}
