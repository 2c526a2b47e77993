#include "profile/raw_record.h"

#include <jansson.h>

#include "base/text.h"

/* An address follows one of these letters: by FrameKind, or in a trace by whether it is inlined. */
static const char KIND_LETTERS[] = "pri";
static const char CALL_LETTERS[] = "tn";

static const char *const STATE_NAMES[] = { "running", "asleep", "ready", "waiting", NULL };
static const char *const EXTENT_NAMES[] = { "whole", "truncated", "leaf", NULL };

static json_t *awaits_to_json(const RawSample *sample)
{
    json_t *awaits = json_array();
    for (size_t i = 0; i < sample->await_count; i++) {
        const SourceFrame *await = &sample->awaits[i];
        json_array_append_new(awaits, json_pack("{ss ss* sI}", "name", await->function, "file",
                                                await->file, "line", (json_int_t)await->line));
    }
    return awaits;
}

static json_t *context_to_json(const RawSample *sample)
{
    json_t *object = json_object();
    const Task *task = sample->task;
    if (sample->core)
        json_object_set_new(object, "core", json_integer(sample->core));
    if (sample->is_multicore)
        json_object_set_new(object, "multicore", json_true());
    if (task)
        json_object_set_new(object, "task",
                            json_pack("{ss sI sb}", "name", task->name, "handle",
                                      (json_int_t)task->handle, "idle", task->is_idle));
    if (sample->argument)
        json_object_set_new(object, "argument", json_integer(sample->argument));
    if (sample->await_count)
        json_object_set_new(object, "awaits", awaits_to_json(sample));
    if (sample->state)
        json_object_set_new(object, "state", json_string(STATE_NAMES[sample->state]));
    if (sample->exception)
        json_object_set_new(object, "exception", json_integer(sample->exception));
    if (sample->is_handler_root)
        json_object_set_new(object, "handler_root", json_true());
    if (sample->extent)
        json_object_set_new(object, "extent", json_string(EXTENT_NAMES[sample->extent]));
    return object;
}

void raw_record_write(const RawSample *sample, GString *text)
{
    for (size_t i = 0; i < sample->depth; i++) {
        const StackFrame *frame = &sample->frames[i];
        if (sample->calls)
            g_string_append_printf(text, " %c%x/%u", CALL_LETTERS[sample->calls[i].is_inlined],
                                   frame->address, sample->calls[i].level);
        else
            g_string_append_printf(text, " %c%x", KIND_LETTERS[frame->kind], frame->address);
    }
    json_auto_t *context = context_to_json(sample);
    char *json = json_object_size(context) ? json_dumps(context, JSON_COMPACT) : NULL;
    if (json)
        g_string_append_printf(text, " %s", json);
    free(json);
}

/* Takes `prefix`, which is one character, and a number off the front of `text`. */
static bool take_number(const char **text, char prefix, unsigned base, uint32_t max,
                        uint32_t *number)
{
    if (**text != prefix || !g_ascii_isxdigit((*text)[1]))
        return false;
    char *end;
    uint64_t value = g_ascii_strtoull(*text + 1, &end, base);
    *number = (uint32_t)value;
    *text = end;
    return value <= max;
}

/* Only a trace's frames fill in `call`. */
static bool take_frame(const char **text, bool is_trace, StackFrame *frame, TracedCall *call)
{
    const char *letters = is_trace ? CALL_LETTERS : KIND_LETTERS;
    const char *letter = **text ? strchr(letters, **text) : NULL;
    uint32_t level;
    if (!letter || !take_number(text, *letter, 16, UINT32_MAX, &frame->address) ||
        (is_trace && !take_number(text, '/', 10, UINT8_MAX, &level)))
        return false;
    if (is_trace)
        *call = (TracedCall){ level, letter != letters };
    else
        frame->kind = (FrameKind)(letter - letters);
    return true;
}

static bool parse_awaits(const json_t *array, SourceFrame *awaits)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *name, *file = NULL;
        json_int_t line;
        if (json_unpack(json_array_get(array, i), "{ss s?s sI}", "name", &name, "file", &file,
                        "line", &line) != 0)
            return false;
        awaits[i] =
            (SourceFrame){ g_intern_string(name), g_intern_string(file), (uint32_t)line, NULL };
    }
    return true;
}

static bool parse_context(json_t *object, RawSample *sample, Task *task)
{
    int core = 0, multicore = false, exception = 0, handler_root = false, idle = false;
    const char *state = NULL, *extent = NULL, *name = NULL;
    json_int_t handle = 0;
    if (json_unpack(object, "{s?i s?b s?{ss sI sb} s?s s?i s?b s?s}", "core", &core, "multicore",
                    &multicore, "task", "name", &name, "handle", &handle, "idle", &idle, "state",
                    &state, "exception", &exception, "handler_root", &handler_root, "extent",
                    &extent) != 0)
        return false;
    if (name) {
        *task = (Task){ .handle = (uint32_t)handle, .is_idle = idle };
        task_set_name(task, name, strlen(name));
        sample->task = task;
    }
    sample->argument = (uint32_t)json_integer_value(json_object_get(object, "argument"));
    sample->core = core;
    sample->is_multicore = multicore;
    sample->state = text_index(STATE_NAMES, state);
    sample->exception = exception;
    sample->is_handler_root = handler_root;
    sample->extent = text_index(EXTENT_NAMES, extent);
    return true;
}

RawSample *raw_record_parse(const char *text)
{
    typedef struct {
        RawSample sample;
        Task task;
        SourceFrame awaits[]; /* and then the frames, and the calls */
    } Block;

    size_t depth = 0;
    for (const char *rest = text; *rest && rest[1] != '{'; rest++)
        depth += *rest == ' ';
    const char *brace = strchr(text, '{');
    json_auto_t *context = brace ? json_loads(brace, 0, NULL) : NULL;
    const json_t *awaits = json_object_get(context, "awaits");
    size_t await_count = json_array_size(awaits);
    if (depth > STACK_MAX_FRAMES || await_count > STACK_MAX_FRAMES)
        return NULL;
    g_autofree Block *block = g_malloc0(sizeof *block + await_count * sizeof(SourceFrame) +
                                        depth * (sizeof(StackFrame) + sizeof(TracedCall)));
    StackFrame *frames = (StackFrame *)&block->awaits[await_count];
    bool is_trace = depth > 0 && strchr(CALL_LETTERS, text[1]);
    TracedCall *calls = (TracedCall *)&frames[depth];
    block->sample = (RawSample){ .depth = depth,
                                 .frames = frames,
                                 .calls = is_trace ? calls : NULL,
                                 .await_count = await_count,
                                 .awaits = block->awaits };
    for (size_t i = 0; i < depth; i++)
        if (*text++ != ' ' || !take_frame(&text, is_trace, &frames[i], &calls[i]))
            return NULL;
    if (*text && (text + strspn(text, " ") != brace || !parse_awaits(awaits, block->awaits) ||
                  !parse_context(context, &block->sample, &block->task)))
        return NULL;
    return (RawSample *)g_steal_pointer(&block);
}
