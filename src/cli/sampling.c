#include "cli/sampling.h"

#include <math.h>

#include "cli/closing_summary.h"
#include "cli/command.h"
#include "cli/crash_watch.h"
#include "cli/idle_option.h"
#include "cli/limit_option.h"
#include "cli/pass_arguments.h"
#include "cli/session.h"
#include "cli/stack_listing.h"
#include "cli/values.h"
#include "sample/count/counter.h"
#include "sample/loop.h"
#include "sample/waits/async_wall.h"
#include "session/rtt.h"
#include "unwind/analysis/audit.h"

typedef struct {
    RunMode mode;
    double default_rate;
    CollectorFactory *new_collector;
} Mode;

static const char *const MODE_NAMES[] = { "halt", "pc", "stub", "count", NULL };
static const Mode MODES[] = {
    { MODE_HALT, 100, halt_collector_new },
    { MODE_PC, 0, pc_collector_new },
    { MODE_STUB, 100, stub_collector_new },
    { MODE_COUNT, 0, NULL },
};

/* For a count of firmware that may exit, which is meant to be whole. */
static const double DEFAULT_COUNT_DURATION = 300;

static const char *const INTERRUPT_NAMES[] = { [false] = "root", [true] = "nested", NULL };

typedef struct {
    char *duration;
    char *samples;
    char *timeout;
    char *rate;
    char *mode;
    char *unwind;
    char *interrupts;
    gboolean wall;
    PassArguments passes;
    IdleOption idle;
    LimitOption limits;
} Arguments;

struct Sampling {
    Arguments arguments;
    CliSession *session;
    const Mode *mode;
    UnwindOptions unwind;
    LoopLimits limits;
    Expectation expectation;
    const Unwinder *unwinder;
    const Rtos *rtos;
    Profile *profile;
    ProfileOutputs *outputs;
    Collectors collectors;
    InstructionCounter *counter; /* in place of those, and of `passes` */
    PassOptions pass_options;
    Passes *passes;
    PassFindings pass_findings;
    Observations observations;
};

Sampling *sampling_new(Options *options, double default_duration)
{
    Sampling *sampling = g_new0(Sampling, 1);
    sampling->limits = (LoopLimits){ .duration = default_duration, .samples = UINT64_MAX };
    sampling->session = cli_session_new(options);
    cli_session_offer_rtt(sampling->session, options);
    Arguments *arguments = &sampling->arguments;
    const GOptionEntry entries[] = {
        { "duration", 0, 0, G_OPTION_ARG_STRING, &arguments->duration,
          isinf(default_duration) ? "Stop after 500ms, 10s, 2m or inf (the default)"
                                  : "Stop after 500ms, 10s (the default), 2m or inf",
          "TIME" },
        { "samples", 0, 0, G_OPTION_ARG_STRING, &arguments->samples, "Stop after N samples", "N" },
        { "timeout", 0, 0, G_OPTION_ARG_STRING, &arguments->timeout,
          "Give up after this long without a pass (default: 60s; none with --duration)", "TIME" },
        { "rate", 0, 0, G_OPTION_ARG_STRING, &arguments->rate,
          "Samples a second, or max (default: up to 100; max in pc mode and on QEMU)", "HZ" },
        { "mode", 0, 0, G_OPTION_ARG_STRING, &arguments->mode,
          "halt (the default); with no halts, pc (leaves only) or stub; count (QEMU)", "MODE" },
        { "unwind", 0, 0, G_OPTION_ARG_STRING, &arguments->unwind,
          "auto (the default), fp or dwarf", "METHOD" },
        { "interrupts", 0, 0, G_OPTION_ARG_STRING, &arguments->interrupts,
          "root (the default), or nested: on top of the code they interrupt", "PLACE" },
        { "wall", 0, 0, G_OPTION_ARG_NONE, &arguments->wall,
          "Every task in each sample, so that waiting shows too", NULL },
        { 0 },
    };
    options_add(options, SECTION_SAMPLING, entries);
    options_offer(options, "mode", MODE_NAMES);
    options_offer(options, "unwind", UNWIND_NAMES);
    options_offer(options, "interrupts", INTERRUPT_NAMES);
    idle_option_add(&arguments->idle, options, SECTION_SAMPLING);
    pass_arguments_add(&arguments->passes, options);
    return sampling;
}

void sampling_offer_limits(Sampling *sampling, Options *options)
{
    limit_option_add(&sampling->arguments.limits, options, SECTION_SAMPLING);
}

static bool finish(Sampling *sampling, GError **error)
{
    bool finished = collectors_close(&sampling->collectors, error);
    if (sampling->passes) {
        finished &= passes_finish(sampling->passes, error);
        sampling->pass_findings = passes_findings(sampling->passes);
        g_clear_pointer(&sampling->passes, passes_free);
    }
    return cli_session_close(sampling->session, error) && finished;
}

