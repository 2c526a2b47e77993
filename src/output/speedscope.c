/* speedscope's own file format: a sampled profile for each lane, in time order. A lane is a core,
 * or with --wall a task. */
#include "output/number.h"
#include "output/summary.h"
#include "output/writers.h"
#include "profile/view.h"

/* Stands for the stacks that are in no lane. */
static const FrameId NO_LANE = UINT32_MAX;

typedef struct {
    const Profile *view;
    const StackId *ids; /* in the view, by the timeline's ids */
    Timeline *timeline;
    FILE *stream;
} Speedscope;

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

static const ProfileStack *next_stack(const Speedscope *file, FrameId lane, double *weight)
{
    for (ProfileSample sample; timeline_next(file->timeline, &sample);) {
        const ProfileStack *stack = profile_stack(file->view, file->ids[sample.stack]);
        *weight = sample.weight;
        if (lane_of(file->view, stack) == lane)
            return stack;
    }
    return NULL;
}

static void write_samples(const Speedscope *file, FrameId lane)
{
    timeline_rewind(file->timeline);
    const char *separator = "";
    double weight;
    for (const ProfileStack *stack; (stack = next_stack(file, lane, &weight)); separator = ",") {
        fputs(separator, file->stream);
        for (size_t i = 0; i < stack->depth; i++)
            fprintf(file->stream, "%c%u", i ? ',' : '[', stack->frames[i]);
        fputc(']', file->stream);
    }
}

/* Returns their sum. */
static double write_weights(const Speedscope *file, FrameId lane)
{
    timeline_rewind(file->timeline);
    double sum = 0;
    double weight;
    for (const char *separator = ""; next_stack(file, lane, &weight); separator = ",") {
        fprintf(file->stream, "%s%s", separator, weight == 1 ? "1" : number_plain(weight).text);
        sum += weight;
    }
    return sum;
}

static void write_profile(const Speedscope *file, FrameId lane, const char *title)
{
    fputs("{\"type\":\"sampled\",\"unit\":\"none\",\"name\":", file->stream);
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

void speedscope_write(const WriteRequest *request, FILE *stream)
{
    g_autoptr(Profile) view = profile_new();
    profile_edit_run(view)->wall = profile_run(request->profile)->wall;
    g_autofree StackId *ids =
        view_map_stacks(view, request->profile, (Detail){ .inlines = request->inlines });
    Speedscope file = { view, ids, request->timeline, stream };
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
