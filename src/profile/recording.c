#include "profile/recording.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "profile/raw_record.h"

/* Samples that come faster than this share a write. */
static const double FLUSH_SECONDS = 0.002;

struct Recorder {
    const Profile *profile;
    FILE *(*begin)(void *data);
    void *begin_data;
    FILE *stream;
    GString *pending;
    double flushed_at;
    int failure; /* nothing is written after one, so that the file has no hole */
    FrameId frames_written;
    StackId stacks_written;
    size_t fingerprints_written;
    GHashTable *raw_numbers; /* the key of each `raw` record, as GBytes, to its number plus 1 */
    int64_t microseconds;    /* the time of the latest sample */
};

static void flush(Recorder *recorder)
{
    if (!recorder->failure &&
        (fputs(recorder->pending->str, recorder->stream) < 0 || fflush(recorder->stream) != 0))
        recorder->failure = errno;
    g_string_truncate(recorder->pending, 0);
    recorder->flushed_at = clock_now();
}

static void add_object(Recorder *recorder, const char *word, json_t *object)
{
    char *text = json_dumps(object, JSON_COMPACT);
    g_string_append_printf(recorder->pending, "%s %s\n", word, text);
    free(text);
    json_decref(object);
}

static json_t *definition_to_json(const Definition *definition)
{
    return json_pack("{ss* so* ss*}", "file", definition->file, "line",
                     definition->line ? json_integer(definition->line) : NULL, "parameters",
                     definition->parameters);
}

static void add_frame(Recorder *recorder, const ProfileFrame *frame)
{
    json_t *object = json_pack("{ss ss*}", "name", frame->name, "file", frame->file);
    if (frame->role != ROLE_FUNCTION)
        json_object_set_new(object, "role", json_string(ROLE_NAMES[frame->role]));
    if (frame->line)
        json_object_set_new(object, "line", json_integer(frame->line));
    if (frame->inlined)
        json_object_set_new(object, "inlined", json_true());
    if (frame->idle)
        json_object_set_new(object, "idle", json_true());
    if (frame->definition.file || frame->definition.parameters)
        json_object_set_new(object, "definition", definition_to_json(&frame->definition));
    add_object(recorder, "frame", object);
}

static void add_stack(Recorder *recorder, const ProfileStack *stack)
{
    g_string_append(recorder->pending, "stack");
    for (size_t i = 0; i < stack->depth; i++)
        g_string_append_printf(recorder->pending, " %" PRIu32, stack->frames[i]);
    g_string_append_c(recorder->pending, '\n');
}

/* Adds all that the next record can refer to. */
static void add_new_definitions(Recorder *recorder)
{
    const Profile *profile = recorder->profile;
    if (!recorder->stream) {
        recorder->stream = recorder->begin(recorder->begin_data);
        g_string_append_printf(recorder->pending, RECORDING_MAGIC "%d\n", RECORDING_VERSION);
        add_object(recorder, "run", run_settings_to_json(profile_run(profile)));
    }
    const json_t *fingerprints = profile_fingerprints(profile);
    while (recorder->fingerprints_written < json_array_size(fingerprints))
        add_object(recorder, "firmware",
                   json_incref(json_array_get(fingerprints, recorder->fingerprints_written++)));
    while (recorder->frames_written < profile_frame_count(profile))
        add_frame(recorder, profile_frame(profile, recorder->frames_written++));
    while (recorder->stacks_written < profile_stack_count(profile))
        add_stack(recorder, profile_stack(profile, recorder->stacks_written++));
}

/* Equal for samples with equal `raw` records, and much quicker to make than those. The named stack
 * stands for the task's name and for the roots. */
