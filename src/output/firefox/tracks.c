#include "output/firefox/tracks.h"

#include <inttypes.h>
#include <math.h>

#include "output/firefox/private_paths.h"
#include "output/number.h"
#include "profile/recording.h"

typedef enum { TRACK_CORE, TRACK_TASK, TRACK_HANDLER } TrackKind;

typedef struct {
    unsigned core;
    TrackKind kind;
    char *name;
    Columns *samples;
    Columns *markers;
    double busy_weight;

    /* The latest sample, which the viewer would draw up to the next. */
    int64_t start, end;
    int64_t busy; /* how much of that time it kept the core busy */
    bool is_open;

    double visit_weight, placed_weight; /* of its samples in the present visit */
} Track;

/* Where a stack of the profile goes. */
typedef struct {
    Track *track; /* NULL until it is used */
    unsigned stack;
} Place;

struct Tracks {
    const WriteRequest *request;
    Shared *shared;
    GPtrArray *all;
    GHashTable *by_name; /* with the core's number in front */
    Place *places;       /* by StackId */
    GArray *visit;       /* ProfileSample */
    ProfileSample next;
    bool has_next;
    bool has_weights;
    uint64_t cores; /* a bit for each that was visited */
    int64_t end;
};

static void track_free(void *data)
{
    Track *track = data;
    columns_free(track->samples);
    columns_free(track->markers);
    g_free(track->name);
    g_free(track);
}

Tracks *tracks_new(const WriteRequest *request, Shared *shared)
{
    Tracks *tracks = g_new(Tracks, 1);
    *tracks = (Tracks){ .request = request,
                        .shared = shared,
                        .all = g_ptr_array_new_with_free_func(track_free),
                        .by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                        .places = g_new0(Place, profile_stack_count(request->profile)),
                        .visit = g_array_new(FALSE, FALSE, sizeof(ProfileSample)) };
    timeline_rewind(request->timeline);
    tracks->has_next = timeline_next(request->timeline, &tracks->next);
    return tracks;
}

void tracks_free(Tracks *tracks)
{
    g_ptr_array_unref(tracks->all);
    g_hash_table_unref(tracks->by_name);
    g_free(tracks->places);
    g_array_unref(tracks->visit);
    g_free(tracks);
}

/* Takes over `name`. */
static Track *intern_track(Tracks *tracks, unsigned core, TrackKind kind, char *name)
{
    g_autofree char *own_name = name;
    g_autofree char *key = g_strdup_printf("%u %d %s", core, kind, name);
    Track *track = g_hash_table_lookup(tracks->by_name, key);
    if (track)
        return track;
    track = g_new(Track, 1);
    *track = (Track){ core, kind, g_steal_pointer(&own_name),
                      columns_new("stack timeDeltas weight threadCPUDelta",
                                  "\"weightType\":\"samples\""),
                      .markers = columns_new("name startTime endTime phase category data", "") };
    /* The viewer would mark the time before a track's first row as lost. */
    columns_add(track->samples, "null\t0\t0\t0");
    g_ptr_array_add(tracks->all, track);
    g_hash_table_insert(tracks->by_name, g_steal_pointer(&key), track);
    return track;
}

static Track *core_track(Tracks *tracks, unsigned core)
{
    return intern_track(tracks, core, TRACK_CORE, g_strdup_printf("[core %u]", core));
}

/* `marker` is the index of the stack's last [interrupt]. A pc alone does not tell its handler. */
static char *name_handler(const Profile *profile, const ProfileStack *stack, size_t marker)
{
    const char *name = profile_frame(profile, stack->frames[marker])->name;
    const ProfileFrame *handler =
        marker + 1 < stack->depth ? profile_frame(profile, stack->frames[marker + 1]) : NULL;
    bool is_known =
        handler && handler->role == ROLE_FUNCTION && profile_run(profile)->mode != MODE_PC;
    return is_known ? g_strconcat(name, " ", handler->name, NULL) : g_strdup(name);
}

