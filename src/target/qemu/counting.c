#include "target/qemu/counting.h"

#include "base/clock.h"
#include "os/signals.h"
#include "target/qemu/machine.h"
#include "target/qemu/monitor.h"
#include "target/qemu/plugin.h"

/* In the host's seconds. */
static const double POLL_SECONDS = 0.003;
static const double MAX_STRIDE_SECONDS = 0.1;
static const double REPLY_TIMEOUT = 60;

enum { QUIET_POLLS = 200, IDLE_POLLS = QUIET_POLLS + 200 };

typedef struct {
    Target target;
    Plugin plugin;
    QemuMachine *machine;
    const QemuObserverOps *observer;
    void *data;
    uint64_t count;
    uint64_t printed;
    bool is_paused; /* it is our turn */
    PluginPause pause;
    uint32_t pc; /* where it is paused */
    bool must_yield;
    bool runs_ahead; /* it has not paused since the log that the observer had last */
    unsigned idle_polls;
    uint32_t idle_log_length;
    uint32_t *log_copy;
} Counting;

static Counting *counting_of(Target *target)
{
    return (Counting *)target;
}

static void take_log(Counting *counting)
{
    PluginMemory *memory = counting->plugin.memory;
    counting->count += counting->observer->execute(counting->data, memory->log,
                                                   MIN(memory->log_length, PLUGIN_LOG_TOKENS));
    memory->log_length = 0;
    counting->idle_polls = 0;
    counting->runs_ahead = false;
}

/* The end of the firmware also ends QEMU, but its log is still there. */
static bool handle_disconnect(Counting *counting, const GError *cause, GError **error)
{
    Target *target = &counting->target;
    counting->is_paused = false;
    counting->must_yield = true;
    counting->runs_ahead = false;
    if (!qemu_machine_explain(counting->machine, cause, error))
        return false;
    take_log(counting);
    target->exited = qemu_machine_state(counting->machine) == QEMU_EXITED;
    return !target->exited ||
           target_note_exit(target, gdb_client_exit_status(qemu_machine_client(counting->machine)),
                            error);
}

static bool follow_switch(Counting *counting, GError **error)
{
    PluginMemory *memory = counting->plugin.memory;
    StackSwitch change = { .has_restored = memory->restored_from };
    if (!counting->observer->arrive(counting->data, memory->next, &change, error))
        return false;
    memory->is_switching = !change.is_over;
    SwitchKey key = plugin_switch_key(memory, memory->next);
    memory->thread = change.thread;
    if (change.has_new_stack)
        memory->generation++;
    else if (change.is_over && change.will_repeat)
        *plugin_resumption(memory, key) = (Resumption){ key, change.thread };
    return true;
}

static bool take_turn(Counting *counting, PluginPause pause, GError **error)
{
    PluginMemory *memory = counting->plugin.memory;
    const QemuObserverOps *observer = counting->observer;
    counting->is_paused = true;
    counting->pause = pause;
    take_log(counting);
    if (pause == PAUSE_SEMIHOST)
        return true;
    if (pause == PAUSE_TRANSLATE) {
        counting->pc = memory->block[0];
        return observer->translate(counting->data, memory->block,
                                   MIN(memory->block_length, MAX_BLOCK_INSTRUCTIONS), error);
    }
    counting->pc = observer->address_of(counting->data, memory->next);
    if (pause == PAUSE_ALARM) {
        counting->target.ended = QEMU_TIME_IS_UP;
        return true;
    }
    return !memory->is_switching || follow_switch(counting, error);
}

static bool give_turn(Counting *counting, GError **error)
{
    GdbClient *client = qemu_machine_client(counting->machine);
    bool semihosts = counting->pause == PAUSE_SEMIHOST;
    double deadline = clock_now() + REPLY_TIMEOUT;
    counting->is_paused = false;
    return (!semihosts || gdb_client_ask_to_stop(client, error)) &&
           socket_send(counting->plugin.turns, "", 1, deadline, error) &&
           (!semihosts || gdb_client_wait(client, deadline, error));
}

/* A pause for a full log needs no answer, so the core can go on while the log is counted. */
static bool count_meanwhile(Counting *counting, GError **error)
{
    PluginMemory *memory = counting->plugin.memory;
    size_t length = MIN(memory->log_length, PLUGIN_LOG_TOKENS);
    memcpy(counting->log_copy, memory->log, length * sizeof *memory->log);
    memory->log_length = 0;
    counting->idle_polls = 0;
    counting->pause = PAUSE_ARRIVE;
    counting->runs_ahead = true;
    bool runs = give_turn(counting, error);
    counting->count += counting->observer->execute(counting->data, counting->log_copy, length);
    return runs;
}

/* QEMU must answer the later polls, so that a busy host does not look like a core that sleeps. It
 * is left alone at first, since a request that comes while it wakes the core can move its clock. */
static bool poll_sleep(Counting *counting, GError **error)
{
    uint32_t length = counting->plugin.memory->log_length;
    counting->idle_polls = length == counting->idle_log_length ? counting->idle_polls + 1 : 0;
    counting->idle_log_length = length;
    if (counting->idle_polls < IDLE_POLLS)
        return counting->idle_polls < QUIET_POLLS || qemu_machine_ping(counting->machine, error);
    take_log(counting);
    counting->target.ended = "the firmware sleeps, and nothing will wake it";
    return true;
}