void sampling_free(Sampling *sampling)
{
    if (!sampling)
        return;
    finish(sampling, NULL);
    counter_free(sampling->counter);
    limit_option_clear(&sampling->arguments.limits);
    cli_session_free(sampling->session);
    g_free(sampling);
}

static bool parse_method(Sampling *sampling, GError **error)
{
    const Arguments *arguments = &sampling->arguments;
    int mode = 0;
    int method = UNWIND_AUTO;
    int nested = false;
    if (!command_choice("--mode", arguments->mode, MODE_NAMES, &mode, error) ||
        !command_choice("--unwind", arguments->unwind, UNWIND_NAMES, &method, error) ||
        !command_choice("--interrupts", arguments->interrupts, INTERRUPT_NAMES, &nested, error))
        return false;
    sampling->mode = &MODES[mode];
    sampling->unwind = (UnwindOptions){ method, nested };
    return !arguments->wall || sampling->mode->mode == MODE_HALT ||
           fail(error, FAILURE_INPUT, "--wall does not go with --mode %s\nhint: leave out --mode",
                arguments->mode);
}

static bool parse_limits(Sampling *sampling, GError **error)
{
    const Arguments *arguments = &sampling->arguments;
    LoopLimits *limits = &sampling->limits;
    if (arguments->samples || arguments->passes.passes)
        limits->duration = INFINITY;
    limits->limits_halts = !arguments->rate;
    return value_duration("--duration", arguments->duration, &limits->duration, error) &&
           value_count("--samples", arguments->samples, 1, INT64_MAX, &limits->samples, error) &&
           value_rate("--rate", arguments->rate, &limits->rate, error);
}

/* NULL without passes. */
static const char *pass_start(const Sampling *sampling)
{
    return pass_arguments_start(&sampling->arguments.passes);
}

static bool parse_timeout(Sampling *sampling, GError **error)
{
    const Arguments *arguments = &sampling->arguments;
    bool ends_by_count = !arguments->duration && (arguments->samples || arguments->passes.passes);
    return crash_watch_expect(pass_start(sampling) ? "pass" : NULL, arguments->timeout,
                              ends_by_count ? 0 : sampling->limits.duration, &sampling->expectation,
                              error);
}

static void warn_without_frame_records(const Image *image)
{
    g_autoptr(Audit) audit = audit_new(image);
    FrameRecordCounts records = audit_records(audit);
    if (records.is_built_for_walk)
        return;
    if (records.is_by_gcc_alone)
        command_warn("GCC makes no frame records in Thumb code, even with -fno-omit-frame-pointer, "
                     "so --unwind fp will miss callers\n"
                     "hint: leave out --unwind; the default needs no frame pointers");
    else
        command_warn("this firmware's functions make no frame records, so --unwind fp will miss "
                     "callers\n"
                     "hint: leave out --unwind, or compile with Clang and -fno-omit-frame-pointer");
}

static bool counts(const Sampling *sampling)
{
    return sampling->mode->mode == MODE_COUNT;
}

static bool check_count_options(const Sampling *sampling, GError **error)
{
    const Arguments *arguments = &sampling->arguments;
    const char *unused = arguments->samples                       ? "--samples"
                         : arguments->rate                        ? "--rate"
                         : sampling->unwind.method != UNWIND_AUTO ? "--unwind"
                                                                  : NULL;
    if (!cli_session_is_qemu(sampling->session))
        return fail(error, FAILURE_INPUT,
                    "--mode count needs --qemu: no other target shows every instruction\n"
                    "hint: add --qemu MACHINE, or leave out --mode");
    return !unused || fail(error, FAILURE_INPUT,
                           "--mode count takes no samples, so %s does not apply\n"
                           "hint: leave it out; a count ends at the firmware's exit, --passes or "
                           "--duration",
                           unused);
}

static bool check_wall(Sampling *sampling, GError **error)
{
    /* A preempted async task shows only further down the core's own stack. */
    sampling->unwind.through_interrupts |= !sampling->rtos;
    return cli_session_require_image(sampling->session, "--wall", error) &&
           (sampling->rtos || async_wall_is_possible(cli_session_image(sampling->session)) ||
            fail(error, FAILURE_INPUT,
                 "--wall found no kernel that it can read in the firmware\n"
                 "hint: leave it out, or compile the kernel with -g"));
}

/* Only a count measures every call, so in other modes --limit alone stands for --call too. */
static bool parse_cost_limits(Sampling *sampling, GError **error)
{
    PassArguments *passes = &sampling->arguments.passes;
    if (!limit_option_parse(&sampling->arguments.limits, error))
        return false;
    if (!pass_start(sampling) && !passes->until && (!counts(sampling) || passes->passes))
        passes->call = limit_option_first(&sampling->arguments.limits);
    return true;
}