static GBytes *raw_key(const ProfileSample *sample)
{
    enum { CONTEXT_WORDS = 6 };
    const RawSample *raw = sample->raw;
    if (!raw)
        return g_bytes_new(&sample->stack, sizeof sample->stack);
    uint32_t words[CONTEXT_WORDS + 2 * STACK_MAX_FRAMES];
    uint32_t *word = words;
    *word++ = sample->stack;
    *word++ = raw->core;
    *word++ = raw->task ? raw->task->handle : 0;
    *word++ = raw->state;
    *word++ = raw->exception;
    *word++ = raw->extent;
    for (size_t i = 0; i < raw->depth; i++) {
        *word++ = raw->frames[i].address;
        *word++ = raw->calls ? raw->calls[i].level : raw->frames[i].kind;
    }
    return g_bytes_new(words, (size_t)(word - words) * sizeof *word);
}

/* Returns the number of the sample's `raw` record, which it adds if it is new. */
static guint add_raw(Recorder *recorder, const ProfileSample *sample)
{
    g_autoptr(GBytes) key = raw_key(sample);
    guint known = GPOINTER_TO_UINT(g_hash_table_lookup(recorder->raw_numbers, key));
    if (known)
        return known - 1;
    guint number = g_hash_table_size(recorder->raw_numbers);
    g_hash_table_insert(recorder->raw_numbers, g_bytes_ref(key), GUINT_TO_POINTER(number + 1));
    g_string_append_printf(recorder->pending, "raw %" PRIu32, sample->stack);
    if (sample->raw)
        raw_record_write(sample->raw, recorder->pending);
    g_string_append_c(recorder->pending, '\n');
    return number;
}

static void record_sample(void *data, const ProfileSample *sample)
{
    Recorder *recorder = data;
    add_new_definitions(recorder);
    int64_t gap = MAX(llround(sample->time * 1e6) - recorder->microseconds, 0);
    recorder->microseconds += gap;

    char text[64];
    snprintf(text, sizeof text, "%c %u %" PRId64, sample->in_burst ? 'b' : 's',
             add_raw(recorder, sample), gap);
    g_string_append(recorder->pending, text);
    if (sample->weight != 1 || sample->calls)
        g_string_append_printf(recorder->pending, " %.17g", sample->weight);
    if (sample->calls)
        g_string_append_printf(recorder->pending, " %" PRIu64, sample->calls);
    g_string_append_c(recorder->pending, '\n');
    if (clock_now() - recorder->flushed_at >= FLUSH_SECONDS)
        flush(recorder);
}

static void record_pass(void *data, const ProfilePass *pass)
{
    Recorder *recorder = data;
    add_new_definitions(recorder);
    g_string_append_printf(recorder->pending, "pass %" PRIu64 " %lld %lld %s", pass->cost,
                           llround(pass->start * 1e9), llround(pass->end * 1e9),
                           PASS_KIND_NAMES[pass->kind]);
    if (pass->doubt)
        g_string_append_printf(recorder->pending, " %" PRIu64, pass->doubt);
    g_string_append_c(recorder->pending, '\n');
    flush(recorder);
}

Recorder *recorder_new(Profile *profile, FILE *(*begin)(void *data), void *data)
{
    Recorder *recorder = g_new(Recorder, 1);
    *recorder = (Recorder){ profile, begin, data, .pending = g_string_new(NULL) };
    recorder->raw_numbers =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    profile_listen(profile, (ProfileListener){ record_sample, record_pass, recorder,
                                               .wants_addresses = true });
    return recorder;
}

void recorder_free(Recorder *recorder)
{
    if (!recorder)
        return;
    g_hash_table_unref(recorder->raw_numbers);
    g_string_free(recorder->pending, TRUE);
    g_free(recorder);
}

int recorder_finish(Recorder *recorder)
{
    add_new_definitions(recorder);
    json_t *calls = profile_costliest_calls(recorder->profile);
    if (json_object_size(calls))
        add_object(recorder, "calls", json_incref(calls));
    add_object(recorder, "end", run_to_json(profile_run(recorder->profile)));
    flush(recorder);
    return recorder->failure;
}
