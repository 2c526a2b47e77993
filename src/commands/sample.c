#include "cli/console.h"
#include "cli/profile_outputs.h"
#include "cli/sampling.h"
#include "commands/commands.h"
#include "output/number.h"

static const double DEFAULT_DURATION = 10;

static bool show_progress(void *data, GError **error G_GNUC_UNUSED)
{
    const Run *run = profile_run(data);
    console_progress("Sampling: %s %s in %.1f s (Ctrl-C ends the run)",
                     number_grouped((double)run->samples).text, run_weight_name(run), run->seconds);
    return true;
}

static bool run_sample(int argc, char **argv, GError **error)
{
    g_autoptr(Options) options = options_new();
    g_autoptr(Profile) profile = profile_new();
    g_autoptr(Sampling) sampling = sampling_new(options, DEFAULT_DURATION);
    sampling_offer_limits(sampling, options);
    g_autoptr(ProfileOutputs) outputs =
        profile_outputs_new(options, PROFILE_FORMATS, FORMAT_FOLDED);
    profile_outputs_add_filters(outputs, options, FILTER_STACKS | FILTER_FRAMES | FILTER_SLOWEST);
    if (!command_parse(&sample_command, options, &argc, &argv, error) ||
        !sampling_begin(sampling, profile, outputs, error))
        return false;

    bool sampled = sampling_run(sampling, (Poller){ show_progress, profile }, error);
    return sampling_report(sampling, error) && sampled;
}

const Command sample_command = {
    .name = "sample",
    .summary = "Profile a running core, and print folded stacks",
    .example = "fpprof sample --elf app.elf | flamegraph.pl > app.svg",
    .more_examples = "fpprof sample --elf app.elf -o app.svg --save run.fpprof\n"
                     "fpprof sample --elf app.elf --openocd 6666 --format table --lines\n"
                     "fpprof sample --elf app.elf --qemu mps2-an386 --samples 3000",
    .run = run_sample,
};
