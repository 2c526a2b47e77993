#include <math.h>

#include "cli/console.h"
#include "cli/profile_outputs.h"
#include "cli/sampling.h"
#include "commands/commands.h"
#include "commands/top/live_table.h"
#include "os/host.h"

/* `live` is NULL without a terminal. */
static bool update_table(void *live, GError **error G_GNUC_UNUSED)
{
    if (live)
        live_table_tick(live);
    return true;
}

static bool sample_without_table(Sampling *sampling, GError **error)
{
    command_warn("a live table needs a terminal, so the table comes only when the run ends");
    return sampling_run(sampling, (Poller){ update_table, NULL }, error);
}

static bool sample_live(Sampling *sampling, const Profile *profile, TableStyle style,
                        GError **error)
{
    LiveTable *live = live_table_new(profile, style);
    bool sampled = sampling_run(sampling, (Poller){ update_table, live }, error);
    console_settle();
    live_table_free(live);
    return sampled;
}

static bool run_top(int argc, char **argv, GError **error)
{
    bool on_screen = host_is_terminal(stdout) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
    g_autoptr(Options) options = options_new();
    g_autoptr(Profile) profile = profile_new();
    g_autoptr(Sampling) sampling = sampling_new(options, INFINITY);
    g_autoptr(ProfileOutputs) outputs =
        profile_outputs_new(options, PROFILE_FORMATS, on_screen ? FORMAT_NONE : FORMAT_TABLE);
    if (!command_parse(&top_command, options, &argc, &argv, error) ||
        !sampling_begin(sampling, profile, outputs, error))
        return false;

    bool sampled = on_screen
                       ? sample_live(sampling, profile, profile_outputs_table_style(outputs), error)
                       : sample_without_table(sampling, error);
    return sampling_report(sampling, error) && sampled;
}

const Command top_command = {
    .name = "top",
    .summary = "Profile a running core, and show a live table",
    .example = "fpprof top --elf app.elf",
    .run = run_top,
};
