#include "commands/trace/counted.h"

#include "base/text.h"
#include "elf/source.h"
#include "output/number.h"

typedef struct {
    FrameId frame;
    CallCounts *counts;
} Function;

/* Of a thread that has open calls, or of the handlers. */
typedef struct {
    uint32_t number;
    size_t depth;
} Track;

struct CountedTrace {
    const Image *image;
    Profile *profile;
    Calls *calls;
    InstructionCounter *counter;
    GHashTable *functions; /* by address */
    GHashTable *tracks;    /* by thread */
    uint64_t events;
    const Cores *cores;
    const char *ended;
};

static const Function *function_at(CountedTrace *trace, uint32_t address)
{
    Function *function = g_hash_table_lookup(trace->functions, GUINT_TO_POINTER(address));
    if (function)
        return function;
    function = g_new(Function, 1);
    function->frame =
        profile_intern_frame(trace->profile, symbolizer_function(trace->image, address));
    function->counts = calls_of(trace->calls, function->frame);
    g_hash_table_insert(trace->functions, GUINT_TO_POINTER(address), function);
    return function;
}

static gboolean has_number(void *thread G_GNUC_UNUSED, void *track, void *number)
{
    return ((const Track *)track)->number == GPOINTER_TO_UINT(number);
}

/* Calls nest on a track, so two threads cannot share one, even if they share a name. */
static Track *track_of(CountedTrace *trace, const CountedCall *call)
{
    Track *track = g_hash_table_lookup(trace->tracks, GUINT_TO_POINTER(call->thread));
    if (track)
        return track;
    const char *name = call->in_handler ? "interrupts" : call->task ? call->task->name : "thread";
    uint32_t number = calls_track(trace->calls, name);
    for (unsigned i = 2; g_hash_table_find(trace->tracks, has_number, GUINT_TO_POINTER(number));
         i++) {
        g_autofree char *numbered = g_strdup_printf("%s %u", name, i);
        number = calls_track(trace->calls, numbered);
    }
    track = g_new(Track, 1);
    *track = (Track){ number, 0 };
    g_hash_table_insert(trace->tracks, GUINT_TO_POINTER(call->thread), track);
    return track;
}

static void begin_call(void *data, const CountedCall *call)
{
    CountedTrace *trace = data;
    const Function *function = function_at(trace, call->function);
    Track *track = track_of(trace, call);
    function->counts->calls++;
    track->depth++;
    trace->events++;
    calls_add_event(trace->calls,
                    (CallEvent){ CALL_BEGIN, track->number, function->frame, .time = call->time });
}

static void end_call(void *data, const CountedCall *call)
{
    CountedTrace *trace = data;
    const Function *function = function_at(trace, call->function);
    Track *track = track_of(trace, call);
    if (call->has_returned)
        call_counts_add_return(function->counts, call->cost);
    trace->events++;
    calls_add_event(trace->calls, (CallEvent){ CALL_END, track->number, function->frame,
                                               !call->has_returned, .time = call->time });
    if (--track->depth == 0 && !call->in_handler)
        g_hash_table_remove(trace->tracks, GUINT_TO_POINTER(call->thread));
}

CountedTrace *counted_trace_new(CounterSetup setup, Calls *calls)
{
    CountedTrace *trace = g_new(CountedTrace, 1);
    setup.calls = (CallListener){ begin_call, end_call, trace };
    *trace = (CountedTrace){ .image = setup.image,
                             .profile = setup.profile,
                             .calls = calls,
                             .cores = setup.cores,
                             .counter = counter_new(&setup),
                             .functions = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                             .tracks = g_hash_table_new_full(NULL, NULL, NULL, g_free) };
    return trace;
}

void counted_trace_free(CountedTrace *trace)
{
    if (!trace)
        return;
    counter_free(trace->counter);
    g_hash_table_unref(trace->functions);
    g_hash_table_unref(trace->tracks);
    g_free(trace);
}

bool counted_trace_run(CountedTrace *trace, Poller poller, GError **error)
{
    bool done = counter_run(trace->counter, poller, error);
    trace->ended = cores_ended(trace->cores);
    return done;
}

uint64_t counted_trace_events(const CountedTrace *trace)
{
    return trace->events;
}

void counted_trace_summary_add(const CountedTrace *trace, Table *table)
{
    table_note(table, "Every call was counted. Costs are instructions, not cycles.");
    table_set(table, "trace",
              json_pack("{sI si si sf ss si}", "events", (json_int_t)trace->events, "lost_events",
                        0, "stretches", 1, "coverage_percent", 100.0, "clock", "instructions",
                        "hook_cycles", 0));
}

void counted_trace_summary_print(const CountedTrace *trace)
{
    const Run *run = profile_run(trace->profile);
    g_autofree char *target = text_printable(run->target);
    fprintf(stderr, "fpprof: %s\nfpprof: counted %s calls in %s instructions\n", target,
            number_grouped((double)trace->events / 2).text,
            number_grouped((double)run->samples).text);
    if (trace->ended)
        fprintf(stderr, "fpprof: %s\n", trace->ended);
}
