#include "target/qemu/machine.h"

#include <glib/gstdio.h>
#include <inttypes.h>
#include <jansson.h>

#include "base/clock.h"
#include "os/child.h"
#include "os/host.h"
#include "target/qemu/plugin.h"

/* A machine without the plugin has the log in place of that one's descriptors. */
enum { LOG_DESCRIPTOR = STUB_DESCRIPTOR + 1, DESCRIPTOR_COUNT };
enum { MAX_REPLY_BYTES = 1 << 20 };
static const double REPLY_TIMEOUT = 60;
static const double EXIT_TIMEOUT = 5;
static const double STALL_TIMEOUT = 5;
static const double DRIFT_RESOLUTION = 0.001;

struct QemuMachine {
    const QemuOptions *options;
    Child *child;
    Socket *monitor;
    GdbClient *client;
    QemuState state;
    uint64_t count;
    uint64_t *printed;
    uint64_t output_size;

    /* Host time for which it has certainly run, and the last moment that this includes. */
    double ran_seconds;
    double ran_until; /* 0 if it has stopped since */
    double seconds;
};

/* Sends a QMP command, and returns the new value of its answer: JSON's null if QEMU refused. */
static json_t *query(QemuMachine *machine, const char *command, json_t *arguments, GError **error)
{
    json_auto_t *request = json_pack("{ss so*}", "execute", command, "arguments", arguments);
    g_autofree char *text = json_dumps(request, JSON_COMPACT);
    double deadline = clock_now() + REPLY_TIMEOUT;
    if (!socket_send(machine->monitor, text, strlen(text), deadline, error))
        return NULL;
    g_autoptr(GString) line = g_string_new(NULL);
    while (socket_receive_until(machine->monitor, '\n', MAX_REPLY_BYTES, deadline, line, error)) {
        json_auto_t *reply = json_loadb(line->str, line->len, 0, NULL);
        if (json_object_get(reply, "return"))
            return json_incref(json_object_get(reply, "return"));
        if (json_object_get(reply, "error"))
            return json_null();
    }
    return NULL;
}

static bool execute(QemuMachine *machine, const char *command, json_t *arguments, GError **error)
{
    json_auto_t *reply = query(machine, command, arguments, error);
    return reply && (!json_is_null(reply) || fail(error, FAILURE_TARGET, "it refuses %s", command));
}

static bool update_count(QemuMachine *machine, GError **error)
{
    json_auto_t *reply = query(machine, "query-replay", NULL, error);
    if (reply)
        machine->count = (uint64_t)json_integer_value(json_object_get(reply, "icount"));
    return reply;
}

char *qemu_machine_ask(QemuMachine *machine, const char *command, GError **error)
{
    json_auto_t *reply = query(
        machine, "human-monitor-command",
        json_pack("{ss si}", "command-line", command, "cpu-index", machine->options->core), error);
    if (reply)
        return g_strdup(json_is_string(reply) ? json_string_value(reply) : "");
    g_prefix_error(error, "QEMU failed: ");
    return NULL;
}

bool qemu_machine_ping(QemuMachine *machine, GError **error)
{
    return execute(machine, "query-status", NULL, error);
}

/* QEMU's output, without its warnings. */
static char *error_output(QemuMachine *machine)
{
    g_autofree char *output = child_output(machine->child);
    g_auto(GStrv) lines = g_strsplit(output, "\n", -1);
    GString *kept = g_string_new(NULL);
    for (char **line = lines; *line; line++)
        if (**line && !strstr(*line, ": warning: "))
            g_string_append_printf(kept, "\n  %s", *line);
    return g_string_free(kept, FALSE);
}

bool qemu_machine_explain(QemuMachine *machine, const GError *cause, GError **error)
{
    bool gone = child_wait(machine->child, EXIT_TIMEOUT);
    if (gone && machine->client)
        gdb_client_wait(machine->client, 0, NULL);
    g_autofree char *output = error_output(machine);
    if (machine->client && gdb_client_state(machine->client) == GDB_EXITED)
        machine->state = QEMU_EXITED;
    else if (machine->client && strstr(output, "fatal: Lockup"))
        machine->state = QEMU_LOCKED_UP;
    else if (!machine->client && machine->options->counts && strstr(output, "plugin"))
        return fail(error, FAILURE_TARGET,
                    "this QEMU cannot load the plugin that counts instructions:%s\n"
                    "hint: install QEMU 7.2 to 10, built with plugins as Debian's and Ubuntu's "
                    "are; sampling, with `fpprof sample --mode halt`, needs no plugin",
                    output);
    else
        return fail(error, FAILURE_TARGET,
                    "QEMU failed: %s%s\nhint: check each --qemu-arg, and that `qemu-system-arm -M "
                    "help` lists '%s'; it takes QEMU 7.2 or later",
                    gone ? "it has quit" : cause->message, output, machine->options->machine);
    return true;
}

