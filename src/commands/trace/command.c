#include <math.h>

#include "cli/console.h"
#include "cli/crash_watch.h"
#include "cli/profile_outputs.h"
#include "cli/session.h"
#include "cli/values.h"
#include "commands/commands.h"
#include "commands/trace/counted.h"
#include "commands/trace/ring.h"
#include "commands/trace/summary.h"
#include "elf/symbols.h"
#include "output/call_table.h"
#include "output/chrome.h"
#include "output/number.h"
#include "unwind/analysis/audit.h"

static const double DEFAULT_DURATION = 10;

enum { MIN_CLOCK_BITS = 8, MAX_CLOCK_BITS = 32 };

typedef struct {
    char *duration;
    char *events;
    char *timeout;
    char *counter;
    char *clock_bits;
    char *clock_rate;
    char *task_variable;
} Arguments;

typedef struct {
    TracerSetup setup;
    TraceResult result;
    Expectation expectation;
    uint64_t clock_rate;
    const char *counter;
    const ProfileOutputs *outputs;
    bool counts; /* on QEMU, with no hooks */
    CountedTrace *counted;
} Trace;

static void add_options(Options *options, Arguments *arguments)
{
    const GOptionEntry entries[] = {
        { "duration", 0, 0, G_OPTION_ARG_STRING, &arguments->duration,
          "Stop after 500ms, 10s (the default), 2m or inf", "TIME" },
        { "events", 0, 0, G_OPTION_ARG_STRING, &arguments->events,
          "Stop after at least N entries and exits", "N" },
        { "timeout", 0, 0, G_OPTION_ARG_STRING, &arguments->timeout,
          "Give up after this long without an event (default: 60s; none with --duration)", "TIME" },
        { "counter", 0, 0, G_OPTION_ARG_STRING, &arguments->counter,
          "Time calls by this register or variable, which counts up", "PLACE" },
        { "clock-bits", 0, 0, G_OPTION_ARG_STRING, &arguments->clock_bits,
          "The width of --counter or of the firmware's own clock (32)", "N" },
        { "clock-rate", 0, 0, G_OPTION_ARG_STRING, &arguments->clock_rate,
          "For the chrome format, which otherwise shows a cycle as 1 us", "HZ" },
        { "task-variable", 0, 0, G_OPTION_ARG_STRING, &arguments->task_variable,
          "The word that names the running task, in a kernel other than FreeRTOS", "PLACE" },
        { 0 },
    };
    options_add(options, SECTION_COMMAND, entries);
}

/* A symbol, or an address. */
static bool parse_address(const char *option, const char *text, const Image *image,
                          uint32_t *address, GError **error)
{
    if (!text)
        return true;
    const Symbol *symbol = image_find_symbol(image, text);
    guint64 number = symbol && !symbol->is_function ? symbol->range.address : 0;
    if (g_str_has_prefix(text, "0x"))
        g_ascii_string_to_unsigned(text + 2, 16, 0, UINT32_MAX, &number, NULL);
    *address = (uint32_t)number;
    return (number != 0 && number % 4 == 0) ||
           fail(error, FAILURE_INPUT,
                "%s: '%s' is neither a variable of the firmware nor the address of a word\n"
                "hint: an address looks like 0x40054028",
                option, text);
}

static bool check_addresses(const TracerSetup *setup, GError **error)
{
    if (setup->task_variable && !image_ram_at(setup->image, setup->task_variable))
        return fail(error, FAILURE_INPUT,
                    "--task-variable: 0x%08x is not in the firmware's RAM\n"
                    "hint: name the kernel's pointer to the running task",
                    setup->task_variable);
    if (setup->counter && setup->info.clock != setup->info.default_clock)
        return fail(error, FAILURE_INPUT,
                    "the firmware defines fpprof_trace_clock(), so its hooks read no counter\n"
                    "hint: leave out --counter");
    return true;
}