static bool resolve_passes(Sampling *sampling, GError **error)
{
    Arguments *arguments = &sampling->arguments;
    const Image *image = cli_session_image(sampling->session);
    return pass_arguments_resolve(&arguments->passes, image, &sampling->pass_options, error) &&
           limit_option_resolve(&arguments->limits, image, pass_start(sampling), counts(sampling),
                                error);
}

/* Does the slow work on the ELF, and touches no target. */
static bool prepare(Sampling *sampling, GError **error)
{
    if (!parse_method(sampling, error) || !parse_limits(sampling, error) ||
        !parse_cost_limits(sampling, error) || !parse_timeout(sampling, error) ||
        !cli_session_load(sampling->session, error))
        return false;
    if ((counts(sampling) && !check_count_options(sampling, error)) ||
        !resolve_passes(sampling, error))
        return false;
    if (counts(sampling) && !sampling->arguments.duration &&
        counter_may_see_exit(cli_session_image(sampling->session)))
        sampling->limits.duration = fmax(sampling->limits.duration, DEFAULT_COUNT_DURATION);
    sampling->rtos = cli_session_rtos(sampling->session);
    if (sampling->arguments.wall && !check_wall(sampling, error))
        return false;
    if (sampling->mode->mode == MODE_PC)
        return true;
    if (sampling->mode->mode == MODE_STUB &&
        !cli_session_require_image(sampling->session, "--mode stub", error))
        return false;
    sampling->unwinder = cli_session_analyze(sampling->session, sampling->unwind, error);
    if (sampling->unwind.method == UNWIND_FP && cli_session_image(sampling->session))
        warn_without_frame_records(cli_session_image(sampling->session));
    return sampling->unwinder;
}

static void describe_run(const Sampling *sampling, Run *run)
{
    const Target *target = cli_session_cores(sampling->session)->core[0].target;
    cli_session_describe(sampling->session, run);
    run->mode = sampling->mode->mode;
    run->unit = target->caps.is_simulator ? UNIT_INSTRUCTIONS : UNIT_CYCLES;
    run->rate = sampling->limits.rate;
    run->sleep_visible = target->caps.sees_sleep;
    run->wall = sampling->arguments.wall;
    run->from = g_strdup(pass_start(sampling));
    run->passes_are_calls = sampling->pass_options.are_calls;
    run->until = g_strdup(sampling->arguments.passes.until);
    run->unwind = sampling->unwinder ? g_strdup(UNWIND_NAMES[sampling->unwind.method]) : NULL;
    run->interrupts =
        sampling->unwinder ? g_strdup(INTERRUPT_NAMES[sampling->unwind.through_interrupts]) : NULL;
}

static bool start_collectors(Sampling *sampling, GError **error)
{
    const Cores *cores = cli_session_cores(sampling->session);
    CollectorSetup setup = { .image = cli_session_image(sampling->session),
                             .rom = cli_session_rom(sampling->session),
                             .unwinder = sampling->unwinder,
                             .unwind = sampling->unwind,
                             .rtos = sampling->rtos,
                             .has_passes = sampling->passes,
                             .wall = sampling->arguments.wall,
                             .pass_end = sampling->passes ? passes_stops(sampling->passes) : NULL };
    return collectors_start(&sampling->collectors, cores, setup, sampling->profile,
                            sampling->mode->new_collector, error);
}

static bool start_counter(void *data, GError **error G_GNUC_UNUSED)
{
    Sampling *sampling = data;
    sampling->counter = counter_new(&(CounterSetup){
        .cores = cli_session_cores(sampling->session),
        .image = cli_session_image(sampling->session),
        .unwinder = sampling->unwinder,
        .unwind = sampling->unwind,
        .rtos = sampling->rtos,
        .profile = sampling->profile,
        .duration = sampling->limits.duration,
        .max_calls = UINT64_MAX,
        .passes = pass_start(sampling) ? &sampling->pass_options : NULL,
    });
    return true;
}

static bool start_passes(void *data, GError **error)
{
    Sampling *sampling = data;
    const Cores *cores = cli_session_cores(sampling->session);
    if (cores->count > 1)
        return fail(error, FAILURE_INPUT, "passes are of one core\nhint: name it, as in --core 1");
    PassOptions *options = &sampling->pass_options;
    /* The first N passes after a restart are particular ones, so none may be left out. */
    bool needs_all = options->limit != UINT64_MAX && cli_session_restarts(sampling->session);
    options->samples_all = profile_outputs_want_slowest(sampling->outputs);
    options->times_all = options->samples_all || limit_option_first(&sampling->arguments.limits);
    options->limits_halts = sampling->limits.limits_halts && !needs_all && !options->times_all;
    options->has_kernel = sampling->rtos;
    options->duration = sampling->limits.duration;
    sampling->passes = passes_new(&sampling->pass_options, cores, sampling->profile);
    return passes_start(sampling->passes, error);
}

