#include "arm/exception.h"
#include "cli/outputs.h"
#include "cli/session.h"
#include "cli/stack_listing.h"
#include "cli/task_listing.h"
#include "cli/values.h"
#include "commands/backtrace/address_list.h"
#include "commands/backtrace/variables.h"
#include "commands/commands.h"
#include "elf/code.h"
#include "os/signals.h"
#include "sample/outside_reader.h"

/* At its reset vector, where it starts, a simulated core has nothing to show. */
static const double DEFAULT_SIMULATED_SECONDS = 1;

typedef struct {
    char *dump;
    char *save_dump;
    char *after;
    char *unwind;
    gboolean lists_tasks;
    CliSession *session;
    Outputs *outputs;
    OutputFile *dump_file;
    StackListing *listing;
    BacktraceOptions options;
    Backtrace *latest;
    TaskListing *tasks; /* NULL unless they are to be listed or saved */
} Job;

static void job_clear(Job *job)
{
    g_clear_pointer(&job->latest, backtrace_free);
    g_clear_pointer(&job->listing, stack_listing_free);
    g_clear_pointer(&job->tasks, task_listing_free);
    outputs_free(job->outputs);
    cli_session_free(job->session);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Job, job_clear)

static void add_options(Job *job, Options *options)
{
    const GOptionEntry entries[] = {
        { "tasks", 0, 0, G_OPTION_ARG_NONE, &job->lists_tasks,
          "Also show each task's state and stack, what it waits for, and deadlocks", NULL },
        { "save-dump", 0, 0, G_OPTION_ARG_FILENAME, &job->save_dump,
          "Also write the registers and RAM as a core file", "FILE" },
        { "dump", 0, 0, G_OPTION_ARG_FILENAME, &job->dump,
          "Read such a file, or one from GDB's gcore, and no target", "FILE" },
        { "after", 0, 0, G_OPTION_ARG_STRING, &job->after,
          "First let the firmware run for this long, or until it stops (default: 0; 1s on QEMU)",
          "TIME" },
        { "unwind", 0, 0, G_OPTION_ARG_STRING, &job->unwind, "auto (the default), fp or dwarf",
          "METHOD" },
        { 0 },
    };
    job->session = cli_session_new(options);
    options_add(options, SECTION_COMMAND, entries);
    options_offer(options, "unwind", UNWIND_NAMES);
    job->outputs = outputs_new(options, TABLE_FORMATS, FORMAT_TABLE);
}

/* `source` is what takes the place of a target, or NULL. */
static bool check_source(const Job *job, const char *source, GError **error)
{
    const char *other = job->after ? "--after" : cli_session_target_option(job->session);
    if (!other && source && job->dump && !g_str_equal(source, "--dump"))
        other = "--dump";
    if (!other && job->save_dump && !job->dump)
        other = "--save-dump";
    if (!other && job->lists_tasks && !job->dump)
        other = "--tasks";
    return !source || !other ||
           fail(error, FAILURE_INPUT, "%s does not go with %s\nhint: keep one", other, source);
}

static bool open_outputs(Job *job, char **inputs, GError **error)
{
    if (!outputs_open(job->outputs, error) ||
        (job->save_dump &&
         !(job->dump_file = outputs_claim(job->outputs, job->save_dump, error))) ||
        (job->dump && !outputs_protect_input(job->outputs, job->dump, error)))
        return false;
    for (char **input = inputs; *input; input++)
        if (!outputs_protect_input(job->outputs, *input, error))
            return false;
    return cli_session_protect_elves(job->session, job->outputs, error);
}

static void list_addresses(StackListing *listing, const Image *image, const uint32_t *addresses,
                           size_t count)
{
    const char *interrupted_by = NULL;
    for (const uint32_t *address = addresses; address < addresses + count; address++) {
        if (is_exc_return(*address)) {
            stack_listing_add_exc_return(listing, *address);
            interrupted_by = "an exception";
        } else if (*address) {
            /* A log may have dropped the Thumb bit, and may hold a fault's pc. */
            bool is_caller =
                *address & 1 || (!interrupted_by && thumb_call_ends_at(image, *address));
            stack_listing_add_frame(listing, *address & ~1u, is_caller,
                                    g_steal_pointer(&interrupted_by));
        }
    }
}