/* Lets the core run. `pause` stays negative if it does not pause soon. */
static bool await_turn(Counting *counting, signed char *pause, GError **error)
{
    GdbClient *client = qemu_machine_client(counting->machine);
    Socket *turns = counting->plugin.turns;
    if ((counting->is_paused && !give_turn(counting, error)) ||
        (gdb_client_state(client) == GDB_STOPPED && !gdb_client_continue(client, error)))
        return false;
    double deadline = clock_now() + POLL_SECONDS;
    return socket_wait(turns, deadline) ? socket_receive_byte(turns, deadline, (char *)pause, error)
                                        : poll_sleep(counting, error);
}

static double counting_now(Target *target)
{
    return (double)counting_of(target)->count / QEMU_INSTRUCTIONS_PER_SECOND;
}

static uint64_t counting_instructions(Target *target)
{
    return counting_of(target)->count;
}

static bool is_alive(const Counting *counting)
{
    return qemu_machine_state(counting->machine) == QEMU_ALIVE;
}

static bool counting_run_until(Target *target, double seconds, GError **error)
{
    Counting *counting = counting_of(target);
    double deadline = clock_now() + MAX_STRIDE_SECONDS;
    counting->must_yield = !is_alive(counting);
    while (counting->runs_ahead || (!counting->must_yield && !target->ended)) {
        g_autoptr(GError) cause = NULL;
        signed char pause = -1;
        if (!await_turn(counting, &pause, &cause))
            return handle_disconnect(counting, cause, error);
        bool is_readable = pause >= 0 && pause != PAUSE_SEMIHOST;
        counting->must_yield |=
            stop_requested() ||
            (is_readable && (counting_now(target) >= seconds || clock_now() >= deadline));
        if (pause == PAUSE_ARRIVE && !counting->plugin.memory->is_switching &&
            !counting->must_yield && !target->ended) {
            if (!count_meanwhile(counting, &cause))
                return handle_disconnect(counting, cause, error);
        } else if (pause >= 0 && !take_turn(counting, (PluginPause)pause, error)) {
            return false;
        }
    }
    return true;
}

static bool counting_state(Target *target, CoreState *state, GError **error G_GNUC_UNUSED)
{
    bool is_locked_up = qemu_machine_state(counting_of(target)->machine) == QEMU_LOCKED_UP;
    *state = is_locked_up ? CORE_LOCKED_UP : CORE_RUNNING;
    return true;
}

static bool counting_read(Target *target, Span span, uint32_t *words, bool *readable,
                          GError **error)
{
    Counting *counting = counting_of(target);
    *readable = false;
    return !is_alive(counting) || monitor_read(counting->machine, span, words, readable, error);
}

static bool counting_snapshot(Target *target, const Plan *plan, Snapshot *snapshot,
                              Outcome *outcome, GError **error)
{
    Counting *counting = counting_of(target);
    counting_state(target, &outcome->found, NULL);
    outcome->result = PLAN_FAILED;
    if (!is_alive(counting))
        return true;
    if (plan->registers && !monitor_read_registers(counting->machine, &snapshot->registers, error))
        return false;
    /* QEMU does not store the pc on its way from one block to the next. */
    if (plan->registers && counting->is_paused && counting->pause != PAUSE_SEMIHOST)
        registers_set(&snapshot->registers, CPU_PC, counting->pc);
    return target_read_plan(target, plan, snapshot, outcome, error);
}

static bool counting_resume(Target *target G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    return true;
}

static bool counting_close(Target *target, GError **error G_GNUC_UNUSED)
{
    Counting *counting = counting_of(target);
    plugin_close(&counting->plugin);
    qemu_machine_free(counting->machine);
    g_free(target->description);
    g_free(counting->log_copy);
    g_free(counting);
    return true;
}

static const TargetOps COUNTING_OPS = {
    .snapshot = counting_snapshot,
    .resume = counting_resume,
    .state = counting_state,
    .read = counting_read,
    .close = counting_close,
    .now = counting_now,
    .run_until = counting_run_until,
    .instructions = counting_instructions,
};

Target *qemu_counting_open(const QemuOptions *options, GError **error)
{
    Counting *counting = g_new(Counting, 1);
    *counting = (Counting){
        .target = {
            .ops = &COUNTING_OPS,
            .description = g_strdup_printf("QEMU's %s", options->machine),
            .caps = { .is_simulator = true },
            .costs = GDB_COSTS,
        },
        .log_copy = g_new(uint32_t, PLUGIN_LOG_TOKENS),
    };
    if (plugin_open(&counting->plugin, options->core, error))
        counting->machine =
            qemu_machine_start_counting(options, &counting->plugin, &counting->printed, error);
    if (counting->machine)
        return &counting->target;
    counting_close(&counting->target, NULL);
    return NULL;
}

void qemu_counting_observe(Target *target, const QemuObserverOps *ops, void *data)
{
    counting_of(target)->observer = ops;
    counting_of(target)->data = data;
}

void qemu_counting_yield(Target *target)
{
    counting_of(target)->must_yield = true;
}
