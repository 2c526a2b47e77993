#include <math.h>

#include "cli/console.h"
#include "cli/session.h"
#include "cli/values.h"
#include "commands/commands.h"
#include "commands/stack/monitor.h"
#include "commands/stack/options.h"
#include "commands/stack/table.h"
#include "elf/symbols.h"
#include "fpprof.h"
#include "output/number.h"
#include "sample/collector.h"
#include "sample/loop.h"

static const double DEFAULT_DURATION = 10, DEFAULT_RATE = 100;
static const double MAX_START_UP_SECONDS = 0.25;

typedef struct {
    char *duration;
    char *rate;
    char *pattern;
    char **regions;
    char **limits;
    gboolean repaint;
} Arguments;

typedef struct {
    Arguments arguments;
    CliSession *session;
    Outputs *outputs;
    GArray *limits; /* StackLimit */
    StackMonitorSetup setup;
    LoopLimits length;
    UnwindOptions unwind;
    Profile *profile;
    StackMonitor *monitor;
} StackRun;

static void stack_run_clear(StackRun *run)
{
    stack_monitor_free(run->monitor);
    profile_free(run->profile);
    g_ptr_array_unref(run->setup.regions);
    g_array_unref(run->limits);
    outputs_free(run->outputs);
    cli_session_free(run->session);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(StackRun, stack_run_clear)

static void add_options(StackRun *run, Options *options)
{
    Arguments *arguments = &run->arguments;
    const GOptionEntry entries[] = {
        { "duration", 0, 0, G_OPTION_ARG_STRING, &arguments->duration,
          "Watch for 500ms, 10s (the default), 2m, inf, or 0", "TIME" },
        { "region", 0, 0, G_OPTION_ARG_STRING_ARRAY, &arguments->regions,
          "Measure this stack, not the ELF's; repeatable", "NAME=ADDRESS:BYTES" },
        { "limit", 0, 0, G_OPTION_ARG_STRING_ARRAY, &arguments->limits,
          "Fail if a stack uses more than 80% or NAME=BYTES; repeatable", "LIMIT" },
        { "pattern", 0, 0, G_OPTION_ARG_STRING, &arguments->pattern,
          "Paint with this word (default: 0xDEADBEEF)", "WORD" },
        { "repaint", 0, 0, G_OPTION_ARG_NONE, &arguments->repaint,
          "Clear the high-water marks, and paint large stacks whole", NULL },
        { "rate", 0, 0, G_OPTION_ARG_STRING, &arguments->rate,
          "Samples of sp a second, or max (default: 100; max on QEMU)", "HZ" },
        { 0 },
    };
    run->session = cli_session_new(options);
    options_add(options, SECTION_COMMAND, entries);
    run->outputs = outputs_new(options, TABLE_FORMATS, FORMAT_TABLE);
}

static bool parse_values(StackRun *run, GError **error)
{
    const Arguments *arguments = &run->arguments;
    bool reads_once = g_strcmp0(arguments->duration, "0") == 0;
    run->length = (LoopLimits){
        .duration = reads_once ? 0 : DEFAULT_DURATION,
        .samples = UINT64_MAX,
        .limits_halts = !arguments->rate,
    };
    run->setup.repaint = arguments->repaint;
    run->setup.reads_once = reads_once;
    run->setup.is_gate = arguments->limits;
    run->setup.is_paced = !arguments->rate;
    return (reads_once ||
            value_duration("--duration", arguments->duration, &run->length.duration, error)) &&
           value_rate("--rate", arguments->rate, &run->length.rate, error) &&
           stack_parse_pattern(arguments->pattern, &run->setup.pattern, error) &&
           stack_parse_regions(arguments->regions, run->setup.regions, error) &&
           stack_parse_limits(arguments->limits, run->limits, error);
}

static bool prepare(StackRun *run, GError **error)
{
    if (!parse_values(run, error) || !cli_session_load(run->session, error) ||
        !(run->setup.regions->len
              ? stack_limits_match(run->limits, run->setup.regions, error)
              : cli_session_require_image(run->session, "`stack` without --region", error)) ||
        !outputs_open(run->outputs, error) ||
        !cli_session_protect_elves(run->session, run->outputs, error))
        return false;
    const Image *image = cli_session_image(run->session);
    run->setup.image = image;
    run->setup.rtos = cli_session_rtos(run->session);
    run->unwind = (UnwindOptions){ image ? UNWIND_AUTO : UNWIND_FP, .through_interrupts = true };
    run->setup.unwinder = cli_session_analyze(run->session, run->unwind, error);
    return run->setup.unwinder;
}

/* A simulator stands at its reset vector, and start-up code may clear or fill a stack. */
static bool run_to_main(const StackRun *run, GError **error)
{
    Target *target = run->setup.cores->core[0].target;
    if (!target->caps.is_simulator)
        return true;
    const Symbol *main = image_find_symbol(run->setup.image, "main");
    return !main || (target->ops->breakpoint(target, main->range.address, true, error) &&
                     target_run_until(target, MAX_START_UP_SECONDS, error) &&
                     target->ops->breakpoint(target, main->range.address, false, error) &&
                     target->ops->resume(target, error));
}

static bool poll_stacks(void *data, GError **error)
{
    StackRun *run = data;
    console_progress("Watching the stacks for %.1f s (Ctrl-C ends the run)",
                     profile_run(run->profile)->seconds);
    return stack_monitor_poll(run->monitor, error);
}

static bool sample(StackRun *run, GError **error)
{
    const Cores *cores = run->setup.cores;
    profile_listen(run->profile,
                   (ProfileListener){ stack_monitor_add_sample, .data = run->monitor });
    CollectorSetup setup = { .image = run->setup.image,
                             .unwinder = run->setup.unwinder,
                             .unwind = run->unwind,
                             .rtos = run->setup.rtos };
    Collectors collectors = { 0 };
    Loop loop = {
        cores, collectors.of_core, run->profile, run->length, { poll_stacks, run }, NULL
    };
    bool done =
        collectors_start(&collectors, cores, setup, run->profile, halt_collector_new, error) &&
        loop_run(&loop, error);
    return collectors_close(&collectors, error) && done;
}

/* A firmware that has failed may well have overflowed a stack, so it is measured even then. */
static bool watch(StackRun *run, GError **error)
{
    console_progress("Painting the stacks");
    bool watched = run_to_main(run, error) && stack_monitor_begin(run->monitor, error) &&
                   (run->length.duration == 0 || sample(run, error));
    return stack_monitor_end(run->monitor, watched ? error : NULL) && watched;
}

static void print_summary(const StackRun *run, const char *ended)
{
    const Run *sampled = profile_run(run->profile);
    fprintf(stderr, "fpprof: watched for %s, with %s samples%s%s\n",
            number_duration(sampled->seconds).text, number_grouped((double)sampled->samples).text,
            ended ? "; " : "", ended ? ended : "");
    if (sampled->resets)
        command_warn("the target was reset during the run, and its start-up may have raised the "
                     "high-water marks");
}

static bool measured_any(const GPtrArray *usages, GError **error)
{
    for (guint i = 0; i < usages->len; i++)
        if (stack_usage_unused(usages->pdata[i]) >= 0)
            return true;
    return fail(error, FAILURE_NO_DATA,
                "no stack could be measured\nhint: the notes under the table say why");
}

/* Even after a failure, which `error` then holds. */
static bool report(StackRun *run, bool watched, GError **error)
{
    g_autoptr(GPtrArray) usages = stack_monitor_usages(run->monitor);
    g_autoptr(Table) table = stack_table_new(usages, run->profile, run->setup.rtos);
    if (stack_monitor_caveat(run->monitor))
        table_note(table, "%s", stack_monitor_caveat(run->monitor));
    g_autoptr(GError) stale = NULL;
    /* The table's notes say why nothing was measured, so they must go somewhere. */
    if (!measured_any(usages, NULL) && !outputs_keep_old(run->outputs, &stale))
        table_write(table, FORMAT_TABLE, stderr);
    bool passed =
        outputs_write_table(run->outputs, table, error) && watched &&
        stack_limits_hold(run->limits, usages, stack_monitor_caveat(run->monitor), error) &&
        measured_any(usages, error);
    error_add(error, stale);
    return passed;
}

static bool run_stack(int argc, char **argv, GError **error)
{
    g_autoptr(Options) options = options_new();
    g_auto(StackRun) run = {
        .limits = g_array_new(false, false, sizeof(StackLimit)),
        .setup.regions = g_ptr_array_new_with_free_func((GDestroyNotify)stack_usage_free),
        .setup.pattern = FPPROF_PAINT_PATTERN,
        .profile = profile_new(),
    };
    add_options(&run, options);
    if (!command_parse(&stack_command, options, &argc, &argv, error) || !prepare(&run, error))
        return false;
    Attachment attachment = { .duration = run.length.duration ? run.length.duration : INFINITY };
    if (!cli_session_attach(run.session, attachment, error)) {
        cli_session_close(run.session, error);
        return false;
    }
    run.setup.cores = cli_session_cores(run.session);
    if (!run.arguments.rate && !run.setup.cores->core[0].target->caps.is_simulator)
        run.length.rate = DEFAULT_RATE;
    run.monitor = stack_monitor_new(&run.setup);
    bool watched = watch(&run, error);
    g_autofree char *ended = g_strdup(cores_ended(run.setup.cores));
    watched &= cli_session_close(run.session, error);
    print_summary(&run, ended);
    return report(&run, watched, error);
}

const Command stack_command = {
    .name = "stack",
    .summary = "Measure how much of each stack is used",
    .example = "fpprof stack --elf app.elf --duration 1m --limit 80%",
    .run = run_stack,
};
