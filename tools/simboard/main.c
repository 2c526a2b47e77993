/* Runs a command with a virtual probe on USB and a virtual chip behind it. */

#include <signal.h>
#include <sys/wait.h>

#include "chip/bus.h"
#include "cpu/give_up.h"
#include "faults.h"
#include "options.h"
#include "report.h"
#include "usb/hidraw.h"
#include "usb/usbfs.h"
#include "usb/usbfs_server.h"

enum { STATUS_VIOLATION = 124, STATUS_SIGNALLED = 128 };

static Board board;

static Banks *make_memory(const Options *options, const Program *program)
{
    Banks *banks = banks_new(program);
    uint32_t start = 0, size = 0;
    for (char **text = options->rams; *text; text++) {
        options_parse_pair(*text, &start, &size);
        banks_add(banks, start, size, true);
    }
    for (char **text = options->watches; *text; text++) {
        options_parse_pair(*text, &start, &size);
        banks_watch(banks, start, size);
    }
    return banks;
}

static void boot(const Options *options)
{
    chip_run(board.chip, options->boot);
    for (char **text = options->pokes; *text; text++) {
        BusAccess access = { 0, UINT32_MAX, true, true, true };
        uint32_t value = 0;
        options_parse_pair(*text, &access.address, &value);
        if (!bus_write(&board.chip->cores[0], access, value))
            give_up("cannot poke %s", *text);
    }
    g_array_set_size(board.record->writes, 0);
    if (options->halted)
        chip_halt(board.chip);
}

static void build_board(const Options *options, const Program *program)
{
    board = (Board){
        .record = record_new(),
        .random = g_rand_new_with_seed(options->seed),
        .gap = options->gap,
        .max_khz = options->max_khz,
        .bus_clocks = options->bus_clocks,
        .disconnected = options->disconnected,
        .faults = g_array_new(false, false, sizeof(Fault)),
        .pid_file = options->pid_file,
    };
    board.chip = chip_new(options->chip, program, make_memory(options, program), board.record);
    wire_power_on(&board.wire, board.chip);
    for (char **text = options->faults; *text; text++) {
        Fault fault = fault_parse(*text);
        g_array_append_val(board.faults, fault);
    }
}

/* Returns the one that is wired to the chip, if any. */
static UsbDevice *plug_probes(const Options *options, UMockdevTestbed *testbed)
{
    UsbDevice *wired = NULL;
    for (unsigned i = 0; options->probes[i] && !g_str_equal(options->probes[i], "none"); i++) {
        Probe *probe = probe_new(options->probes[i], i, &board);
        if (options->stale_replies)
            probe->kind->leave_stale_replies(probe);
        int mode = options->denied ? 0 : 0600;
        UsbDevice *device = usbfs_plug(testbed, probe, i, mode);
        if (device->has_kernel_driver)
            hidraw_bind(testbed, device, i, mode);
        if (probe->wired)
            wired = device;
    }
    return wired;
}

static void pass_on(int number)
{
    kill(board.command, number);
}

static void on_exit_of_command(G_GNUC_UNUSED GPid pid, int status, void *result)
{
    *(int *)result = WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_SIGNALLED + WTERMSIG(status);
}

static int run_command(char **command, UMockdevTestbed *testbed)
{
    g_autofree char *preload = usbfs_server_preload(testbed);
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "LD_PRELOAD", preload, true);
    GSpawnFlags flags = G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD |
                        G_SPAWN_CHILD_INHERITS_STDIN | G_SPAWN_LEAVE_DESCRIPTORS_OPEN;
    g_autoptr(GError) error = NULL;
    /* GIO has set it to be ignored, which the command would inherit. */
    signal(SIGPIPE, SIG_DFL);
    if (!g_spawn_async(NULL, command, environment, flags, NULL, NULL, &board.command, &error))
        give_up("%s", error->message);
    signal(SIGPIPE, SIG_IGN);
    /* The board must outlive the command, which gets a terminal's Ctrl-C by itself. */
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, pass_on);

    int status = -1;
    g_child_watch_add(board.command, on_exit_of_command, &status);
    while (status < 0)
        g_main_context_iteration(NULL, true);
    return status;
}

int main(G_GNUC_UNUSED int count, char **arguments)
{
    Options options = options_parse(arguments);
    const Program *program = program_load((const char *const *)options.elfs);
    build_board(&options, program);
    boot(&options);
    json_t *registers_before = report_debug_registers(board.chip);

    g_autoptr(UMockdevTestbed) testbed = umockdev_testbed_new();
    const UsbDevice *device = plug_probes(&options, testbed);
    int status = run_command(options.command, testbed);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&node_lock);
    /* A core that was resumed onto a breakpoint would only look as if it ran. */
    chip_run(board.chip, 1);
    if (options.report)
        report_write(options.report, &board, program, device, registers_before);
    const GPtrArray *violations = board.record->violations;
    for (unsigned i = 0; i < violations->len; i++)
        g_printerr("simboard: %s\n", (const char *)violations->pdata[i]);
    return violations->len ? STATUS_VIOLATION : status;
}
