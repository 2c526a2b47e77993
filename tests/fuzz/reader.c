/* Recordings and folded files, through the reader, every writer and the gate. */
#include "profile/reader.h"
#include "commands/diff/output.h"
#include "fuzz.h"
#include "output/writers.h"

static void ignore_warning(const char *format, ...)
{
    (void)format;
}

static void write_profile(const Profile *profile, Timeline *timeline, Timeline *whole, FILE *sink)
{
    WriteRequest request = { .profile = profile,
                             .timeline = timeline,
                             .inlines = true,
                             .whole = profile,
                             .whole_timeline = whole };
    for (; FORMATS[request.format].name; request.format++)
        if (PROFILE_FORMATS & FORMAT_BIT(request.format))
            FORMATS[request.format].write(&request, sink);
}

static void write_comparison(const GPtrArray *runs, FILE *sink)
{
    g_autoptr(Comparison) comparison =
        comparison_new(runs, runs, (Detail){ 0 }, DEFAULT_GATE_RULES, NULL);
    g_assert(comparison_outcome(comparison) != OUTCOME_REGRESSION);
    for (Format format = 0; FORMATS[format].name; format++)
        if (COMPARISON_FORMATS & FORMAT_BIT(format))
            comparison_write(comparison, format, true, sink);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func((GDestroyNotify)batched_run_free);
    BatchedRun *run = batched_run_new("input");
    g_ptr_array_add(runs, run);
    g_autoptr(Timeline) timeline = timeline_new(batched_run_profile(run), NULL);
    g_autoptr(Timeline) whole = timeline_new(batched_run_profile(run), NULL);
    Reader reader = { .profile = batched_run_profile(run), .warn = ignore_warning };
    if (reader_read(&reader, fuzz_file(data, size), NULL)) {
        FILE *sink = fopen("/dev/null", "w");
        write_profile(batched_run_profile(run), timeline, whole, sink);
        write_comparison(runs, sink);
        fclose(sink);
    }
    return 0;
}
