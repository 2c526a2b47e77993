#include "target/qemu/qemu.h"

#include "os/signals.h"
#include "target/memory.h"
#include "target/qemu/recording.h"

enum { DEFAULT_GAP = 5000, FIRST_RECORDING = 1 << 22, RECORDING_GROWTH = 8 };
enum { MAX_STRIDE = 1 << 22 }; /* between checks for signals */
static const double MAX_COUNT = 0x1p62;
static const double FIT_TOLERANCE = 0.002;

typedef struct {
    Target target;
    QemuRecording recording;
    QemuMachine *machine; /* the replay; NULL after the firmware's end took it down */
    uint64_t count;
    uint64_t fatal_by; /* without a machine: the firmware ends no later than this count */
    uint64_t printed;
    GPtrArray *writes;
    GArray *breakpoints; /* of addresses */
    CoreState state;
} Qemu;

static Qemu *qemu_of(Target *target)
{
    return (Qemu *)target;
}

static GdbClient *client_of(Qemu *qemu)
{
    return qemu_machine_client(qemu->machine);
}

static bool checked(bool succeeded, GError **error)
{
    if (!succeeded)
        g_prefix_error(error, "QEMU failed: ");
    return succeeded;
}

static bool catch_up(Qemu *qemu, uint64_t count, GError **error)
{
    return qemu_machine_advance(qemu->machine, count, error) &&
           (qemu_machine_state(qemu->machine) == QEMU_ALIVE ||
            fail(error, FAILURE_TARGET, QEMU_NOT_REPEATABLE));
}

static bool apply(Qemu *qemu, const QemuWrite *write, GError **error)
{
    return checked(gdb_client_write(client_of(qemu), write->span.address, write->words,
                                    4 * write->span.count, error),
                   error);
}

/* Starts a new replay, and brings it to where the last one was. */
static bool replay(Qemu *qemu, GError **error)
{
    const QemuRecording *recording = &qemu->recording;
    /* After an exit or a lockup there is no clock left to ask. */
    qemu->target.never_sleeps = !recording->has_slept && recording->end != RECORDING_FATAL;
    qemu->machine =
        qemu_machine_start(recording->options, QEMU_REPLAY, recording->log, &qemu->printed, error);
    if (!qemu->machine)
        return false;
    for (size_t i = 0; i < qemu->writes->len; i++) {
        const QemuWrite *write = qemu->writes->pdata[i];
        if (!catch_up(qemu, write->count, error) || !apply(qemu, write, error))
            return false;
    }
    if (!catch_up(qemu, qemu->count, error))
        return false;
    for (size_t i = 0; i < qemu->breakpoints->len; i++) {
        uint32_t address = g_array_index(qemu->breakpoints, uint32_t, i);
        if (!checked(gdb_client_breakpoint(client_of(qemu), address, true, error), error))
            return false;
    }
    return true;
}

static bool record_more(Qemu *qemu, GError **error)
{
    g_clear_pointer(&qemu->machine, qemu_machine_free);
    return qemu_recording_extend(&qemu->recording,
                                 MAX(qemu->count * RECORDING_GROWTH, FIRST_RECORDING), error) &&
           (stop_requested() || replay(qemu, error));
}

/* An exit or a lockup takes QEMU down. This brings it back, just before that instruction. */
static bool ensure_replay(Qemu *qemu, GError **error)
{
    if (qemu->machine)
        return true;
    if (qemu->recording.end == RECORDING_FATAL && qemu->fatal_by) {
        qemu->recording.length = MAX(qemu->recording.length, qemu->count);
        if (!qemu_recording_find_end(&qemu->recording, qemu->fatal_by, 0, error))
            return false;
        /* At the log's last instruction QEMU may stop as asked, and shut down a moment later. */
        qemu->count = qemu->recording.length;
        if (replay(qemu, NULL) && !qemu_machine_is_quitting(qemu->machine))
            return true;
        g_clear_pointer(&qemu->machine, qemu_machine_free);
        qemu->count = qemu->recording.length = MAX(qemu->count, 1) - 1;
    } else if (qemu->count > qemu->recording.length) {
        return fail(error, FAILURE_TARGET, "QEMU was stopped while it recorded the firmware's run");
    }
    return replay(qemu, error);
}

