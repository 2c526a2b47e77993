#include "output/chrome.h"

#include "output/summary.h"

/* Thread 0 means something else to some readers. */
enum { GAP_THREAD = 1, FIRST_THREAD };

static void write_event(json_t *event, FILE *stream)
{
    json_object_set_new(event, "pid", json_integer(1));
    json_dumpf(event, stream, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(event);
}

static json_t *metadata_event(const char *what, unsigned thread, const char *name)
{
    return json_pack("{ss ss si s{ss}}", "ph", "M", "name", what, "tid", thread, "args", "name",
                     name);
}

static json_t *call_to_json(const Profile *profile, const CallEvent *call, double tick)
{
    double time = (double)call->time * tick;
    if (call->kind == CALL_GAP)
        return json_pack("{ss ss si sf sf}", "ph", "X", "name", "[not recorded]", "tid", GAP_THREAD,
                         "ts", time, "dur", (double)call->length * tick);
    bool begins = call->kind == CALL_BEGIN;
    json_t *event = json_pack("{ss ss ss si sf}", "ph", begins ? "B" : "E", "cat", "call", "name",
                              profile_frame(profile, call->frame)->name, "tid",
                              FIRST_THREAD + call->track, "ts", time);
    if (call->is_partial)
        json_object_set_new(event, "args",
                            json_pack("{ss}", begins ? "entry" : "exit", "not seen"));
    return event;
}

void chrome_write(const Profile *profile, Calls *calls, double hz, bool inlines, FILE *stream)
{
    g_autofree char *title = summary_title(profile_run(profile));
    const GPtrArray *tracks = calls_track_names(calls);
    fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n", stream);
    write_event(metadata_event("process_name", GAP_THREAD, title), stream);
    for (guint i = 0; i <= tracks->len; i++) {
        fputs(",\n", stream);
        write_event(
            metadata_event("thread_name", GAP_THREAD + i, i ? tracks->pdata[i - 1] : "gaps"),
            stream);
    }
    calls_rewind(calls);
    for (CallEvent call; calls_next_event(calls, &call);) {
        if (call.kind != CALL_GAP && !inlines && profile_frame(profile, call.frame)->inlined)
            continue;
        fputs(",\n", stream);
        write_event(call_to_json(profile, &call, G_USEC_PER_SEC / hz), stream);
    }
    fputs("\n]}\n", stream);
}
