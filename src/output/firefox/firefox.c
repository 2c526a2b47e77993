/* Firefox Profiler's processed format, gzipped: src/types/profile.ts in its source. The viewer
 * upgrades a file of an older version as it loads it. */
#include <math.h>

#include "output/firefox/tracks.h"
#include "output/summary.h"

enum { PROCESSED_VERSION = 64, GECKO_VERSION = 34 };

/* A point of the load's graph is the mean of at least this weight, and the run has no more points
 * than a screen shows. */
enum { MIN_POINT_WEIGHT = 25, MAX_POINTS = 2000 };

/* The CPU load of one core over time. A row has the busy time since the row before it. */
typedef struct {
    Columns *points; /* NULL if the core has no samples */
    int64_t written; /* the time of the last of them */
    int64_t end;     /* of the visits since then */
    double weight, busy;
} Load;

static void add_row(Load *load, int64_t time)
{
    int64_t busy = llround((double)(time - load->written) * (load->busy / load->weight));
    columns_add(load->points, "%s\t%s", milliseconds_of(time).text, milliseconds_of(busy).text);
    load->written = time;
}

/* The viewer draws the first row as no load, so the second follows at once. */
static void add_point(Load *load)
{
    enum { MOMENT = 1000 };
    if (load->weight > 0 && columns_length(load->points) == 1 && load->end > load->written + MOMENT)
        add_row(load, load->written + MOMENT);
    if (load->weight > 0 && load->end > load->written)
        add_row(load, load->end);
    load->weight = load->busy = 0;
}

static void add_to_load(Load *load, const Visit *visit, double point_weight)
{
    if (!load->points) {
        load->points = columns_new("time count", "");
        load->written = visit->start;
        columns_add(load->points, "%s\t0", milliseconds_of(visit->start).text);
    }
    load->end = visit->end;
    load->weight += visit->weight;
    load->busy += visit->busy;
    if (load->weight >= point_weight)
        add_point(load);
}

static json_t *describe_load(unsigned core, unsigned track)
{
    json_t *tooltip = json_pack("{ss ss s{ss} ss}", "type", "value", "source", "rate", "format",
                                "unit", "percent", "label", "CPU load");
    json_t *display = json_pack("{ss ss ss sn si ss s[o]}", "graphType", "line-rate", "unit",
                                "percent", "color", "green", "markerSchemaLocation", "sortWeight",
                                0, "label", "CPU load", "tooltipRows", tooltip);
    return json_pack("{ss ss ss so si so}", "name", "CPU load", "category", "CPU", "description",
                     "The share of the core's time that is not idle", "pid",
                     json_sprintf("%u", core), "mainThreadIndex", track, "display", display);
}

/* Frees the points. */
static void write_loads(Load *loads, const Tracks *tracks, Gzip *out)
{
    const char *prefix = "{";
    text_write(",\"counters\":[", out);
    for (unsigned core = 0; core < MAX_AXIS_CORES; core++) {
        if (!loads[core].points)
            continue;
        add_point(&loads[core]);
        members_write(describe_load(core, tracks_find_core(tracks, core)), prefix, out);
        columns_write(loads[core].points, ",\"samples\":", out);
        text_write("}", out);
        columns_free(loads[core].points);
        prefix = ",{";
    }
    text_write("]", out);
}

static void add_fact(json_t *facts, const char *label, const char *value)
{
    json_array_append_new(
        facts, json_pack("{ss ss ss}", "label", label, "format", "string", "value", value));
}

/* Not the probe, whose serial number is in its name, nor the filter, which may name what it hid. */
static json_t *list_facts(const WriteRequest *request)
{
    const Run *run = profile_run(request->profile);
    json_t *facts = json_array();
    add_fact(facts, "Mode", run_mode_name(run->mode));
    add_fact(facts, "What the call tree counts", run_weight_name(run));
    add_fact(facts, "Filtered", request->profile != request->whole ? "yes" : "no");
    return json_pack("[{ss so}]", "label", "fpprof " FPPROF_VERSION, "entries", facts);
}

static json_t *describe_profile(const WriteRequest *request, const Tracks *tracks, double pace)
{
    const Run *run = profile_run(request->profile);
    g_autofree char *title = summary_title(run);
    /* The range does not include its end, where the load's last point is. */
    double end = (double)tracks_end(tracks) + 1e3;
    json_t *meta =
        json_pack("{ss ss si si sf si si sf si si s{ss ss ss}}", "product", title, "importedFrom",
                  "fpprof", "version", GECKO_VERSION, "preprocessedProfileVersion",
                  PROCESSED_VERSION, "interval", pace / 1e6, "startTime", 0, "profilingStartTime",
                  0, "profilingEndTime", end / 1e6, "processType", 0, "stackwalk", 1, "sampleUnits",
                  "time", "ms", "eventDelay", "ms", "threadCPUDelta", "ns");
    /* The viewer must ask no server for symbols or sources. */
    json_object_update_new(
        meta, json_pack("{sb sb sb sb sb}", "symbolicated", true, "symbolicationNotSupported", true,
                        "sourceCodeIsNotOnSearchfox", true, "usesOnlyOneStackType", true,
                        "keepProfileThreadOrder", true));
    json_object_set_new(meta, "categories", categories_to_json());
    json_object_set_new(meta, "markerSchema", tracks_marker_schema(run));
    json_object_set_new(meta, "extra", list_facts(request));
    json_object_update_new(meta, tracks_initial_view(tracks));
    return json_pack("{so}", "meta", meta);
}

void firefox_write(const WriteRequest *request, FILE *stream)
{
    const Profile *whole = request->whole;
    g_autoptr(TimeAxis) axis = time_axis_new(whole, request->whole_timeline);
    g_autoptr(Shared) shared = shared_new(request);
    g_autoptr(Tracks) tracks = tracks_new(request, shared);
    Load loads[MAX_AXIS_CORES] = { 0 };
    /* Between passes, nothing is known of the load. */
    double mean_load;
    bool has_load = profile_cpu_load(whole, &mean_load) && !profile_run(whole)->from;
    double point_weight = fmax(profile_cpu_weight(whole) / MAX_POINTS, MIN_POINT_WEIGHT);
    for (Visit visit; time_axis_next(axis, &visit);) {
        tracks_add_visit(tracks, &visit);
        if (has_load && visit.weight > 0)
            add_to_load(&loads[visit.core], &visit, point_weight);
    }
    tracks_finish(tracks);

    g_autoptr(Gzip) out = gzip_open(stream);
    members_write(describe_profile(request, tracks, time_axis_pace(axis)), "{", out);
    write_loads(loads, tracks, out);
    tracks_write(tracks, out);
    shared_write(shared, out);
    text_write("}\n", out);
}
