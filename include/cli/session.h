/* What every command that touches a target does first and last.
 *
 *     g_autoptr(Session) session = session_new(options);
 *     bool done = command_parse(...) && session_load(session, error) &&
 *                 session_attach(session, attachment, error) && do_the_work(...);
 *     return session_close(session, error) && done;
 */
#pragma once

#include "cli/connection.h"
#include "cli/outputs.h"
#include "rtos/rtos.h"
#include "sample/crash/monitor.h"

typedef struct Session Session;

/* Adds --elf, --reset, --resume, --no-verify and the options that choose a target. */
Session *session_new(Options *options);
void session_free(Session *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Session, session_free)

/* After parsing: checks the options and reads the ELF files. Touches no target. */
bool session_load(Session *session, GError **error);

/* NULL if no ELF was named. */
const Image *session_image(const Session *session);

/* NULL if the firmware has none. The first call may be slow, so make it before attaching. */
const Rtos *session_rtos(Session *session);

/* Fails, saying that `purpose` needs one, if no ELF was named. */
bool session_require_image(const Session *session, const char *purpose, GError **error);

/* Fails if one of `outputs` would overwrite an ELF file. */
bool session_protect_elves(const Session *session, const Outputs *outputs, GError **error);

const Connection *session_connection(const Session *session);

/* Once loaded: an option that makes sense only with a target, or NULL. */
const char *session_target_option(const Session *session);

/* True after --reset or --resume. */
bool session_restarts(const Session *session);

/* False after --no-verify. */
bool session_verifies(const Session *session);

typedef struct {
    bool accepts_stopped; /* a halted or locked-up core is no error, and stays so unless --resume */
    bool ignores_crashes; /* as does `accepts_stopped` */
    Expectation expectation;
    double duration;  /* for which the firmware is to run, or INFINITY */
    uint64_t samples; /* that a simulator should spread over the run; 0 for any number */
    /* May be NULL. Called before any reset or resume, so as to miss nothing that follows one. */
    bool (*prepare)(void *data, GError **error);
    void *data;
} Attachment;

/* Connects, checks the code against the ELF, and resets or resumes if asked to. From here on,
 * signals only request a stop. */
bool session_attach(Session *session, Attachment attachment, GError **error);

/* At least one, once attached. */
const Cores *session_cores(const Session *session);

/* Leaves the target as it was found, if it was touched. Fails if the firmware turns out to have
 * crashed. Adds to an `error` that is set already, and gives a failure of the firmware's its
 * backtrace. */
bool session_close(Session *session, GError **error);

/* Once closed: whether the firmware crashed, hung or made a failing exit. */
bool session_firmware_failed(const Session *session);