static Track *find_track(Tracks *tracks, const ProfileStack *stack)
{
    const Profile *profile = tracks->request->profile;
    unsigned core = stack_core(profile, stack);
    for (size_t i = stack->depth; i-- > 0;) {
        const ProfileFrame *frame = profile_frame(profile, stack->frames[i]);
        if (frame->role == ROLE_INTERRUPT)
            return intern_track(tracks, core, TRACK_HANDLER, name_handler(profile, stack, i));
        /* A task that waits is on no core. */
        if (frame->role == ROLE_TASK)
            return intern_track(tracks, profile_run(profile)->wall ? 0 : core, TRACK_TASK,
                                g_strdup(frame->name));
    }
    return core_track(tracks, core);
}

static const Place *place_of(Tracks *tracks, const ProfileSample *sample)
{
    Place *place = &tracks->places[sample->stack];
    const ProfileStack *stack = profile_stack(tracks->request->profile, sample->stack);
    if (!place->track)
        *place = (Place){ find_track(tracks, stack), shared_stack(tracks->shared, stack) };
    return place;
}

/* A row tells how long the core was busy since the row before it. */
static void add_row(Track *track, const unsigned *stack, int64_t time, double weight)
{
    char index[12] = "null";
    if (stack)
        snprintf(index, sizeof index, "%u", *stack);
    time = MAX(time, track->start);
    columns_add(track->samples, "%s\t%s\t%s\t%" PRId64, index,
                milliseconds_of(time - track->start).text,
                weight == 0   ? "0"
                : weight == 1 ? "1"
                              : number_plain(weight).text,
                MIN(track->busy, time - track->start));
    track->start = time;
    track->busy = 0;
}

/* A row with no stack ends the latest sample. It comes a moment early, before another track's. */
static void close_track(Track *track)
{
    if (!track->is_open)
        return;
    add_row(track, NULL, track->end - 1, 0);
    track->is_open = false;
}

/* A track's samples share the whole visit, and its graph is as high as their share of the core. */
static void add_sample(Tracks *tracks, const Visit *visit, const ProfileSample *sample)
{
    const Place *place = place_of(tracks, sample);
    const ProfileStack *stack = profile_stack(tracks->request->profile, sample->stack);
    Track *track = place->track;
    double length = (double)(visit->end - visit->start);
    int64_t start = visit->start + llround(length * (track->placed_weight / track->visit_weight));
    track->placed_weight += sample->weight;
    if (start > track->end)
        close_track(track);
    add_row(track, &place->stack, start, sample->weight);
    tracks->has_weights |= sample->weight != 1;
    track->end = visit->start + llround(length * (track->placed_weight / track->visit_weight));
    if (!stack->idle && !stack->off_cpu) {
        track->busy = llround(length * (sample->weight / fmax(visit->weight, sample->weight)));
        track->busy_weight += sample->weight;
    }
    track->is_open = true;
}

void tracks_add_visit(Tracks *tracks, const Visit *visit)
{
    GArray *samples = tracks->visit;
    g_array_set_size(samples, 0);
    for (; tracks->has_next && sample_nanoseconds(&tracks->next) <= visit->start;
         tracks->has_next = timeline_next(tracks->request->timeline, &tracks->next)) {
        if (tracks->next.weight == 0)
            continue;
        place_of(tracks, &tracks->next)->track->visit_weight += tracks->next.weight;
        g_array_append_val(samples, tracks->next);
    }
    for (guint i = 0; i < samples->len; i++)
        add_sample(tracks, visit, &g_array_index(samples, ProfileSample, i));
    for (guint i = 0; i < samples->len; i++) {
        Track *track = place_of(tracks, &g_array_index(samples, ProfileSample, i))->track;
        track->visit_weight = track->placed_weight = 0;
    }
    tracks->end = MAX(tracks->end, visit->end);
    if (visit->weight > 0 && !(tracks->cores >> visit->core & 1)) {
        tracks->cores |= UINT64_C(1) << visit->core;
        core_track(tracks, visit->core);
    }
}

