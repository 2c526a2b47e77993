/* Whatever a trace's ring holds, calls nest on each track and no more time is given out than was
 * covered. */
#include "commands/trace/decoder.h"
#include "commands/trace/ring.h"
#include "fuzz.h"

/* The firmware that trace.py took the addresses in its starting inputs from. */
static const char *const FIRMWARE[] = { "build/fuzz/corpus/trace.elf", NULL };

/* So that some records are cut in two, as they are by a read of the ring. */
enum { SLOTS_A_READ = 23 };

static DecoderSetup firmware(void)
{
    static const TraceClock clock = { .kind = CLOCK_CYCCNT, .period = 1ull << 32 };
    static FpprofTraceInfo info;
    static DecoderSetup made = { .info = &info, .clock = &clock };
    if (!made.image) {
        made.image = image_open(FIRMWARE, NULL);
        g_assert(made.image && trace_ring_find(made.image, &info, NULL));
        made.unwinder =
            unwinder_new(made.image, (UnwindOptions){ UNWIND_AUTO, .through_interrupts = true });
    }
    return made;
}

static bool find_odd_task(void *data G_GNUC_UNUSED, uint32_t task, const TracedFunction *entry,
                          TaskRoot *root)
{
    *root = (TaskRoot){ .generation = entry != NULL };
    g_strlcpy(root->task.name, entry ? "task" : "?", TASK_NAME_BYTES);
    return task % 2;
}

static void assert_calls_nest(Calls *calls)
{
    g_autofree int *depths = g_new0(int, calls_track_names(calls)->len);
    uint64_t time = 0;
    calls_rewind(calls);
    for (CallEvent event; calls_next_event(calls, &event); time = event.time) {
        depths[event.track] += (event.kind == CALL_BEGIN) - (event.kind == CALL_END);
        g_assert(depths[event.track] >= 0 && event.time >= time);
    }
    for (size_t i = 0; i < calls_track_names(calls)->len; i++)
        g_assert(depths[i] == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(Profile) profile = profile_new();
    g_autoptr(Calls) calls = calls_new();
    g_assert(calls_keep_events(calls, NULL));
    DecoderSetup setup = firmware();
    setup.profile = profile;
    setup.calls = calls;
    setup.find_task = size % 2 ? find_odd_task : NULL;

    TraceDecoder *decoder = trace_decoder_new(&setup);
    g_autoptr(GArray) slots = g_array_new(false, false, sizeof(FpprofSlot));
    size_t count = size / sizeof(FpprofSlot);
    for (size_t i = 0; i < count; i += SLOTS_A_READ) {
        g_array_append_vals(slots, data + i * sizeof(FpprofSlot), MIN(SLOTS_A_READ, count - i));
        trace_decoder_feed(decoder, slots, 0);
    }
    trace_decoder_end_window(decoder);

    const TraceTotals *totals = trace_decoder_totals(decoder);
    g_assert(totals->events <= count && totals->unattributed <= totals->covered);
    assert_calls_nest(calls);
    trace_decoder_free(decoder);
    return 0;
}
