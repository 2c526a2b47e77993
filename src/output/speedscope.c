/* speedscope's own file format: a sampled profile for each lane, in time order. A lane is a core,
 * or with --wall a task. All samples are equally long, so shares are those of a table. */
#include "output/number.h"
#include "output/summary.h"
#include "output/time_axis.h"
#include "output/writers.h"
#include "profile/view.h"

/* Stands for the stacks that are in no lane. */
static const FrameId NO_LANE = UINT32_MAX;

typedef struct {
    const Profile *view;
    const StackId *ids; /* in the view, by the timeline's ids */
    Timeline *timeline;
    double pace; /* nanoseconds for a weight of 1; 0 if the axis is of weights */
    FILE *stream;
} Speedscope;

/* Goes through a lane's samples and the blanks between them. */
typedef struct {
    const Speedscope *file;
    FrameId lane;
    double position;
    ProfileSample sample;
    bool has_sample; /* which is yet to be given */
} Cursor;

static void write_string(const char *text, FILE *stream)
{
    json_auto_t *string = json_string(text);
    json_dumpf(string, stream, JSON_ENCODE_ANY);
}

static FrameId lane_of(const Profile *view, const ProfileStack *stack)
{
    FrameRole role = profile_run(view)->wall ? ROLE_TASK : ROLE_CORE;
    for (size_t i = 0; i < stack->depth; i++)
        if (profile_frame(view, stack->frames[i])->role == role)
            return stack->frames[i];
    return NO_LANE;
}

static Cursor cursor_new(const Speedscope *file, FrameId lane)
{
    timeline_rewind(file->timeline);
    return (Cursor){ .file = file, .lane = lane };
}

static const ProfileStack *stack_at(const Cursor *cursor)
{
    return profile_stack(cursor->file->view, cursor->file->ids[cursor->sample.stack]);
}

/* The format has no times, only lengths. A blank, which is an empty stack, keeps the next sample
 * from coming much too early. Lengths are in microseconds, if the axis is time. */
static const ProfileStack *next_stack(Cursor *cursor, double *length)
{
    static const ProfileStack blank = { 0 };
    const Speedscope *file = cursor->file;
    while (!cursor->has_sample) {
        if (!timeline_next(file->timeline, &cursor->sample))
            return NULL;
        cursor->has_sample = lane_of(file->view, stack_at(cursor)) == cursor->lane;
    }
    double unit = file->pace ? file->pace / 1e3 : 1;
    double wait = (double)sample_nanoseconds(&cursor->sample) / 1e3 - cursor->position;
    bool is_early = file->pace && wait > 2 * unit + 1 + 1e-9 * cursor->position;
    *length = is_early ? wait : cursor->sample.weight * unit;
    cursor->position += *length;
    cursor->has_sample = is_early;
    return is_early ? &blank : stack_at(cursor);
}

static void write_samples(const Speedscope *file, FrameId lane)
{
    Cursor cursor = cursor_new(file, lane);
    const char *opening = "[";
    double length;
    for (const ProfileStack *stack; (stack = next_stack(&cursor, &length)); opening = ",[") {
        fputs(opening, file->stream);
        for (size_t i = 0; i < stack->depth; i++)
            fprintf(file->stream, i ? ",%u" : "%u", stack->frames[i]);
        fputc(']', file->stream);
    }
}

/* Returns their sum. */
static double write_weights(const Speedscope *file, FrameId lane)
{
    Cursor cursor = cursor_new(file, lane);
    Number text = { "0" };
    double length, last = 0;
    for (const char *separator = ""; next_stack(&cursor, &length); separator = ",") {
        if (length != last)
            text = number_plain(last = length);
        fprintf(file->stream, "%s%s", separator, text.text);
    }
    return cursor.position;
}

static void write_profile(const Speedscope *file, FrameId lane, const char *title)
{
    fprintf(file->stream, "{\"type\":\"sampled\",\"unit\":\"%s\",\"name\":",
            file->pace ? "microseconds" : "none");
    write_string(lane == NO_LANE ? title : profile_frame(file->view, lane)->name, file->stream);
    fputs(",\n\"samples\":[", file->stream);
    write_samples(file, lane);
    fputs("],\n\"weights\":[", file->stream);
    double sum = write_weights(file, lane);
    fprintf(file->stream, "],\n\"startValue\":0,\"endValue\":%s}", number_plain(sum).text);
}

/* The FrameIds of the lanes, in the order of first use; never empty. */
static GPtrArray *list_lanes(const Profile *view)
{
    GPtrArray *lanes = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (StackId id = 0; id < profile_stack_count(view); id++) {
        gpointer lane = GUINT_TO_POINTER(lane_of(view, profile_stack(view, id)));
        if (g_hash_table_add(seen, lane))
            g_ptr_array_add(lanes, lane);
    }
    if (lanes->len == 0)
        g_ptr_array_add(lanes, GUINT_TO_POINTER(NO_LANE));
    return lanes;
}

static void write_frames(const Profile *view, FILE *stream)
{
    for (FrameId id = 0; id < profile_frame_count(view); id++) {
        fputs(id ? ",\n{\"name\":" : "\n{\"name\":", stream);
        write_string(profile_frame(view, id)->name, stream);
        fputc('}', stream);
    }
}

/* A folded file has no times, and a trace's cycles are more exact than its times. */
static double find_pace(const WriteRequest *request)
{
    const Run *run = profile_run(request->whole);
    if (run->mode == MODE_TRACE || run->mode == MODE_UNKNOWN)
        return 0;
    g_autoptr(TimeAxis) axis = time_axis_new(request->whole, request->whole_timeline);
    return time_axis_pace(axis);
}

void speedscope_write(const WriteRequest *request, FILE *stream)
{
    g_autoptr(Profile) view = profile_new();
    profile_edit_run(view)->wall = profile_run(request->profile)->wall;
    g_autofree StackId *ids =
        view_map_stacks(view, request->profile, (Detail){ .inlines = request->inlines });
    Speedscope file = { view, ids, request->timeline, find_pace(request), stream };
    g_autofree char *title = summary_title(profile_run(request->profile));

    fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",\n"
          "\"exporter\":\"fpprof@" FPPROF_VERSION "\",\"name\":",
          stream);
    write_string(title, stream);
    fputs(",\n\"shared\":{\"frames\":[", stream);
    write_frames(view, stream);
    fputs("]},\n\"profiles\":[", stream);
    g_autoptr(GPtrArray) lanes = list_lanes(view);
    for (guint i = 0; i < lanes->len; i++) {
        fputs(i ? ",\n" : "\n", stream);
        write_profile(&file, GPOINTER_TO_UINT(g_ptr_array_index(lanes, i)), title);
    }
    fputs("]}\n", stream);
}
