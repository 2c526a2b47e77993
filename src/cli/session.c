#include "cli/session.h"

#include "cli/command.h"
#include "cli/console.h"
#include "cli/crash_watch.h"
#include "os/signals.h"
#include "session/verify.h"

struct Session {
    char **elves;
    gboolean reset;
    gboolean resume;
    gboolean no_verify;
    Connection *connection;
    Image *image;
    Rtos *rtos;
    bool sought_rtos;
    Cores cores;
    CrashWatch *crash_watch; /* NULL unless attached, and for a command that ignores crashes */
    bool firmware_failed;
};

Session *session_new(Options *options)
{
    Session *session = g_new0(Session, 1);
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
    session->connection = connection_new(options);
    return session;
}

void session_free(Session *session)
{
    if (!session)
        return;
    session_close(session, NULL);
    connection_free(session->connection);
    rtos_free(session->rtos);
    g_clear_pointer(&session->image, image_free);
    g_free(session);
}

static void show_image_warnings(const Session *session)
{
    for (char *warning; session->image && (warning = image_take_warning(session->image));) {
        command_warn("%s", warning);
        g_free(warning);
    }
}

bool session_load(Session *session, GError **error)
{
    if (!connection_check(session->connection, error))
        return false;
    if (!session->elves)
        return !connection_is_simulated(session->connection) ||
               session_require_image(session, "--qemu", error);
    session->image = image_open((const char *const *)session->elves, error);
    show_image_warnings(session);
    return session->image;
}

const Image *session_image(const Session *session)
{
    return session->image;
}

const Rtos *session_rtos(Session *session)
{
    g_autofree char *warning = NULL;
    if (!session->sought_rtos)
        session->rtos = rtos_detect(session->image, &warning);
    session->sought_rtos = true;
    if (warning)
        command_warn("%s", warning);
    return session->rtos;
}

bool session_require_image(const Session *session, const char *purpose, GError **error)
{
    return session->image ||
           fail(error, FAILURE_INPUT, "%s needs the firmware's ELF file\nhint: add --elf app.elf",
                purpose);
}

bool session_protect_elves(const Session *session, const Outputs *outputs, GError **error)
{
    for (char **path = session->elves; path && *path; path++)
        if (!outputs_protect_input(outputs, *path, error))
            return false;
    return true;
}

const Connection *session_connection(const Session *session)
{
    return session->connection;
}

const char *session_target_option(const Session *session)
{
    return session->reset    ? "--reset"
           : session->resume ? "--resume"
                             : connection_option(session->connection);
}

bool session_restarts(const Session *session)
{
    return session->reset || session->resume;
}

bool session_verifies(const Session *session)
{
    return !session->no_verify;
}

static bool check_may_run(const Session *session, const Core *core, GError **error)
{
    CoreState state;
    if (session->resume || session->reset || connection_implies_resume(session->connection))
        return true;
    return core->target->ops->state(core->target, &state, error) &&
           (state != CORE_HALTED ||
            fail(error, FAILURE_TARGET,
                 "core %u is halted, by a debugger, a breakpoint or a run that was killed, and "
                 "is left so\nhint: add --resume to start it, or --reset",
                 core->number));
}

static bool start_core(const Session *session, const Core *core, Attachment attachment,
                       GError **error)
{
    CoreState state;
    if (!core->target->ops->state(core->target, &state, error))
        return false;
    if (attachment.accepts_stopped && (!session->resume || state != CORE_HALTED))
        return true;
    /* A reset that we asked for is no news. */
    core->target->counts.resets = 0;
    if (state == CORE_RUNNING && connection_implies_resume(session->connection))
        return core->target->ops->resume(core->target, error);
    return halt_handler_serve(core->halt_handler, state, error);
}

bool session_attach(Session *session, Attachment attachment, GError **error)
{
    Cores *cores = &session->cores;
    Intent intent = { (const char *const *)session->elves, attachment.duration,
                      attachment.samples };
    stop_catch_signals();
    if (!connection_open(session->connection, intent, cores, error))
        return false;
    HaltHandlerOptions attending = { console_write, session->resume, command_warn };
    attending.resume |= connection_implies_resume(session->connection);
    for (size_t i = 0; i < cores->count; i++) {
        cores->core[i].halt_handler =
            halt_handler_new(cores->core[i].target, session->image, attending);
        cores->core[i].activity = g_new0(Activity, 1);
    }

    /* The check comes first, so that the samples after a reset begin at once. */
    Target *first = cores->core[0].target;
    bool is_simulated = connection_is_simulated(session->connection);
    if (!is_simulated && session->image && !session->no_verify &&
        !verify_code(first, session->image, error))
        return false;
    for (size_t i = 0; i < cores->count && !attachment.accepts_stopped; i++)
        if (!check_may_run(session, &cores->core[i], error))
            return false;
    if (attachment.prepare && !attachment.prepare(attachment.data, error))
        return false;
    if (!attachment.accepts_stopped && !attachment.ignores_crashes)
        session->crash_watch = crash_watch_start(cores, session->image, attachment.expectation);
    if (is_simulated)
        return true;
    if (session->reset && !first->ops->reset(first, error))
        return false;
    for (size_t i = 0; i < cores->count; i++)
        if (!start_core(session, &cores->core[i], attachment, error))
            return false;
    return true;
}

const Cores *session_cores(const Session *session)
{
    return &session->cores;
}

bool session_close(Session *session, GError **error)
{
    bool is_alive =
        !session->crash_watch || crash_watch_finish(g_steal_pointer(&session->crash_watch),
                                                    &session->firmware_failed, error);
    for (size_t i = 0; i < session->cores.count; i++) {
        g_clear_pointer(&session->cores.core[i].halt_handler, halt_handler_free);
        g_clear_pointer(&session->cores.core[i].activity, g_free);
    }
    bool closed = connection_close(session->connection, &session->cores, error);
    console_settle();
    show_image_warnings(session);
    return closed && is_alive;
}

bool session_firmware_failed(const Session *session)
{
    return session->firmware_failed;
}