static bool check_slowest(const Sampling *sampling, const ProfileOutputs *outputs, GError **error)
{
    return pass_start(sampling) || !profile_outputs_want_slowest(outputs) ||
           fail(error, FAILURE_INPUT,
                "--slowest needs passes\nhint: add --call, or --from and --until");
}

bool sampling_begin(Sampling *sampling, Profile *profile, ProfileOutputs *outputs, GError **error)
{
    if (sampling->arguments.limits.texts)
        outputs_prefer(profile_outputs_files(outputs), FORMAT_TABLE);
    if (!prepare(sampling, error) || !check_slowest(sampling, outputs, error) ||
        !idle_option_apply(&sampling->arguments.idle, cli_session_image(sampling->session), profile,
                           error) ||
        !profile_outputs_open(outputs, profile, error) ||
        !cli_session_open_rtt(sampling->session, profile_outputs_files(outputs), error) ||
        !cli_session_protect_elves(sampling->session, profile_outputs_files(outputs), error))
        return false;

    LoopLimits limits = sampling->limits;
    Attachment attachment = { .reads_rom = true,
                              .counts = counts(sampling),
                              .expectation = sampling->expectation,
                              .duration = limits.duration,
                              .samples = limits.samples == UINT64_MAX ? 0 : limits.samples,
                              .prepare = counts(sampling)       ? start_counter
                                         : pass_start(sampling) ? start_passes
                                                                : NULL,
                              .data = sampling };
    sampling->profile = profile;
    sampling->outputs = outputs;
    if (!cli_session_attach(sampling->session, attachment, error) ||
        (!counts(sampling) && !start_collectors(sampling, error))) {
        finish(sampling, error);
        return false;
    }
    const Target *target = cli_session_cores(sampling->session)->core[0].target;
    if (!sampling->arguments.rate && !target->caps.is_simulator)
        sampling->limits.rate = sampling->mode->default_rate;
    describe_run(sampling, profile_edit_run(profile));
    return true;
}

static void observe(Sampling *sampling, bool target_works)
{
    const Cores *cores = cli_session_cores(sampling->session);
    const Image *image = cli_session_image(sampling->session);
    Observations *observations = &sampling->observations;
    observations->cores = cores->count;
    observations->rate_is_default = sampling->limits.limits_halts;
    observations->ended = cores_ended(cores);
    for (size_t i = 0; i < cores->count; i++)
        observations->semihosting_calls +=
            halt_handler_semihosting_calls(cores->core[i].halt_handler);
    observations->rtt_blocked = target_works && !cores->rtt && !observations->ended &&
                                rtt_is_blocked(cores->core[0].target, image);
}

/* A lockup ends QEMU, but a count knows the stack that led to it. */
static void add_lockup_stack(const Sampling *sampling, GError *error)
{
    const GArray *frames = counter_lockup_stack(sampling->counter);
    if (!frames)
        return;
    g_autoptr(StackListing) listing = stack_listing_new(cli_session_image(sampling->session));
    stack_listing_add_counted(listing, frames);
    stack_listing_add_to_error(listing, error);
}

bool sampling_run(Sampling *sampling, Poller poller, GError **error)
{
    Loop loop = { cli_session_cores(sampling->session),
                  sampling->collectors.of_core,
                  sampling->profile,
                  sampling->limits,
                  poller,
                  sampling->passes };
    bool done =
        sampling->counter ? counter_run(sampling->counter, poller, error) : loop_run(&loop, error);
    if (sampling->counter)
        sampling->pass_findings = counter_pass_findings(sampling->counter);
    observe(sampling, done);
    done &= finish(sampling, error);
    if (!done && sampling->counter)
        add_lockup_stack(sampling, *error);
    Run *run = profile_edit_run(sampling->profile);
    idle_option_finish(&sampling->arguments.idle, sampling->profile);
    bool hangs = done && sampling->counter && !counter_check_last_pass(sampling->counter, error);
    run->crashes = hangs || cli_session_firmware_failed(sampling->session);
    return done && !hangs &&
           (!run->from || pass_summary_check(run, sampling->rtos, sampling->pass_findings, error));
}

bool sampling_report(const Sampling *sampling, GError **error)
{
    bool written = profile_outputs_write(sampling->outputs, error);
    closing_summary_print(sampling->profile, &sampling->observations);
    pass_summary_print(profile_run(sampling->profile), &sampling->pass_options,
                       sampling->pass_findings);
    return written &&
           (*error || limit_option_judge(&sampling->arguments.limits, sampling->profile, error));
}
