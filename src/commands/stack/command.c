#include <math.h>

#include "cli/console.h"
#include "cli/session.h"
#include "cli/values.h"
#include "commands/commands.h"
#include "commands/stack/bound_table.h"
#include "commands/stack/bytes.h"
#include "commands/stack/fill.h"
#include "commands/stack/gate.h"
#include "commands/stack/monitor.h"
#include "commands/stack/table.h"
#include "commands/stack/worst_case.h"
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
    WorstCase *worst_case;
    const Bounds *bounds; /* NULL if the ELF cannot give any */
} StackRun;

static void stack_run_clear(StackRun *run)
{
    stack_monitor_free(run->monitor);
    worst_case_free(run->worst_case);
    profile_free(run->profile);
    g_ptr_array_unref(run->setup.regions);
    g_array_unref(run->limits);
    outputs_free(run->outputs);
    cli_session_free(run->session);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(StackRun, stack_run_clear)

enum { MIN_REGION_BYTES = 2 * FILL_CANARY_BYTES };

/* Leaves `pattern` alone if `text` is NULL. */
static bool parse_pattern(const char *text, uint32_t *pattern, GError **error)
{
    return !text || parse_number(text, pattern) ||
           fail(error, FAILURE_INPUT,
                "--pattern cannot be '%s'\nhint: give a 32-bit word, such as 0xDEADBEEF", text);
}

static const char *region_problem(uint32_t low, uint32_t size, const char *name,
                                  const GPtrArray *regions)
{
    if (low % 4 || size % 4)
        return "its address and size must be multiples of 4";
    if (size < MIN_REGION_BYTES || size > STACK_USAGE_MAX_BYTES)
        return "a stack has from 64 bytes to 16 MiB";
    if (low == 0 || size > UINT32_MAX - low)
        return "it touches an end of the address space";
    for (guint i = 0; i < regions->len; i++) {
        const StackUsage *other = regions->pdata[i];
        if (g_str_equal(other->name, name))
            return "another region has that name";
        if (low < other->high && other->low < low + size)
            return "it overlaps another region";
    }
    return NULL;
}

static bool parse_region(const char *text, GPtrArray *regions, GError **error)
{
    const char *equals = strrchr(text, '=');
    g_autofree char *name = g_strndup(text, equals ? equals - text : 0);
    g_auto(GStrv) numbers = g_strsplit(equals ? equals + 1 : "", ":", 0);
    uint32_t low, size;
    const char *problem = "it is not of the form NAME=ADDRESS:BYTES";
    if (*name && g_strv_length(numbers) == 2 && parse_number(numbers[0], &low) &&
        parse_number(numbers[1], &size))
        problem = region_problem(low, size, name, regions);
    if (problem)
        return fail(error, FAILURE_INPUT,
                    "--region cannot be '%s': %s\n"
                    "hint: give the lowest address and the size, as in main=0x2001f000:4096",
                    text, problem);
    g_ptr_array_add(regions, stack_usage_new(name, STACK_REGION, low, low + size));
    return true;
}

/* Adds a StackUsage for each NAME=ADDRESS:BYTES in `texts`, which may be NULL. */
static bool parse_regions(char *const *texts, GPtrArray *regions, GError **error)
{
    for (; texts && *texts; texts++)
        if (!parse_region(*texts, regions, error))
            return false;
    return true;
}

static bool parse_limit(const char *text, StackLimit *limit)
{
    const char *equals = strrchr(text, '=');
    const char *value = equals ? equals + 1 : text;
    *limit = (StackLimit){ text, equals ? equals - text : 0, g_str_has_suffix(value, "%"), 0 };
    if (equals == text)
        return false;
    if (limit->is_percent) {
        char *end;
        limit->max = g_ascii_strtod(value, &end);
        return g_str_equal(end, "%") && limit->max > 0 && limit->max <= 100;
    }
    uint32_t bytes = 0;
    bool parsed = equals && parse_number(value, &bytes);
    limit->max = bytes;
    return parsed;
}

/* Adds a StackLimit for each of `texts`, which may be NULL. */
static bool parse_limits(char *const *texts, GArray *limits, GError **error)
{
    for (; texts && *texts; texts++) {
        StackLimit limit;
        if (!parse_limit(*texts, &limit))
            return fail(error, FAILURE_INPUT,
                        "--limit cannot be '%s'\nhint: write it as 80%%, main=2048 or main=80%%",
                        *texts);
        g_array_append_val(limits, limit);
    }
    return true;
}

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
    run->worst_case = worst_case_new(options);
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
           parse_pattern(arguments->pattern, &run->setup.pattern, error) &&
           parse_regions(arguments->regions, run->setup.regions, error) &&
           parse_limits(arguments->limits, run->limits, error);
}

static bool find_bounds(StackRun *run, GError **error)
{
    const Image *image = cli_session_image(run->session);
    const char *option = worst_case_option(run->worst_case);
    if (!option && (!image || !image_file(image, 0)->vectors))
        return true;
    if (!cli_session_require_image(run->session, option, error))
        return false;
    run->bounds = worst_case_find(run->worst_case, image, run->outputs, error);
    return run->bounds;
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
    if (!find_bounds(run, error))
        return false;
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
                             .rom = cli_session_rom(run->session),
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
    g_autoptr(Table) table = stack_table_new(usages, run->profile, run->setup.rtos, run->bounds);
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

/* An option that was given and has no meaning without a target, or NULL. */
static const char *live_option(const StackRun *run)
{
    const Arguments *arguments = &run->arguments;
    return arguments->duration  ? "--duration"
           : arguments->rate    ? "--rate"
           : arguments->pattern ? "--pattern"
           : arguments->regions ? "--region"
           : arguments->repaint ? "--repaint"
                                : cli_session_target_option(run->session);
}

static bool run_static(StackRun *run, GError **error)
{
    if (!parse_limits(run->arguments.limits, run->limits, error) ||
        !cli_session_load(run->session, error) ||
        !cli_session_require_image(run->session, "--static", error))
        return false;
    if (live_option(run))
        return fail(error, FAILURE_INPUT,
                    "--static reads only the ELF, so %s does not go with it\n"
                    "hint: without --static, the bound is shown beside the measured use",
                    live_option(run));
    if (!outputs_open(run->outputs, error) ||
        !cli_session_protect_elves(run->session, run->outputs, error))
        return false;
    const Bounds *bounds =
        worst_case_find(run->worst_case, cli_session_image(run->session), run->outputs, error);
    if (!bounds)
        return false;
    g_autoptr(Table) table = bound_table_new(bounds, cli_session_image(run->session));
    return outputs_write_table(run->outputs, table, error) &&
           bound_limits_hold(run->limits, bounds, error);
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
    if (!command_parse(&stack_command, options, &argc, &argv, error))
        return false;
    if (worst_case_is_all(run.worst_case))
        return run_static(&run, error);
    if (!prepare(&run, error))
        return false;
    Attachment attachment = { .reads_rom = true,
                              .duration = run.length.duration ? run.length.duration : INFINITY };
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
    .summary = "Measure how much of each stack is used, or bound it",
    .example = "fpprof stack --elf app.elf --duration 1m --limit 80%",
    .more_examples = "fpprof stack --static --elf app.elf --limit 80%",
    .run = run_stack,
};