static bool prepare(Trace *trace, const Arguments *arguments, CliSession *session, GError **error)
{
    TracerSetup *setup = &trace->setup;
    uint64_t bits = MAX_CLOCK_BITS;
    setup->duration = arguments->events ? INFINITY : DEFAULT_DURATION;
    setup->max_events = UINT64_MAX;
    trace->clock_rate = G_USEC_PER_SEC;
    if (!value_duration("--duration", arguments->duration, &setup->duration, error) ||
        !value_count("--events", arguments->events, 1, INT64_MAX, &setup->max_events, error) ||
        !crash_watch_expect("event", arguments->timeout,
                            arguments->events && !arguments->duration ? 0 : setup->duration,
                            &trace->expectation, error) ||
        !value_count("--clock-bits", arguments->clock_bits, MIN_CLOCK_BITS, MAX_CLOCK_BITS, &bits,
                     error) ||
        !value_count("--clock-rate", arguments->clock_rate, 1, UINT32_MAX, &trace->clock_rate,
                     error) ||
        !cli_session_load(session, error) || !cli_session_require_image(session, "`trace`", error))
        return false;
    setup->clock_bits = bits;
    trace->counter = arguments->counter ? arguments->counter : "auto";
    setup->image = cli_session_image(session);
    setup->rtos = cli_session_rtos(session);
    trace->counts = cli_session_is_qemu(session) && !trace_ring_is_linked(setup->image) &&
                    !arguments->counter && !arguments->clock_bits && !arguments->task_variable;
    if (trace->counts)
        return true;
    return trace_ring_find(setup->image, &setup->info, error) &&
           parse_address("--counter", arguments->counter, setup->image, &setup->counter, error) &&
           parse_address("--task-variable", arguments->task_variable, setup->image,
                         &setup->task_variable, error) &&
           check_addresses(setup, error);
}

static void warn_of_naked_functions(const Image *image)
{
    g_autoptr(Audit) audit = audit_new(image);
    size_t count;
    const InstrumentedNaked *naked = audit_instrumented_naked(audit, &count);
    for (size_t i = 0; i < count; i++)
        command_warn("%s is naked, and the compiler has broken it by instrumenting it\n"
                     "hint: give it __attribute__((no_instrument_function))",
                     symbol_name(image, naked[i].function));
}

static void show_progress(const TraceTotals *totals, double seconds)
{
    console_progress("Tracing: %s events in %.1f s (Ctrl-C ends the run)",
                     number_grouped((double)totals->events).text, seconds);
}

static bool show_count(void *data, GError **error G_GNUC_UNUSED)
{
    const Trace *trace = data;
    show_progress(&(TraceTotals){ .events = counted_trace_events(trace->counted) },
                  profile_run(trace->setup.profile)->seconds);
    return true;
}

static bool count(Trace *trace, CliSession *session, GError **error)
{
    const TracerSetup *setup = &trace->setup;
    Attachment attachment = { .counts = true,
                              .expectation = trace->expectation,
                              .duration = setup->duration };
    if (!cli_session_attach(session, attachment, error))
        return false;
    Run *run = profile_edit_run(setup->profile);
    cli_session_describe(session, run);
    run->mode = MODE_COUNT;
    run->unit = UNIT_INSTRUCTIONS;
    CounterSetup counter = { .cores = cli_session_cores(session),
                             .image = setup->image,
                             .unwinder = setup->unwinder,
                             .unwind = { .method = UNWIND_AUTO },
                             .rtos = setup->rtos,
                             .profile = setup->profile,
                             .duration = setup->duration,
                             .max_calls = setup->max_events - setup->max_events / 2 };
    trace->counted = counted_trace_new(counter, setup->calls);
    bool done = counted_trace_run(trace->counted, (Poller){ show_count, trace }, error);
    trace->result.has_begun = true;
    trace->result.totals.events = counted_trace_events(trace->counted);
    return done;
}

static bool record(Trace *trace, CliSession *session, GError **error)
{
    TracerSetup *setup = &trace->setup;
    if (!cli_session_attach(
            session, (Attachment){ .expectation = trace->expectation, .duration = setup->duration },
            error))
        return false;
    setup->cores = cli_session_cores(session);
    if (setup->cores->count > 1)
        return fail(error, FAILURE_INPUT, "a trace is of one core\nhint: name it, as in --core 1");
    Run *run = profile_edit_run(setup->profile);
    cli_session_describe(session, run);
    run->mode = MODE_TRACE;
    run->unit = UNIT_CYCLES;
    run->counter = g_strdup(trace->counter);
    run->task_variable = g_strdup(setup->task_variable ? "given" : "auto");
    return tracer_run(setup, &trace->result, error);
}

