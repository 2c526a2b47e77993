#include "cli/session.h"

#include "cli/command.h"
#include "cli/console.h"
#include "cli/crash_watch.h"
#include "cli/rtt_log.h"
#include "cli/target_options.h"
#include "os/signals.h"
#include "rtos/async.h"
#include "session/boot_rom.h"

struct CliSession {
    char **elves;
    gboolean reset;
    gboolean resume;
    gboolean no_verify;
    TargetOptions target;
    RttLog rtt;
    Session inner;
    Image *image;
    Rom *rom;
    Rtos *rtos;
    bool sought_rtos;
    Unwinder *unwinder;
    CrashWatch *crash_watch; /* NULL unless attached, and for a command that ignores crashes */
    bool firmware_failed;
};

CliSession *cli_session_new(Options *options)
{
    CliSession *session = g_new0(CliSession, 1);
    const GOptionEntry entries[] = {
        { "elf", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &session->elves,
          "The firmware; again for a bootloader, ROM or secure image", "FILE" },
        { "reset", 0, 0, G_OPTION_ARG_NONE, &session->reset, "Reset the target first", NULL },
        { "resume", 0, 0, G_OPTION_ARG_NONE, &session->resume, "Start a core that is found halted",
          NULL },
        { "no-verify", 0, 0, G_OPTION_ARG_NONE, &session->no_verify,
          "Go on although the target's code is not the ELF's", NULL },
        { 0 },
    };
    options_add(options, SECTION_FIRMWARE, entries);
    target_options_add(&session->target, options);
    return session;
}

void cli_session_free(CliSession *session)
{
    if (!session)
        return;
    cli_session_close(session, NULL);
    g_ptr_array_unref(session->target.openocd_arguments);
    unwinder_free(session->unwinder);
    rtos_free(session->rtos);
    g_clear_pointer(&session->image, image_free);
    g_clear_pointer(&session->rom, rom_unref);
    g_free(session);
}

static void show_image_warnings(const CliSession *session)
{
    for (char *warning; session->image && (warning = image_take_warning(session->image));) {
        command_warn("%s", warning);
        g_free(warning);
    }
}

bool cli_session_load(CliSession *session, GError **error)
{
    if (!target_options_resolve(&session->target, &session->inner.config, error))
        return false;
    if (!session->elves)
        return !session->target.qemu || cli_session_require_image(session, "--qemu", error);
    session->image = image_open((const char *const *)session->elves, error);
    show_image_warnings(session);
    return session->image;
}

const Image *cli_session_image(const CliSession *session)
{
    return session->image;
}

const Rtos *cli_session_rtos(CliSession *session)
{
    g_autofree char *warning = NULL;
    if (!session->sought_rtos)
        session->rtos = rtos_detect(session->image, &warning);
    session->sought_rtos = true;
    if (warning)
        command_warn("%s", warning);
    return session->rtos;
}

bool cli_session_require_image(const CliSession *session, const char *purpose, GError **error)
{
    return session->image ||
           fail(error, FAILURE_INPUT, "%s needs the firmware's ELF file\nhint: add --elf app.elf",
                purpose);
}

bool cli_session_protect_elves(const CliSession *session, const Outputs *outputs, GError **error)
{
    for (char **path = session->elves; path && *path; path++)
        if (!outputs_protect_input(outputs, *path, error))
            return false;
    return true;
}

void cli_session_offer_rtt(CliSession *session, Options *options)
{
    rtt_log_add_option(&session->rtt, options);
}

bool cli_session_open_rtt(CliSession *session, Outputs *outputs, GError **error)
{
    return rtt_log_open(&session->rtt, &session->inner.config, session->image, outputs, error);
}

bool cli_session_require_probe(const CliSession *session, const char *purpose, GError **error)
{
    return (!session->target.gdb && !session->target.qemu) ||
           fail(error, FAILURE_INPUT,
                "%s is for a probe, and %s has none to test\n"
                "hint: use a USB probe, --openocd or --openocd-config",
                purpose, session->target.chosen);
}

