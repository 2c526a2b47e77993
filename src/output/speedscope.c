/* speedscope's own file format: a sampled profile for each core, in time order. */
#include "output/number.h"
#include "output/summary.h"
#include "output/writers.h"
#include "profile/view.h"

/* Stands for the stacks that begin with no [core N]. */
static const FrameId NO_CORE = UINT32_MAX;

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

static FrameId core_of(const Profile *view, const ProfileStack *stack)
{
    return profile_frame(view, stack->frames[0])->role == ROLE_CORE ? stack->frames[0] : NO_CORE;
}

static const ProfileStack *next_stack(const Speedscope *file, FrameId core, double *weight)
{
    for (ProfileSample sample; timeline_next(file->timeline, &sample);) {
        const ProfileStack *stack = profile_stack(file->view, file->ids[sample.stack]);
        *weight = sample.weight;
        if (core_of(file->view, stack) == core)
            return stack;
    }
    return NULL;
}

static void write_samples(const Speedscope *file, FrameId core)
{
    timeline_rewind(file->timeline);
    const char *separator = "";
    double weight;
    for (const ProfileStack *stack; (stack = next_stack(file, core, &weight)); separator = ",") {
        fputs(separator, file->stream);
        for (size_t i = 0; i < stack->depth; i++)
            fprintf(file->stream, "%c%u", i ? ',' : '[', stack->frames[i]);
        fputc(']', file->stream);
    }
}

/* Returns their sum. */
static double write_weights(const Speedscope *file, FrameId core)
{
    timeline_rewind(file->timeline);
    double sum = 0;
    double weight;
    for (const char *separator = ""; next_stack(file, core, &weight); separator = ",") {
        fprintf(file->stream, "%s%s", separator, weight == 1 ? "1" : number_plain(weight).text);
        sum += weight;
    }
    return sum;
}

static void write_profile(const Speedscope *file, FrameId core, const char *title)
{
    fputs("{\"type\":\"sampled\",\"unit\":\"none\",\"name\":", file->stream);
    write_string(core == NO_CORE ? title : profile_frame(file->view, core)->name, file->stream);
    fputs(",\n\"samples\":[", file->stream);
    write_samples(file, core);
    fputs("],\n\"weights\":[", file->stream);
    double sum = write_weights(file, core);
    fprintf(file->stream, "],\n\"startValue\":0,\"endValue\":%s}", number_plain(sum).text);
}

/* The FrameIds of the cores, in the order of first use; never empty. */
static GPtrArray *list_cores(const Profile *view)
{
    GPtrArray *cores = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (StackId id = 0; id < profile_stack_count(view); id++) {
        gpointer core = GUINT_TO_POINTER(core_of(view, profile_stack(view, id)));
        if (g_hash_table_add(seen, core))
            g_ptr_array_add(cores, core);
    }
    if (cores->len == 0)
        g_ptr_array_add(cores, GUINT_TO_POINTER(NO_CORE));
    return cores;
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
    g_autoptr(GPtrArray) cores = list_cores(view);
    for (guint i = 0; i < cores->len; i++) {
        fputs(i ? ",\n" : "\n", stream);
        write_profile(&file, GPOINTER_TO_UINT(g_ptr_array_index(cores, i)), title);
    }
    fputs("]}\n", stream);
}