static void write_format(Format format, FILE *stream, void *data)
{
    const Trace *trace = data;
    const TracerSetup *setup = &trace->setup;
    TableStyle style = profile_outputs_table_style(trace->outputs, format);
    if (format == FORMAT_CHROME) {
        chrome_write(setup->profile, setup->calls, (double)trace->clock_rate, style.inlines,
                     stream);
        return;
    }
    g_autoptr(Table) table = call_table_new(setup->profile, setup->calls, style);
    if (trace->counts)
        counted_trace_summary_add(trace->counted, table);
    else
        trace_summary_add(&trace->result, table);
    table_write(table, format, stream);
}

static bool check_events(const TraceResult *result, GError **error)
{
    if (result->totals.events > 0)
        return true;
    return fail(error, FAILURE_NO_DATA, "no event was recorded\nhint: %s",
                result->lost ? "the hooks ran only in unprivileged code, where they cannot record"
                             : "compile the code of interest with -finstrument-functions, and "
                               "make sure that it runs meanwhile");
}

static bool report(Trace *trace, ProfileOutputs *outputs, GError **error)
{
    g_autoptr(GError) failure = NULL;
    trace->outputs = outputs;
    profile_outputs_override(outputs, TABLE_FORMATS | FORMAT_BIT(FORMAT_CHROME), write_format,
                             trace);
    bool written =
        profile_outputs_write(outputs, &failure) && calls_check(trace->setup.calls, &failure);
    error_add(error, failure);
    if (trace->counts)
        counted_trace_summary_print(trace->counted);
    else
        trace_summary_print(&trace->result, trace->setup.profile);
    return written;
}

static bool run_trace(int argc, char **argv, GError **error)
{
    Arguments arguments = { 0 };
    g_autoptr(Options) options = options_new();
    g_autoptr(Profile) profile = profile_new();
    g_autoptr(Calls) calls = calls_new();
    g_autoptr(CliSession) session = cli_session_new(options);
    add_options(options, &arguments);
    g_autoptr(ProfileOutputs) outputs =
        profile_outputs_new(options, PROFILE_FORMATS | FORMAT_BIT(FORMAT_CHROME), FORMAT_TABLE);
    Outputs *files = profile_outputs_files(outputs);
    Trace trace = { .setup = { .profile = profile, .calls = calls, .tick = show_progress } };
    if (!command_parse(&trace_command, options, &argc, &argv, error) ||
        !prepare(&trace, &arguments, session, error) ||
        !profile_outputs_open(outputs, profile, error) ||
        !cli_session_protect_elves(session, files, error) ||
        (outputs_include(files, FORMAT_CHROME) && !calls_keep_events(calls, error)))
        return false;

    if (!trace.counts)
        warn_of_naked_functions(trace.setup.image);
    trace.setup.unwinder = cli_session_analyze(
        session, (UnwindOptions){ UNWIND_AUTO, .through_interrupts = !trace.counts }, error);
    bool done = trace.setup.unwinder && (trace.counts ? count : record)(&trace, session, error);
    done = cli_session_close(session, error) && done;
    profile_edit_run(profile)->crashes = cli_session_firmware_failed(session);
    bool has_result = trace.result.has_begun && (done || trace.result.totals.events > 0);
    /* The cause comes before what follows from it, such as an older file that is kept. */
    done = done && check_events(&trace.result, error);
    done = has_result && report(&trace, outputs, error) && done;
    counted_trace_free(trace.counted);
    return done;
}

const Command trace_command = {
    .name = "trace",
    .summary = "Count and time every call, through hooks or on QEMU",
    .example = "fpprof trace --elf app.elf -o calls.txt -o calls.trace.json",
    .run = run_trace,
};