static void print(void *data, const char *text, size_t size)
{
    QemuMachine *machine = data;
    machine->output_size += size;
    if (!machine->printed || machine->output_size <= *machine->printed)
        return;
    size_t fresh = MIN(size, machine->output_size - *machine->printed);
    machine->options->console(text + size - fresh, fresh);
    *machine->printed = machine->output_size;
}

G_GNUC_PRINTF(3, 4)
static void add_option(GPtrArray *argv, const char *option, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(argv, g_strdup(option));
    g_ptr_array_add(argv, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

static GPtrArray *command_line(const QemuOptions *options, const char *replay, char *const *more)
{
    GPtrArray *argv = g_ptr_array_new_with_free_func(g_free);
    add_option(argv, "qemu-system-arm", "-S");
    add_option(argv, "-machine", "%s", options->machine);
    add_option(argv, "-display", "none");
    add_option(argv, "-nic", "none");
    add_option(argv, "-icount", "shift=%d,sleep=off%s", QEMU_ICOUNT_SHIFT, replay);
    for (; more && *more; more++)
        g_ptr_array_add(argv, g_strdup(*more));
    /* Left to itself, QEMU would let the firmware open our files and run commands. */
    add_option(argv, "-semihosting-config", "enable=on,userspace=on,target=gdb");
    add_option(argv, "-chardev", "socket,id=fpprof-qmp,fd=%d",
               CHILD_FIRST_DESCRIPTOR + MONITOR_DESCRIPTOR);
    add_option(argv, "-mon", "chardev=fpprof-qmp,mode=control");
    add_option(argv, "-chardev", "socket,id=fpprof-gdb,fd=%d",
               CHILD_FIRST_DESCRIPTOR + STUB_DESCRIPTOR);
    add_option(argv, "-gdb", "chardev:fpprof-gdb");
    add_option(argv, "-kernel", "%s", options->elves[0]);
    for (const char *const *elf = options->elves + 1; *elf; elf++) {
        g_autoptr(GString) escaped = g_string_new(*elf);
        g_string_replace(escaped, ",", ",,", 0);
        add_option(argv, "-device", "loader,file=%s", escaped->str);
    }
    for (const char *const *argument = options->arguments; argument && *argument; argument++)
        g_ptr_array_add(argv, g_strdup(*argument));
    g_ptr_array_add(argv, NULL);
    return argv;
}

/* Returns our end of the GDB stub's socket. Each of `descriptors` that it takes becomes -1. */
static Socket *launch(QemuMachine *machine, const GPtrArray *argv, int *descriptors, size_t count,
                      GError **error)
{
    machine->monitor = socket_pair(&descriptors[MONITOR_DESCRIPTOR], error);
    g_autoptr(Socket) stub =
        machine->monitor ? socket_pair(&descriptors[STUB_DESCRIPTOR], error) : NULL;
    if (!stub)
        return NULL;
    g_autoptr(GError) cause = NULL;
    machine->child = child_start((const char *const *)argv->pdata, descriptors, count, &cause);
    for (size_t i = 0; i < count; i++)
        descriptors[i] = -1;
    if (machine->child)
        return g_steal_pointer(&stub);
    error_set(error, FAILURE_TARGET,
              "%s\nhint: install QEMU; Debian's and Ubuntu's package is qemu-system-arm",
              cause->message);
    return NULL;
}

static QemuMachine *start(const QemuOptions *options, const GPtrArray *argv, int *descriptors,
                          size_t count, uint64_t *printed, GError **error)
{
    g_autoptr(QemuMachine) machine = g_new(QemuMachine, 1);
    *machine = (QemuMachine){ .options = options, .printed = printed };
    g_autoptr(Socket) stub = launch(machine, argv, descriptors, count, error);
    if (!stub)
        return NULL;
    /* A break that falls on a semihosting call is lost, so each call must be a stop of its own. */
    GdbClientOptions client_options = { options->core, print, machine, .stop_after_calls = true };
    g_autoptr(GError) cause = NULL;
    if (execute(machine, "qmp_capabilities", NULL, &cause))
        machine->client = gdb_client_new(g_steal_pointer(&stub), client_options, &cause);
    if (machine->client)
        return g_steal_pointer(&machine);
    if (cause->code == FAILURE_INPUT)
        error_set(error, FAILURE_INPUT, "QEMU's %s has no core %u", options->machine,
                  options->core);
    else
        qemu_machine_explain(machine, cause, error);
    return NULL;
}

QemuMachine *qemu_machine_start(const QemuOptions *options, QemuMode mode, int log,
                                uint64_t *printed, GError **error)
{
    g_autofree char *replay =
        g_strdup_printf(",rr=%s,rrfile=/dev/fd/%d", mode == QEMU_RECORD ? "record" : "replay",
                        CHILD_FIRST_DESCRIPTOR + LOG_DESCRIPTOR);
    g_autoptr(GPtrArray) argv = command_line(options, replay, NULL);
    int descriptors[DESCRIPTOR_COUNT] = { -1, -1, host_dup(log) };
    QemuMachine *machine = start(options, argv, descriptors, DESCRIPTOR_COUNT, printed, error);
    for (size_t i = 0; i < DESCRIPTOR_COUNT; i++)
        if (descriptors[i] >= 0)
            g_close(descriptors[i], NULL);
    return machine;
}

QemuMachine *qemu_machine_start_counting(const QemuOptions *options, Plugin *plugin,
                                         uint64_t *printed, GError **error)
{
    g_auto(GStrv) more = plugin_arguments(options->duration);
    g_autoptr(GPtrArray) argv = command_line(options, "", more);
    return start(options, argv, plugin->descriptors, PLUGIN_DESCRIPTOR_COUNT, printed, error);
}

void qemu_machine_free(QemuMachine *machine)
{
    if (!machine)
        return;
    child_free(machine->child);
    gdb_client_free(machine->client);
    socket_free(machine->monitor);
    g_free(machine);
}

GdbClient *qemu_machine_client(QemuMachine *machine)
{
    return machine->client;
}

QemuState qemu_machine_state(const QemuMachine *machine)
{
    return machine->state;
}

uint64_t qemu_machine_count(const QemuMachine *machine)
{
    return machine->count;
}

double qemu_machine_seconds(const QemuMachine *machine)
{
    return MAX(machine->seconds, (double)machine->count / QEMU_INSTRUCTIONS_PER_SECOND);
}

static bool is_running(const QemuMachine *machine)
{
    return gdb_client_state(machine->client) == GDB_RUNNING;
}

/* Returns when the machine stops, or when it runs on and executes nothing. */
static bool replay_once(QemuMachine *machine, uint64_t goal, GError **error)
{
    if (!execute(machine, "replay-break", json_pack("{sI}", "icount", (json_int_t)goal), error) ||
        !gdb_client_continue(machine->client, error))
        return false;
    uint64_t before;
    do {
        before = machine->count;
        if (!gdb_client_wait(machine->client, clock_now() + STALL_TIMEOUT, error) ||
            !update_count(machine, error))
            return false;
    } while (is_running(machine) && machine->count > before);
    return true;
}

bool qemu_machine_advance(QemuMachine *machine, uint64_t goal, GError **error)
{
    g_autoptr(GError) cause = NULL;
    while (machine->count < goal) {
        if (!replay_once(machine, goal, &cause))
            return qemu_machine_explain(machine, cause, error);
        if (is_running(machine))
            return fail(error, FAILURE_TARGET,
                        "QEMU's replay left the recorded run at instruction %" PRIu64 "\n"
                        "hint: the firmware must do the same in every run, so it cannot act on the "
                        "host's clock or on a debugger's writes; if it has to, start QEMU "
                        "yourself and use --gdb",
                        machine->count);
        if (gdb_client_state(machine->client) == GDB_TRAPPED)
            break;
    }
    return true;
}

bool qemu_machine_is_quitting(QemuMachine *machine)
{
    /* Each reply takes a turn of its main loop, which is also where it acts on a shutdown. */
    enum { TURNS = 4 };
    for (unsigned turn = 0; turn < TURNS; turn++)
        if (!update_count(machine, NULL))
            return true;
    return false;
}

/* QEMU tells virtual time only as its drift from the host time for which the machine has run. */
static bool update_seconds(QemuMachine *machine, GError **error)
{
    static const char label[] = "Host - Guest clock";
    double asked_at = clock_now();
    json_auto_t *report = query(machine, "x-query-jit", NULL, error);
    json_auto_t *status = report ? query(machine, "query-status", NULL, error) : NULL;
    if (!status)
        return false;
    if (json_is_true(json_object_get(status, "running"))) {
        machine->ran_seconds += machine->ran_until ? asked_at - machine->ran_until : 0;
        machine->ran_until = machine->ran_until ? asked_at : clock_now();
    }
    const char *text = json_string_value(json_object_get(report, "human-readable-text"));
    const char *drift = text ? strstr(text, label) : NULL;
    if (drift)
        machine->seconds = machine->ran_seconds - DRIFT_RESOLUTION -
                           g_ascii_strtod(drift + strlen(label), NULL) / 1000;
    return true;
}

static bool record_until(QemuMachine *machine, double deadline, GError **error)
{
    do {
        if (!is_running(machine)) {
            machine->ran_until = 0;
            if (!gdb_client_continue(machine->client, error))
                return false;
        }
        if (!gdb_client_wait(machine->client, deadline, error))
            return false;
    } while (gdb_client_state(machine->client) == GDB_STOPPED && clock_now() < deadline);
    return update_seconds(machine, error) && update_count(machine, error);
}

bool qemu_machine_run(QemuMachine *machine, double seconds, GError **error)
{
    g_autoptr(GError) cause = NULL;
    return record_until(machine, clock_now() + seconds, &cause) ||
           qemu_machine_explain(machine, cause, error);
}