static void watch_async_instances(Unwinder *unwinder, const Image *image)
{
    g_autoptr(AsyncTasks) tasks = async_tasks_new(image);
    const AsyncTask *task;
    for (size_t i = 0; tasks && (task = async_task_at(tasks, i)); i++)
        if (task->poll && async_task_needs_argument(task))
            unwinder_watch_argument(unwinder, task->poll);
}

const Unwinder *cli_session_analyze(CliSession *session, UnwindOptions options, GError **error)
{
    if (options.method != UNWIND_FP &&
        !cli_session_require_image(session, "any unwinding but --unwind fp", error))
        return NULL;
    session->unwinder = unwinder_new(session->image, options);
    watch_async_instances(session->unwinder, session->image);
    return session->unwinder;
}

const char *cli_session_target_option(const CliSession *session)
{
    return session->reset ? "--reset" : session->resume ? "--resume" : session->target.chosen;
}

bool cli_session_is_qemu(const CliSession *session)
{
    return session->target.qemu;
}

bool cli_session_restarts(const CliSession *session)
{
    return session->reset || session->resume;
}

bool cli_session_verifies(const CliSession *session)
{
    return !session->no_verify;
}

bool cli_session_read_rom(CliSession *session, Target *target, GError **error)
{
    if (!boot_rom_read(target, session->image, &session->rom, error))
        return false;
    if (session->rom && session->image) {
        image_add_rom(session->image, session->rom);
        if (session->unwinder)
            unwinder_rebuild(session->unwinder);
    }
    return true;
}

Rom *cli_session_rom(const CliSession *session)
{
    return session->rom;
}

bool cli_session_attach(CliSession *session, Attachment attachment, GError **error)
{
    SessionConfig *config = &session->inner.config;
    config->qemu.elves = (const char *const *)session->elves;
    config->qemu.duration = attachment.duration;
    config->qemu.samples = attachment.samples;
    config->qemu.counts = attachment.counts;
    config->image = session->image;
    config->verify = !session->no_verify;
    config->reset = session->reset;
    config->accepts_stopped = attachment.accepts_stopped;
    config->halts = (HaltHandlerOptions){ console_write, session->resume, command_warn };
    bool lets_run = !attachment.accepts_stopped && !attachment.ignores_crashes;
    config->rtt = lets_run ? rtt_log_sink(&session->rtt, config) : (RttSink){ 0 };

    stop_catch_signals();
    if (!session_attach(&session->inner, error) ||
        (attachment.reads_rom &&
         !cli_session_read_rom(session, session->inner.cores.core[0].target, error)) ||
        (attachment.prepare && !attachment.prepare(attachment.data, error)))
        return false;
    if (lets_run)
        session->crash_watch =
            crash_watch_start(&session->inner.cores, session->image, attachment.expectation);
    return session_start(&session->inner, error);
}

const Cores *cli_session_cores(const CliSession *session)
{
    return &session->inner.cores;
}

const char *cli_session_probe_details(const CliSession *session)
{
    return session->inner.link ? session->inner.link->details : NULL;
}

void cli_session_describe(const CliSession *session, Run *run)
{
    const ImageFile *elf = session->image ? image_file(session->image, 0) : NULL;
    run->target = g_strdup(session->inner.cores.core[0].target->description);
    run->cores = cores_numbers(&session->inner.cores);
    run->elf = elf ? g_strdup(elf->path) : NULL;
    run->elf_id = elf ? g_strdup(elf->identity) : NULL;
}

bool cli_session_close(CliSession *session, GError **error)
{
    bool is_alive = !session->crash_watch ||
                    crash_watch_finish(g_steal_pointer(&session->crash_watch), session->rtos,
                                       &session->firmware_failed, error);
    bool has_read_rtt = session->inner.cores.rtt;
    bool closed = session_close(&session->inner, error);
    console_settle();
    closed &= !has_read_rtt || rtt_log_finish(&session->rtt, error);
    show_image_warnings(session);
    return closed && is_alive;
}

bool cli_session_firmware_failed(const CliSession *session)
{
    return session->firmware_failed;
}