static bool symbolize_addresses(Job *job, char **arguments, GError **error)
{
    if (!cli_session_require_image(job->session, "naming addresses", error))
        return false;
    g_autoptr(GArray) addresses = address_list_read(arguments, error);
    if (addresses)
        list_addresses(job->listing, cli_session_image(job->session),
                       &g_array_index(addresses, uint32_t, 0), addresses->len);
    return addresses;
}

static bool prepare_unwinder(Job *job, GError **error)
{
    int method = UNWIND_AUTO;
    if (!command_choice("--unwind", job->unwind, UNWIND_NAMES, &method, error))
        return false;
    UnwindOptions unwind = { .method = method, .through_interrupts = true };
    const Unwinder *unwinder = cli_session_analyze(job->session, unwind, error);
    job->options = (BacktraceOptions){ cli_session_image(job->session), unwinder, unwind,
                                       .whole_stacks = job->save_dump };
    return unwinder;
}

static bool prepare_tasks(Job *job, GError **error)
{
    if (!job->lists_tasks && !job->save_dump)
        return true;
    if (job->lists_tasks && !cli_session_require_image(job->session, "--tasks", error))
        return false;
    job->tasks = task_listing_new(cli_session_image(job->session), cli_session_rtos(job->session),
                                  job->options.unwinder);
    return job->tasks || !job->lists_tasks ||
           fail(error, FAILURE_INPUT,
                "--tasks found no kernel that it can read in the firmware\n"
                "hint: leave it out, or compile the kernel with -g");
}

static bool list_tasks(Job *job, Target *target, GError **error)
{
    return !job->lists_tasks || task_listing_add_to(job->tasks, target, job->listing, error);
}

/* A failure here must not cost the stack, which the dump already holds. */
static void add_variables(const Image *image, Target *target, Dump *dump)
{
    g_autoptr(GError) failure = NULL;
    if (!variables_read(target, image, dump, &failure))
        command_warn("%s", failure->message);
    const Symbol *missing = variables_find_missing(image, dump);
    if (missing)
        command_warn("the dump lacks some RAM, such as %s at 0x%08x\n"
                     "hint: what GDB prints for a variable there is its value before start-up",
                     symbol_name(image, missing), missing->range.address);
}

static bool list_core(Job *job, unsigned number, Target *target, GError **error)
{
    const Unwinder *unwinder = job->options.unwinder;
    if (job->tasks && !task_listing_prepare(job->tasks, target, number, &job->options.hook, error))
        return false;
    do {
        g_clear_pointer(&job->latest, backtrace_free);
        job->latest = backtrace_take(target, &job->options, error);
    } while (job->latest && outside_reader_learn(target, unwinder, &job->latest->stack));
    if (job->latest)
        stack_listing_add_core(job->listing, number, job->latest,
                               target->exited ? target->ended : NULL);
    if (job->latest && job->save_dump && job->options.image)
        add_variables(job->options.image, target, job->latest->dump);
    if (job->latest && job->save_dump)
        outside_reader_add_to_dump(unwinder, job->latest->dump);
    const Rom *rom = cli_session_rom(job->session);
    if (job->latest && job->save_dump && rom)
        dump_add(job->latest->dump, 0, g_bytes_ref(rom_bytes(rom)));
    return job->latest;
}

static bool check_elf(const Job *job, const Dump *dump, GError **error)
{
    const ImageFile *elf = job->options.image ? image_file(job->options.image, 0) : NULL;
    if (!elf || !dump->elf_id || !cli_session_verifies(job->session) ||
        g_str_equal(dump->elf_id, elf->identity))
        return true;
    return fail(error, FAILURE_INPUT,
                "%s was saved with another build than %s\n"
                "hint: name the ELF that the target ran; --no-verify goes on anyway",
                job->dump, elf->path);
}

