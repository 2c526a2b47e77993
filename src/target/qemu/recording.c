#include "target/qemu/recording.h"

#include <glib/gstdio.h>

#include "os/signals.h"

enum { IDLE_POLLS = 300, SEARCH_STEPS = 256 };
static const double POLL_SECONDS = 0.003;
static const double CLOCK_TOLERANCE = 0.001;

bool qemu_recording_open(QemuRecording *recording, const QemuOptions *options, GError **error)
{
    g_autofree char *path = NULL;
    g_autoptr(GError) cause = NULL;
    *recording = (QemuRecording){ .options = options };
    recording->log = g_file_open_tmp("fpprof-XXXXXX", &path, &cause);
    if (recording->log < 0)
        return fail(error, FAILURE_TARGET, "%s\nhint: set TMPDIR to a folder that you can write to",
                    cause->message);
    g_unlink(path);
    return true;
}

void qemu_recording_close(QemuRecording *recording)
{
    if (recording->log >= 0)
        g_close(recording->log, NULL);
}

typedef struct {
    uint64_t count;
    double seconds;
} Progress;

static double awake_seconds(const QemuMachine *machine)
{
    return (double)qemu_machine_count(machine) / QEMU_INSTRUCTIONS_PER_SECOND;
}

/* Leaves out `skipped` seconds, and stays exact for firmware that does not sleep. */
static Progress progress_of(const QemuMachine *machine, double skipped)
{
    double seconds = qemu_machine_seconds(machine) - skipped;
    return (Progress){ qemu_machine_count(machine), MAX(seconds, awake_seconds(machine)) };
}

/* Estimates the count at which virtual time reached `seconds`, between two polls. Sleep takes no
 * time on the host, so one poll can span both the start-up and hours of idling: count back from
 * the second, at the pace that follows it. */
static bool find_count_at(QemuMachine *machine, double skipped, Progress before, double seconds,
                          Progress *after, GError **error)
{
    if (!qemu_machine_run(machine, POLL_SECONDS, error))
        return false;
    Progress next = progress_of(machine, skipped);
    double pace = next.seconds > after->seconds
                      ? (double)(next.count - after->count) / (next.seconds - after->seconds)
                      : 0;
    double estimate = (double)after->count - pace * (after->seconds - seconds);
    double without_sleep =
        (double)before.count + (seconds - before.seconds) * QEMU_INSTRUCTIONS_PER_SECOND;
    after->count = (uint64_t)(CLAMP(estimate, (double)before.count, without_sleep) + 0.5);
    return true;
}

static bool step_over(GdbClient *client, uint32_t pc, GError **error)
{
    return gdb_client_breakpoint(client, pc, false, error) && gdb_client_step(client, error) &&
           gdb_client_breakpoint(client, pc, true, error);
}

static bool run_to_patch(QemuMachine *machine, const QemuPatch *patch, GError **error)
{
    GdbClient *client = qemu_machine_client(machine);
    if (!gdb_client_breakpoint(client, patch->pc, true, error))
        return false;
    for (;;) {
        if (!qemu_machine_run(machine, POLL_SECONDS, error))
            return false;
        uint64_t count = qemu_machine_count(machine);
        if (qemu_machine_state(machine) != QEMU_ALIVE || count > patch->count)
            return fail(error, FAILURE_TARGET, QEMU_NOT_REPEATABLE);
        if (gdb_client_state(client) != GDB_TRAPPED)
            continue;
        if (count == patch->count)
            return gdb_client_breakpoint(client, patch->pc, false, error);
        if (!step_over(client, patch->pc, error))
            return false;
    }
}

static bool apply_patch(QemuMachine *machine, QemuMode mode, const QemuPatch *patch, GError **error)
{
    if (!patch->writes)
        return true;
    if (mode == QEMU_RECORD ? !run_to_patch(machine, patch, error)
                            : !qemu_machine_advance(machine, patch->count, error))
        return false;
    for (size_t i = 0; i < patch->writes->len; i++) {
        const QemuWrite *write = patch->writes->pdata[i];
        if (write->count == patch->count &&
            !gdb_client_write(qemu_machine_client(machine), write->span.address, write->words,
                              4 * write->span.count, error))
            return false;
    }
    return true;
}

bool qemu_recording_extend(QemuRecording *recording, uint64_t length, GError **error)
{
    const QemuOptions *options = recording->options;
    g_autoptr(QemuMachine) machine =
        qemu_machine_start(options, QEMU_RECORD, recording->log, NULL, error);
    if (!machine || !apply_patch(machine, QEMU_RECORD, &recording->patch, error))
        return false;
    /* At the patch's breakpoint, QEMU has skipped to its next timer. */
    double skipped = qemu_machine_seconds(machine) - awake_seconds(machine);
    Progress seen = progress_of(machine, skipped);
    unsigned idle_polls = 0;
    while (recording->end == RECORDING_CUT && seen.count <= length && !stop_requested()) {
        if (!qemu_machine_run(machine, POLL_SECONDS, error))
            return false;
        Progress now = progress_of(machine, skipped);
        idle_polls = now.count == seen.count ? idle_polls + 1 : 0;
        if (qemu_machine_state(machine) != QEMU_ALIVE) {
            recording->end = RECORDING_FATAL;
        } else if (now.seconds >= options->duration) {
            recording->end = RECORDING_TIME_UP;
            if (!find_count_at(machine, skipped, seen, options->duration, &now, error))
                return false;
        } else if (idle_polls == IDLE_POLLS) {
            recording->end = RECORDING_ASLEEP;
        }
        recording->has_slept |= recording->end == RECORDING_ASLEEP ||
                                now.seconds > awake_seconds(machine) * (1 + CLOCK_TOLERANCE);
        seen = now;
    }
    /* A replay that executes the log's last instruction goes on to QEMU's shutdown. */
    recording->length = seen.count ? seen.count - 1 : 0;
    return true;
}

/* Replays in `SEARCH_STEPS` strides, and narrows `length` and `limit` to the one that is fatal. */
static bool narrow_end(QemuRecording *recording, uint64_t *limit, GError **error)
{
    g_autoptr(QemuMachine) machine =
        qemu_machine_start(recording->options, QEMU_REPLAY, recording->log, NULL, error);
    if (!machine || !apply_patch(machine, QEMU_REPLAY, &recording->patch, error))
        return false;
    uint64_t stride = (*limit - recording->length) / SEARCH_STEPS + 1;
    while (recording->length < *limit) {
        uint64_t goal = MIN(recording->length + stride, *limit);
        if (!qemu_machine_advance(machine, goal, error))
            return false;
        if (qemu_machine_state(machine) != QEMU_ALIVE) {
            *limit = goal - 1;
            break;
        }
        recording->length = goal;
    }
    return true;
}

bool qemu_recording_find_end(QemuRecording *recording, uint64_t limit, double tolerance,
                             GError **error)
{
    while ((double)recording->length * (1 + tolerance) < (double)limit)
        if (!narrow_end(recording, &limit, error))
            return false;
    return true;
}
