#include "cli/pass_arguments.h"

#include <math.h>
#include <stdio.h>

#include "cli/command.h"
#include "cli/values.h"
#include "elf/symbols.h"
#include "output/number.h"
#include "output/summary.h"

void pass_arguments_add(PassArguments *arguments, Options *options)
{
    const GOptionEntry entries[] = {
        { "from", 0, 0, G_OPTION_ARG_STRING, &arguments->from,
          "Sample and time passes, which begin at the entry of this function", "FUNCTION" },
        { "until", 0, 0, G_OPTION_ARG_STRING, &arguments->until,
          "A pass ends at the entry of this one; the same for a turn of a loop", "FUNCTION" },
        { "passes", 0, 0, G_OPTION_ARG_STRING, &arguments->passes, "Stop after N passes", "N" },
        { 0 },
    };
    options_add(options, SECTION_SAMPLING, entries);
}

static bool fail_unknown(const Image *image, const char *option, const char *name, GError **error)
{
    g_autofree char *hint = image_function_hint(image, name);
    return fail(error, FAILURE_INPUT,
                "%s: %s has no function called '%s'\n%s"
                "hint: a function that is always inlined has no entry; mark it noinline",
                option, image_file(image, 0)->path, name, hint);
}

static bool find_entries(const Image *image, const char *option, const char *name, Entries *entries,
                         GError **error)
{
    g_autoptr(GPtrArray) symbols = image_find_symbols(image, name);
    *entries = (Entries){ .name = name };
    for (size_t i = 0; i < symbols->len; i++) {
        const Symbol *symbol = symbols->pdata[i];
        /* The compiler's own pieces of a function are entered from the function itself. */
        bool is_piece = strstr(symbol->raw_name, ".part.") || strstr(symbol->raw_name, ".cold");
        if (!symbol->is_function || (is_piece && !g_str_equal(symbol->raw_name, name)))
            continue;
        if (entries->count == ENTRIES_MAX)
            return fail(error, FAILURE_INPUT,
                        "%s: more than %d functions are called '%s'\n"
                        "hint: give the linker's name for one, which `arm-none-eabi-nm` lists",
                        option, ENTRIES_MAX, name);
        entries->address[entries->count++] = symbol->range.address;
    }
    return entries->count > 0 || fail_unknown(image, option, name, error);
}

bool pass_arguments_resolve(const PassArguments *arguments, const Image *image,
                            PassOptions *options, GError **error)
{
    if (!arguments->from && !arguments->until && !arguments->passes)
        return true;
    if (!arguments->from || !arguments->until)
        return fail(error, FAILURE_INPUT,
                    "a pass needs both --from and --until\n"
                    "hint: for one turn of a loop, give both the same function");
    if (!image)
        return fail(error, FAILURE_INPUT,
                    "--from needs the firmware's ELF file\nhint: add --elf app.elf");
    options->limit = UINT64_MAX;
    return value_count("--passes", arguments->passes, 1, INT64_MAX, &options->limit, error) &&
           find_entries(image, "--from", arguments->from, &options->from, error) &&
           find_entries(image, "--until", arguments->until, &options->until, error);
}

bool pass_summary_check(const Run *run, PassFindings findings, GError **error)
{
    if (run->passes > 0)
        return true;
    if (findings.begun == 0)
        return fail(error, FAILURE_NO_DATA,
                    "no pass completed: %s was never entered\n"
                    "hint: run for longer; for a function that runs once at start-up, add --reset",
                    run->from);
    return fail(error, FAILURE_NO_DATA,
                "no pass completed: %s was entered, but the run ended before the next entry of %s\n"
                "hint: run for longer, or let --passes alone end the run",
                run->from, run->until);
}

void pass_summary_print(const Run *run, PassFindings findings)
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
        command_warn("the passes are too short for a probe to sample evenly; their cost is right\n"
                     "hint: give --from and --until the same function, and leave out --passes");
}
