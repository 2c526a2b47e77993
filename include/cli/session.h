/* A session as the command line sets it up. Every command that touches a target uses it so:
 *
 *     g_autoptr(CliSession) session = cli_session_new(options);
 *     bool done = command_parse(...) && cli_session_load(session, error) &&
 *                 cli_session_attach(session, attachment, error) && do_the_work(...);
 *     return cli_session_close(session, error) && done;
 */
#pragma once

#include "cli/outputs.h"
#include "elf/rom.h"
#include "profile/run.h"
#include "rtos/rtos.h"
#include "sample/crash/monitor.h"

typedef struct CliSession CliSession;

/* Adds --elf, --reset, --resume, --no-verify and the options that choose a target. */
CliSession *cli_session_new(Options *options);
void cli_session_free(CliSession *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CliSession, cli_session_free)

/* After parsing: checks the options and reads the ELF files. Touches no target. */
bool cli_session_load(CliSession *session, GError **error);

/* NULL if no ELF was named. */
const Image *cli_session_image(const CliSession *session);

/* NULL if the firmware has none. The first call may be slow, so make it before attaching. */
const Rtos *cli_session_rtos(CliSession *session);

/* Fails, saying that `purpose` needs one, if no ELF was named. */
bool cli_session_require_image(const CliSession *session, const char *purpose, GError **error);

/* Fails if one of `outputs` would overwrite an ELF file. */
bool cli_session_protect_elves(const CliSession *session, const Outputs *outputs, GError **error);

/* Adds --rtt. Once loaded, cli_session_open_rtt() checks it and claims its file among `outputs`. */
void cli_session_offer_rtt(CliSession *session, Options *options);
bool cli_session_open_rtt(CliSession *session, Outputs *outputs, GError **error);

/* Fails, saying that `purpose` is for one, unless the options have chosen a probe or OpenOCD. */
bool cli_session_require_probe(const CliSession *session, const char *purpose, GError **error);

/* Analyzes the firmware, which is slow, so call it once and before attaching. The session owns the
 * result. Fails if the method needs an ELF and none was named. */
const Unwinder *cli_session_analyze(CliSession *session, UnwindOptions options, GError **error);

/* Once loaded: an option that makes sense only with a target, or NULL. */
const char *cli_session_target_option(const CliSession *session);

/* Whether the target is a QEMU of our own. */
bool cli_session_is_qemu(const CliSession *session);

/* True after --reset or --resume. */
bool cli_session_restarts(const CliSession *session);

/* False after --no-verify. */
bool cli_session_verifies(const CliSession *session);

typedef struct {
    bool accepts_stopped; /* a halted or locked-up core is no error, and stays so unless --resume */
    bool ignores_crashes; /* as does `accepts_stopped` */
    bool reads_rom;       /* as cli_session_read_rom() does */
    bool counts;          /* QEMU is to run with the plugin, for an InstructionCounter */
    Expectation expectation;
    double duration;  /* for which a simulator is to run, or INFINITY */
    uint64_t samples; /* that a simulator should spread over the run; 0 for any number */
    /* May be NULL. Called before any reset or resume, so as to miss nothing that follows one. */
    bool (*prepare)(void *data, GError **error);
    void *data;
} Attachment;

/* Connects, checks the code against the ELF, and resets or resumes if asked to. From here on,
 * signals only request a stop. */
bool cli_session_attach(CliSession *session, Attachment attachment, GError **error);

/* If `target` has a boot ROM, adds it to the image and the unwinder; see image_add_rom(). */
bool cli_session_read_rom(CliSession *session, Target *target, GError **error);

/* NULL unless one has been read, which needs no ELF. */
Rom *cli_session_rom(const CliSession *session);

/* At least one, once attached. */
const Cores *cli_session_cores(const CliSession *session);

/* Once attached: what a bug report should say of the probe, or NULL. */
const char *cli_session_probe_details(const CliSession *session);

/* Once attached: fills in the target, the cores and the ELF of `run`. */
void cli_session_describe(const CliSession *session, Run *run);

/* Leaves the target as it was found, if it was touched. Fails if the firmware turns out to have
 * crashed. Adds to an `error` that is set already, and gives a failure of the firmware's its
 * backtrace. */
bool cli_session_close(CliSession *session, GError **error);

/* Once closed: whether the firmware crashed, hung or made a failing exit. */
bool cli_session_firmware_failed(const CliSession *session);
