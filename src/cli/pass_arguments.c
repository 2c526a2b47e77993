#include "cli/pass_arguments.h"

#include <math.h>
#include <stdio.h>

#include "cli/command.h"
#include "cli/function_name.h"
#include "cli/values.h"
#include "elf/source.h"
#include "output/number.h"
#include "output/summary.h"

void pass_arguments_add(PassArguments *arguments, Options *options)
{
    const GOptionEntry entries[] = {
        { "from", 0, 0, G_OPTION_ARG_STRING, &arguments->from,
          "Sample and time passes, which begin at the entry of this function", "FUNCTION" },
        { "until", 0, 0, G_OPTION_ARG_STRING, &arguments->until,
          "A pass ends at the entry of this one; the same for a turn of a loop", "FUNCTION" },
        { "call", 0, 0, G_OPTION_ARG_STRING, &arguments->call,
          "In place of those, a pass is a call of this function or handler", "FUNCTION" },
        { "passes", 0, 0, G_OPTION_ARG_STRING, &arguments->passes, "Stop after N passes", "N" },
        { 0 },
    };
    options_add(options, SECTION_SAMPLING, entries);
}

const char *pass_arguments_start(const PassArguments *arguments)
{
    return arguments->call ? arguments->call : arguments->from;
}

static bool resolve_call(const Image *image, const char *name, PassOptions *options, GError **error)
{
    if (!function_name_entries(image, "--call", name, &options->from, error))
        return false;
    g_autoptr(GHashTable) hosts = image_inlined_functions(image);
    const char *shown = function_name_shown(image, &options->from);
    const char *host = g_hash_table_lookup(hosts, shown);
    options->are_calls = true;
    options->is_partly_inlined = host;
    if (host)
        command_warn("%s is also inlined in %s, and those calls are not measured\n"
                     "hint: mark it noinline",
                     shown, host);
    return true;
}

bool pass_arguments_resolve(const PassArguments *arguments, const Image *image,
                            PassOptions *options, GError **error)
{
    if (!pass_arguments_start(arguments) && !arguments->until && !arguments->passes)
        return true;
    if (arguments->call && (arguments->from || arguments->until))
        return fail(error, FAILURE_INPUT,
                    "--call gives both ends of a pass\nhint: leave out --from and --until");
    if (!arguments->call && (!arguments->from || !arguments->until))
        return fail(error, FAILURE_INPUT,
                    "a pass needs both --from and --until, or --call\n"
                    "hint: for one turn of a loop, give both the same function");
    if (!image)
        return fail(error, FAILURE_INPUT,
                    "passes need the firmware's ELF file\nhint: add --elf app.elf");
    options->image = image;
    options->limit = UINT64_MAX;
    if (!value_count("--passes", arguments->passes, 1, INT64_MAX, &options->limit, error))
        return false;
    if (arguments->call)
        return resolve_call(image, arguments->call, options, error);
    return function_name_entries(image, "--from", arguments->from, &options->from, error) &&
           function_name_entries(image, "--until", arguments->until, &options->until, error);
}

bool pass_summary_check(const Run *run, bool has_kernel, PassFindings findings, GError **error)
{
    if (run->passes > 0)
        return true;
    const char *stuck =
        has_kernel ? "\nhint: `fpprof backtrace --tasks` shows whether a task is stuck" : "";
    if (findings.begun == 0)
        return fail(
            error, FAILURE_NO_DATA,
            "no pass completed: %s was never entered\n"
            "hint: run for longer; for a function that runs once at start-up, add --reset%s",
            run->from, stuck);
    return fail(error, FAILURE_NO_DATA,
                "no pass completed: %s was entered, but the run ended before %s%s\n"
                "hint: run for longer, or let --passes alone end the run%s",
                run->from, run->until ? "the next entry of " : "it returned",
                run->until ? run->until : "", stuck);
}

/* Only a loop that runs freely is sampled evenly, so this names what keeps it from that. */
static void warn_of_short_passes(const Run *run, const PassOptions *options)
{
    const char *timing = options->samples_all ? "--slowest" : options->times_all ? "--limit" : "";
    bool is_counted = options->limit != UINT64_MAX;
    bool is_loop = g_strcmp0(run->from, run->until) == 0;
    g_autoptr(GString) other = g_string_new(NULL);
    if (options->are_calls) {
        g_string_append(other, ", or sample without --call");
    } else if (!is_loop || is_counted || *timing) {
        g_string_append(other, ", or make a second run");
        if (!is_loop)
            g_string_append(other, " with the same function for --from and --until");
        if (is_counted || *timing)
            g_string_append_printf(other, "%s without %s%s%s", is_loop ? "" : " and",
                                   is_counted ? "--passes" : "",
                                   is_counted && *timing ? " and " : "", timing);
        g_string_append(other, ", which samples all turns and times only some");
    }
    command_warn("the passes are too short for a probe to sample evenly; their cost is right\n"
                 "hint: for their profile, count on QEMU%s",
                 other->str);
}

void pass_summary_print(const Run *run, const PassOptions *options, PassFindings findings)
{
    if (run->passes == 0)
        return;
    fprintf(stderr, "fpprof: %s pass%s", number_grouped((double)run->passes).text,
            run->passes > 1 ? "es" : "");
    if (run->costed_passes)
        fprintf(stderr, ", %s %s a pass", number_grouped(round(run_pass_cost(run))).text,
                run_unit_name(run->unit));
    g_autofree char *spread = run->passes > 1 ? summary_pass_spread(run) : NULL;
    if (spread)
        fprintf(stderr, " (%s)", spread);
    fputc('\n', stderr);
    if (findings.some_left_out)
        fputs("fpprof: some passes were left out, to limit the halts; --rate overrides that\n",
              stderr);
    if (findings.ran_free && run->costed_passes)
        fputs("fpprof: the loop ran freely between timed turns, and each such period counts as one "
              "pass; --passes with --rate times every turn\n",
              stderr);
    if (!findings.has_counter)
        command_warn("this core has no cycle counter, so the cost of a pass is unknown\n"
                     "hint: `diff` can then compare only shares; --qemu counts instructions");
    if (findings.firmware_sets_counter)
        command_warn("the firmware sets or stops the cycle counter, so passes could not be timed\n"
                     "hint: let the firmware subtract two readings of DWT_CYCCNT instead");
    if (findings.cost_is_of_sampled)
        command_warn("the only timed pass was also sampled, which may have changed its cost\n"
                     "hint: with two passes or more, half of them are timed and not sampled");
    if (findings.too_short)
        warn_of_short_passes(run, options);
}
