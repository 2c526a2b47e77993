/* One run of qemu-system-arm that records, replays or counts what the firmware does.
 *
 * We reach its monitor and its GDB stub through inherited sockets, so it listens on nothing. */
#pragma once

#include "target/gdb/client.h"
#include "target/qemu/qemu.h"

/* QEMU gives each instruction 2 to this power nanoseconds of virtual time. */
enum { QEMU_ICOUNT_SHIFT = 7 };
static const double QEMU_INSTRUCTIONS_PER_SECOND = 1e9 / (1 << QEMU_ICOUNT_SHIFT);

typedef enum { QEMU_RECORD, QEMU_REPLAY } QemuMode;

/* The last two end the process. */
typedef enum { QEMU_ALIVE, QEMU_EXITED, QEMU_LOCKED_UP } QemuState;

typedef struct QemuMachine QemuMachine;
struct Plugin;

/* `log` is the open file of the recording. If `printed` is not NULL, semihosting output goes to
 * the console, but for the first `*printed` bytes, which an earlier machine has put there. */
QemuMachine *qemu_machine_start(const QemuOptions *options, QemuMode mode, int log,
                                uint64_t *printed, GError **error);

/* Loads the plugin, and hands it the descriptors of `plugin`. */
QemuMachine *qemu_machine_start_counting(const QemuOptions *options, struct Plugin *plugin,
                                         uint64_t *printed, GError **error);
void qemu_machine_free(QemuMachine *machine);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(QemuMachine, qemu_machine_free)

GdbClient *qemu_machine_client(QemuMachine *machine);
QemuState qemu_machine_state(const QemuMachine *machine);

/* A new string with the answer of the human monitor, about the machine's core. */
char *qemu_machine_ask(QemuMachine *machine, const char *command, GError **error);

/* Waits for a turn of QEMU's main loop. */
bool qemu_machine_ping(QemuMachine *machine, GError **error);

/* After a connection broke: sets the state if the firmware's end took QEMU down, and else fails. */
bool qemu_machine_explain(QemuMachine *machine, const GError *cause, GError **error);

/* The instructions executed when it was last seen alive. */
uint64_t qemu_machine_count(const QemuMachine *machine);

/* Replays up to instruction `goal`, a breakpoint or the firmware's end. */
bool qemu_machine_advance(QemuMachine *machine, uint64_t goal, GError **error);

/* Whether a replay that has stopped is shutting down, as it does at the end of the log. */
bool qemu_machine_is_quitting(QemuMachine *machine);

/* Records for about `seconds` of the host's time, and leaves the machine running. */
bool qemu_machine_run(QemuMachine *machine, double seconds, GError **error);

/* Virtual time, sleep included, after the last run. Never too much, and exact without sleep. */
double qemu_machine_seconds(const QemuMachine *machine);