static void add_passes(Tracks *tracks, Track *track)
{
    enum { PHASE_INTERVAL = 1 };
    ProfilePass pass;
    for (uint64_t number = 1, samples;
         timeline_next_pass(tracks->request->timeline, &pass, &samples); number++) {
        if (pass.end <= 0)
            continue;
        int64_t start = nanoseconds_of(pass.start), end = MAX(nanoseconds_of(pass.end), start);
        g_autofree char *cost = pass.cost ? g_strdup_printf(",\"cost\":%" PRIu64, pass.cost) : NULL;
        columns_add(track->markers,
                    "%u\t%s\t%s\t%d\t%d\t{\"type\":\"pass\",\"number\":%" PRIu64
                    ",\"kind\":\"%s\"%s}",
                    shared_string(tracks->shared, "Pass"), milliseconds_of(start).text,
                    milliseconds_of(end).text, PHASE_INTERVAL, CATEGORY_THREAD, number,
                    PASS_KIND_NAMES[pass.kind], cost ? cost : "");
        tracks->end = MAX(tracks->end, end);
    }
}

json_t *tracks_marker_schema(const Run *run)
{
    static const char field[] = "{ss ss ss}";
    const char *unit = run->unit == UNIT_INSTRUCTIONS ? "Instructions" : "Cycles";
    json_t *fields = json_pack(
        "[ooo]", json_pack(field, "key", "number", "label", "Number", "format", "integer"),
        json_pack(field, "key", "cost", "label", unit, "format", "integer"),
        json_pack(field, "key", "kind", "label", "Kind", "format", "string"));
    return json_pack("[{ss s[sss] ss ss so}]", "name", "pass", "display", "marker-chart",
                     "marker-table", "timeline-overview", "chartLabel", "{marker.data.cost}",
                     "tableLabel", "{marker.data.cost}", "fields", fields);
}

static int compare_tracks(const void *left, const void *right)
{
    const Track *a = *(Track *const *)left, *b = *(Track *const *)right;
    return a->core != b->core   ? (int)a->core - (int)b->core
           : a->kind != b->kind ? (int)a->kind - (int)b->kind
                                : strcmp(a->name, b->name);
}

void tracks_finish(Tracks *tracks)
{
    for (guint i = 0; i < tracks->all->len; i++) {
        Track *track = tracks->all->pdata[i];
        close_track(track);
        core_track(tracks, track->core);
    }
    if (tracks->all->len == 0)
        core_track(tracks, 0);
    g_ptr_array_sort(tracks->all, compare_tracks);
    add_passes(tracks, tracks->all->pdata[0]);
}

/* The viewer takes every weight for 1 while several tracks are selected. */
json_t *tracks_initial_view(const Tracks *tracks)
{
    json_t *all = json_array();
    Track **track = (Track **)tracks->all->pdata;
    unsigned heaviest = 0;
    for (guint i = 0; i < tracks->all->len; i++) {
        json_array_append_new(all, json_integer(i));
        heaviest = track[i]->busy_weight > track[heaviest]->busy_weight ? i : heaviest;
    }
    return json_pack("{so so}", "initialVisibleThreads", all, "initialSelectedThreads",
                     tracks->has_weights ? json_pack("[i]", heaviest) : json_incref(all));
}

int64_t tracks_end(const Tracks *tracks)
{
    return tracks->end;
}

unsigned tracks_find_core(const Tracks *tracks, unsigned core)
{
    for (guint i = 0; i < tracks->all->len; i++)
        if (((const Track *)tracks->all->pdata[i])->core == core)
            return i;
    return 0;
}

/* A core is a process, whose main thread is its own track. */
void tracks_write(const Tracks *tracks, Gzip *out)
{
    text_write(",\"threads\":[", out);
    for (guint i = 0; i < tracks->all->len; i++) {
        const Track *track = tracks->all->pdata[i];
        g_autofree char *name = without_home(track->name);
        members_write(json_pack("{ss sb sb so so si ss si sn si sn s[]}", "name", name,
                                "showMarkersInTimeline", columns_length(track->markers) > 0,
                                "isMainThread", track->kind == TRACK_CORE, "pid",
                                json_sprintf("%u", track->core), "processName",
                                json_sprintf("Core %u", track->core), "tid", i + 1, "processType",
                                "default", "processStartupTime", 0, "processShutdownTime",
                                "registerTime", 0, "unregisterTime", "pausedRanges"),
                      i ? ",{" : "{", out);
        columns_write(track->samples, ",\"samples\":", out);
        columns_write(track->markers, ",\"markers\":", out);
        text_write("}", out);
    }
    text_write("]", out);
}
