#include "profile/calls.h"

#include <errno.h>

#include "os/temp_file.h"

struct Calls {
    GHashTable *counts; /* a FrameId to its CallCounts */
    GPtrArray *tracks;  /* their names */
    FILE *events;       /* NULL unless they are kept */
    int failure;        /* the first errno */
};

void call_counts_add_return(CallCounts *counts, uint64_t cycles)
{
    counts->min = counts->timed ? MIN(counts->min, cycles) : cycles;
    counts->max = MAX(counts->max, cycles);
    counts->sum += cycles;
    counts->timed++;
}

Calls *calls_new(void)
{
    Calls *calls = g_new0(Calls, 1);
    calls->counts = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    calls->tracks = g_ptr_array_new_with_free_func(g_free);
    return calls;
}

void calls_free(Calls *calls)
{
    if (!calls)
        return;
    g_hash_table_unref(calls->counts);
    g_ptr_array_unref(calls->tracks);
    if (calls->events)
        fclose(calls->events);
    g_free(calls);
}

bool calls_keep_events(Calls *calls, GError **error)
{
    calls->events = temp_file_open(error);
    return calls->events != NULL;
}

CallCounts *calls_of(Calls *calls, FrameId function)
{
    CallCounts *counts = g_hash_table_lookup(calls->counts, GUINT_TO_POINTER(function));
    if (!counts) {
        counts = g_new0(CallCounts, 1);
        g_hash_table_insert(calls->counts, GUINT_TO_POINTER(function), counts);
    }
    return counts;
}

bool calls_add_up(const Calls *calls, FrameId function, CallCounts *sum)
{
    const CallCounts *counts = g_hash_table_lookup(calls->counts, GUINT_TO_POINTER(function));
    if (!counts)
        return false;
    if (counts->timed)
        sum->min = sum->timed ? MIN(sum->min, counts->min) : counts->min;
    sum->max = MAX(sum->max, counts->max);
    sum->sum += counts->sum;
    sum->timed += counts->timed;
    sum->calls += counts->calls;
    return true;
}

uint32_t calls_track(Calls *calls, const char *name)
{
    guint track = calls->tracks->len;
    if (!g_ptr_array_find_with_equal_func(calls->tracks, name, g_str_equal, &track))
        g_ptr_array_add(calls->tracks, g_strdup(name));
    return track;
}

const GPtrArray *calls_track_names(const Calls *calls)
{
    return calls->tracks;
}

void calls_add_event(Calls *calls, CallEvent event)
{
    if (calls->events && !calls->failure && !fwrite(&event, sizeof event, 1, calls->events))
        calls->failure = errno;
}

void calls_rewind(Calls *calls)
{
    if (!calls->failure && fseek(calls->events, 0, SEEK_SET) != 0)
        calls->failure = errno;
}

bool calls_next_event(Calls *calls, CallEvent *event)
{
    return !calls->failure && fread(event, sizeof *event, 1, calls->events);
}

bool calls_check(const Calls *calls, GError **error)
{
    return !calls->failure || temp_file_fail(calls->failure, error);
}
