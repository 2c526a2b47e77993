#include "cli/idle_option.h"
#include "cli/limit_option.h"
#include "cli/profile_outputs.h"
#include "commands/commands.h"
#include "os/host.h"
#include "profile/reader.h"

static bool protect_inputs(const Outputs *outputs, const char *const *paths, GError **error)
{
    for (const char *const *path = paths; path && *path; path++)
        if (!outputs_protect_input(outputs, *path, error))
            return false;
    return true;
}

/* `elves` may be NULL. */
static bool read_inputs(Profile *profile, const Outputs *outputs, const char *const *paths,
                        const char *const *elves, IdleOption *idle, GError **error)
{
    if (!protect_inputs(outputs, paths, error) || !protect_inputs(outputs, elves, error))
        return false;
    g_autoptr(Image) image = elves ? image_open(elves, error) : NULL;
    if ((elves && !image) || !idle_option_apply(idle, image, profile, error))
        return false;
    Reader reader = { .profile = profile, .warn = command_warn, .image = image };
    for (const char *const *path = paths; *path; path++)
        if (!reader_read(&reader, *path, error))
            return false;
    for (char *warning; image && (warning = image_take_warning(image)); g_free(warning))
        command_warn("%s", warning);
    idle_option_finish(idle, profile);
    if (profile_weight(profile) == 0)
        command_warn("the input has no samples");
    return true;
}

static bool run_report(int argc, char **argv, GError **error)
{
    static const char *const only_stdin[] = { "-", NULL };
    char **paths = NULL;
    char **elves = NULL;
    IdleOption idle = { 0 };
    g_auto(LimitOption) limits = { 0 };
    g_autoptr(Options) options = options_new();
    g_autoptr(ProfileOutputs) outputs =
        profile_outputs_new(options, PROFILE_FORMATS, FORMAT_FOLDED);
    const GOptionEntry entries[] = {
        { "elf", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &elves,
          "Name a recording's addresses from this firmware; repeatable", "FILE" },
        { G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &paths, NULL, NULL },
        { 0 },
    };
    options_add(options, SECTION_COMMAND, entries);
    idle_option_add(&idle, options, SECTION_COMMAND);
    limit_option_add(&limits, options, SECTION_COMMAND);
    profile_outputs_add_filters(outputs, options,
                                FILTER_STACKS | FILTER_FRAMES | FILTER_TIME | FILTER_SLOWEST |
                                    FILTER_CALLERS);
    if (!command_parse(&report_command, options, &argc, &argv, error) ||
        !limit_option_parse(&limits, error))
        return false;
    if (!paths && host_is_terminal(stdin))
        return fail(error, FAILURE_INPUT,
                    "name a recording or a folded file\nhint: for example, %s",
                    report_command.example);

    if (limits.texts)
        outputs_prefer(profile_outputs_files(outputs), FORMAT_TABLE);
    g_autoptr(Profile) profile = profile_new();
    return profile_outputs_open(outputs, profile, error) &&
           profile_outputs_defer_recording(outputs, error) &&
           read_inputs(profile, profile_outputs_files(outputs),
                       paths ? (const char *const *)paths : only_stdin, (const char *const *)elves,
                       &idle, error) &&
           profile_outputs_write(outputs, error) &&
           limit_option_judge(&limits, profile_outputs_span(outputs), error);
}

const Command report_command = {
    .name = "report",
    .arguments = "FILE...",
    .summary = "Turn recordings or folded files into any output",
    .example = "fpprof report run.fpprof -o run.svg -o run.txt",
    .run = run_report,
};