static bool list_dump(Job *job, GError **error)
{
    g_autoptr(Dump) dump = dump_load(job->dump, error);
    if (!dump || !check_elf(job, dump, error))
        return false;
    if (job->lists_tasks && !dump->has_tasks && !core_is_stopped(dump->state))
        command_warn("the core ran on while this dump's tasks were saved, so one that was not "
                     "blocked all that time may be shown wrongly\n"
                     "hint: save a new dump, with --elf");
    Target *target = dump_target_new(g_steal_pointer(&dump), job->dump);
    bool listed = cli_session_read_rom(job->session, target, error) &&
                  list_core(job, 0, target, error) && list_tasks(job, target, error);
    return target->ops->close(target, NULL) && listed;
}

static bool has_stopped(const Cores *cores)
{
    for (const Core *core = cores->core; core < cores->core + cores->count; core++) {
        CoreState state;
        if (core->target->ended ||
            (core->target->ops->state(core->target, &state, NULL) && core_is_stopped(state)))
            return true;
    }
    return false;
}

/* A breakpoint, a lockup or a failing exit is what we are here to show, and so is no failure. */
static bool let_run(const Cores *cores, double seconds, GError **error)
{
    double end = cores_now(cores) + seconds;
    g_autoptr(GError) failure = NULL;
    for (bool arrived = false; !arrived && !failure && !stop_requested() && !cores_ended(cores);)
        cores_run_towards(cores, end, &arrived, &failure);
    if (!failure || has_stopped(cores))
        return true;
    error_add(error, failure);
    return false;
}

static bool list_target(Job *job, GError **error)
{
    Attachment attachment = { .accepts_stopped = true,
                              .reads_rom = true,
                              .duration = DEFAULT_SIMULATED_SECONDS };
    if (!value_duration("--after", job->after, &attachment.duration, error) ||
        !cli_session_attach(job->session, attachment, error))
        return false;
    const Cores *cores = cli_session_cores(job->session);
    if (job->save_dump && cores->count > 1)
        return fail(error, FAILURE_INPUT, "a dump holds one core\nhint: name it, as in --core 1");
    bool runs_first = job->after || cores->core[0].target->caps.is_simulator;
    if (runs_first && !let_run(cores, attachment.duration, error))
        return false;
    for (const Core *core = cores->core; core < cores->core + cores->count; core++)
        if (!list_core(job, core->number, core->target, error))
            return false;
    return list_tasks(job, cores->core[0].target, error);
}

static bool write_outputs(Job *job, GError **error)
{
    bool written = outputs_write(job->outputs, stack_listing_write, job->listing, error);
    if (!job->dump_file)
        return written;
    dump_write(job->latest->dump, output_file_begin(job->dump_file));
    return output_file_finish(job->dump_file, error) && written;
}

static bool run_backtrace(int argc, char **argv, GError **error)
{
    g_autoptr(Options) options = options_new();
    g_auto(Job) job = { 0 };
    add_options(&job, options);
    if (!command_parse(&backtrace_command, options, &argc, &argv, error))
        return false;
    char **addresses = argv + 1;
    const char *source = *addresses ? "a list of addresses" : job.dump ? "--dump" : NULL;
    if (!cli_session_load(job.session, error) || !check_source(&job, source, error) ||
        !open_outputs(&job, addresses, error))
        return false;
    job.listing = stack_listing_new(cli_session_image(job.session));
    bool listed = *addresses ? symbolize_addresses(&job, addresses, error)
                             : prepare_unwinder(&job, error) && prepare_tasks(&job, error) &&
                                   (job.dump ? list_dump(&job, error) : list_target(&job, error));
    bool closed = cli_session_close(job.session, error);
    return listed && write_outputs(&job, error) && closed;
}

const Command backtrace_command = {
    .name = "backtrace",
    .arguments = "[ADDRESS... | LOG]",
    .summary = "Show one stack now, through every exception frame, or name logged addresses",
    .example = "fpprof backtrace --elf app.elf --save-dump crash.core",
    .more_examples = "fpprof backtrace --elf app.elf --dump crash.core",
    .run = run_backtrace,
};