static bool handle_firmware_end(Qemu *qemu, uint64_t goal, GError **error)
{
    QemuState state = qemu_machine_state(qemu->machine);
    int status = gdb_client_exit_status(client_of(qemu));
    g_clear_pointer(&qemu->machine, qemu_machine_free);
    qemu->fatal_by = goal;
    if (state == QEMU_EXITED) {
        qemu->target.exited = true;
        return target_note_exit(&qemu->target, status, error);
    }
    qemu->state = CORE_LOCKED_UP;
    return ensure_replay(qemu, error) &&
           (qemu->count > 1 || fail(error, FAILURE_TARGET,
                                    "the core locked up at its first instruction\n"
                                    "hint: link the firmware for the memory of QEMU's %s",
                                    qemu->recording.options->machine));
}

static bool advance(Qemu *qemu, uint64_t goal, GError **error)
{
    const QemuRecording *recording = &qemu->recording;
    if (recording->end != RECORDING_FATAL && qemu->count >= recording->length) {
        if (recording->end == RECORDING_CUT)
            return record_more(qemu, error);
        qemu->target.ended = recording->end == RECORDING_ASLEEP
                                 ? "the firmware sleeps, and nothing will wake it"
                                 : "the virtual time is up, counting sleep";
        return true;
    }
    if (recording->end != RECORDING_FATAL)
        goal = MIN(goal, recording->length);
    if (!qemu_machine_advance(qemu->machine, goal, error))
        return false;
    qemu->count = qemu_machine_count(qemu->machine);
    if (qemu_machine_state(qemu->machine) != QEMU_ALIVE)
        return handle_firmware_end(qemu, goal, error);
    if (gdb_client_state(client_of(qemu)) == GDB_TRAPPED)
        qemu->state = CORE_HALTED;
    return true;
}

static bool run_to(Qemu *qemu, uint64_t goal, GError **error)
{
    while (qemu->count < goal && qemu->state == CORE_RUNNING && !qemu->target.ended &&
           !stop_requested()) {
        if (!stop_suspend_if_asked(error) ||
            !advance(qemu, MIN(goal, qemu->count + MAX_STRIDE), error))
            return false;
    }
    return true;
}

static bool qemu_run_until(Target *target, double seconds, GError **error)
{
    /* Past `seconds` by a fraction of an instruction, so that callers see their time reached. */
    double goal = seconds * QEMU_INSTRUCTIONS_PER_SECOND + 1;
    return run_to(qemu_of(target), (uint64_t)CLAMP(goal, 0, MAX_COUNT), error);
}

static double qemu_now(Target *target)
{
    return (double)qemu_of(target)->count / QEMU_INSTRUCTIONS_PER_SECOND;
}

static uint64_t qemu_instructions(Target *target)
{
    return qemu_of(target)->count;
}

static bool qemu_resume(Target *target, GError **error G_GNUC_UNUSED)
{
    Qemu *qemu = qemu_of(target);
    if (qemu->state == CORE_HALTED)
        qemu->state = CORE_RUNNING;
    return true;
}

static bool qemu_step(Target *target, GError **error)
{
    return qemu_resume(target, error) && run_to(qemu_of(target), qemu_of(target)->count + 1, error);
}

static bool qemu_state(Target *target, CoreState *state, GError **error G_GNUC_UNUSED)
{
    *state = qemu_of(target)->state;
    return true;
}

static bool qemu_snapshot(Target *target, const Plan *plan, Snapshot *snapshot, Outcome *outcome,
                          GError **error)
{
    Qemu *qemu = qemu_of(target);
    outcome->found = qemu->state;
    if (!ensure_replay(qemu, error) ||
        !checked(gdb_client_read_registers(client_of(qemu), plan->registers, &snapshot->registers,
                                           error),
                 error) ||
        !target_read_plan(target, plan, snapshot, outcome, error))
        return false;
    outcome->halted |= qemu->state != CORE_RUNNING;
    return true;
}

static bool qemu_read(Target *target, Span span, uint32_t *words, bool *readable, GError **error)
{
    Qemu *qemu = qemu_of(target);
    return ensure_replay(qemu, error) &&
           checked(gdb_client_read(client_of(qemu), span.address, words, 4 * span.count, readable,
                                   error),
                   error);
}

static bool qemu_write(Target *target, Span span, const uint32_t *words, GError **error)
{
    Qemu *qemu = qemu_of(target);
    /* QEMU 7.2 drops these itself. In 10.0, a timer that we start derails the replay. */
    if (is_device_address(span.address))
        return true;
    if (!ensure_replay(qemu, error))
        return false;
    QemuWrite *write = g_malloc(sizeof *write + 4 * span.count);
    *write = (QemuWrite){ qemu->count, span };
    memcpy(write->words, words, 4 * span.count);
    g_ptr_array_add(qemu->writes, write);
    return apply(qemu, write, error);
}

static bool qemu_record_again(Target *target, GError **error)
{
    Qemu *qemu = qemu_of(target);
    Registers registers = { 0 };
    if (!ensure_replay(qemu, error) ||
        !checked(
            gdb_client_read_registers(client_of(qemu), REGISTER_BIT(CPU_PC), &registers, error),
            error))
        return false;
    qemu->recording.patch = (QemuPatch){ qemu->writes, qemu->count, registers.value[CPU_PC] };
    qemu->recording.end = RECORDING_CUT;
    qemu->recording.has_slept &= qemu->count > 0;
    return record_more(qemu, error);
}

static bool qemu_write_register(Target *target G_GNUC_UNUSED, CpuRegister number,
                                uint32_t value G_GNUC_UNUSED, GError **error)
{
    return fail(error, FAILURE_TARGET, "cannot change %s in a run that QEMU replays",
                register_name(number));
}

static bool qemu_reset(Target *target, GError **error)
{
    return !qemu_of(target)->count ||
           fail(error, FAILURE_TARGET, "cannot reset a machine that QEMU replays");
}

static bool qemu_breakpoint(Target *target, uint32_t address, bool set, GError **error)
{
    Qemu *qemu = qemu_of(target);
    if (set)
        g_array_append_val(qemu->breakpoints, address);
    for (guint i = 0; !set && i < qemu->breakpoints->len; i++)
        if (g_array_index(qemu->breakpoints, uint32_t, i) == address)
            g_array_remove_index_fast(qemu->breakpoints, i);
    return !qemu->machine ||
           checked(gdb_client_breakpoint(client_of(qemu), address, set, error), error);
}

static bool qemu_close(Target *target, GError **error G_GNUC_UNUSED)
{
    Qemu *qemu = qemu_of(target);
    qemu_machine_free(qemu->machine);
    qemu_recording_close(&qemu->recording);
    g_ptr_array_unref(qemu->writes);
    g_array_unref(qemu->breakpoints);
    g_free(target->description);
    g_free(qemu);
    return true;
}

static const TargetOps QEMU_OPS = {
    .snapshot = qemu_snapshot,
    .resume = qemu_resume,
    .state = qemu_state,
    .read = qemu_read,
    .write = qemu_write,
    .write_register = qemu_write_register,
    .reset = qemu_reset,
    .close = qemu_close,
    .now = qemu_now,
    .run_until = qemu_run_until,
    .breakpoint = qemu_breakpoint,
    .step = qemu_step,
    .instructions = qemu_instructions,
    .record_again = qemu_record_again,
};

/* Makes the first recording, and from its length the gap between samples. */
static bool record(Qemu *qemu, GError **error)
{
    QemuRecording *recording = &qemu->recording;
    uint64_t samples = MIN(recording->options->samples, UINT32_MAX);
    uint64_t needed = samples * DEFAULT_GAP;
    if (!qemu_recording_extend(recording, MAX(needed, FIRST_RECORDING), error) ||
        (recording->end == RECORDING_FATAL &&
         !qemu_recording_find_end(recording, needed, FIT_TOLERANCE, error)))
        return false;
    bool ends = recording->end == RECORDING_FATAL || recording->end == RECORDING_ASLEEP;
    if (ends && recording->length && recording->length < needed) {
        qemu->target.max_rate *= (double)needed / (double)recording->length;
        qemu->target.fitted = true;
    }
    return true;
}

Target *qemu_target_open(const QemuOptions *options, GError **error)
{
    Qemu *qemu = g_new(Qemu, 1);
    *qemu = (Qemu){
        .target = {
            .ops = &QEMU_OPS,
            .description = g_strdup_printf("QEMU's %s", options->machine),
            .caps = { .is_simulator = true, .replays = true },
            .costs = GDB_COSTS,
            .max_rate = QEMU_INSTRUCTIONS_PER_SECOND / DEFAULT_GAP,
        },
        .writes = g_ptr_array_new_with_free_func(g_free),
        .breakpoints = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
    };
    if (qemu_recording_open(&qemu->recording, options, error) && record(qemu, error) &&
        replay(qemu, error))
        return &qemu->target;
    qemu_close(&qemu->target, NULL);
    return NULL;
}
