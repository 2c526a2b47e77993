"""Going through the real OpenOCD, and through servers that only look like it."""

import contextlib
import socket
import statistics
import subprocess
import threading

import pytest
from harness import firmware
from harness.board import (
    OPENOCD_ADAPTER,
    Board,
    openocd_options,
    openocd_target,
    sample,
    untrue,
)
from harness.paths import FPPROF
from harness.run import ENVIRONMENT, fpprof, parse_folded

END = b"\x1a"
SAMPLE = ["sample", "--samples", 10, "--rate", "max", "--no-inline"]


@pytest.fixture(scope="module")
def elf():
    return firmware.build("shallow.c")


def tcl(port, script):
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(script.encode() + END)
        reply = b""
        while not reply.endswith(END):
            reply += connection.recv(4096)
    return reply[:-1].decode().strip()


def assert_ten_true_stacks(result, report):
    stacks = parse_folded(result.stdout)
    assert sum(stacks.values()) == 10
    assert not untrue(stacks, report)
    assert report["cores"][0]["state"] == "running"


def test_a_shallow_stack_takes_at_most_nine_round_trips(elf):
    halts = sample(elf, 20, via="openocd").report["halts"]
    assert statistics.median(halt["waits"] + 1 for halt in halts) <= 9


def test_openocd_is_started_with_files_and_commands_in_order_and_stopped(elf, tmp_path):
    config = tmp_path / "my board's [chip].cfg"
    config.write_text("\n".join(openocd_target(0)))
    pid_file = tmp_path / "pid"
    note_pid = f"set file [open {pid_file} w]; puts $file [pid]; close $file"
    options = [*openocd_options(OPENOCD_ADAPTER), "--openocd-config", config]
    options += openocd_options(["chip.core0 configure -work-area-size 0", note_pid])
    with Board(elf) as board:
        result = board.fpprof(*SAMPLE, "--elf", elf, *options)
    assert_ten_true_stacks(result, board.report)
    with pytest.raises(FileNotFoundError):
        open(f"/proc/{int(pid_file.read_text())}/stat")


def test_an_openocd_that_we_start_survives_leaving_an_smp_group(elf):
    # Release 0.12 has the command, which later builds give to Cortex-M too, only for Cortex-A.
    create = "target create {} cortex_a -dap chip.dap -ap-num 9 -defer-examine"
    group = [create.format("a"), create.format("b"), "target smp a b", "init", "a cortex_a smp off"]
    options = openocd_options([*OPENOCD_ADAPTER, *openocd_target(0), *group, "targets chip.core0"])
    with Board(elf) as board:
        result = board.fpprof(*SAMPLE, "--elf", elf, *options)
    assert_ten_true_stacks(result, board.report)


@pytest.mark.parametrize("polling", ["on", "off"])
def test_openocd_is_left_as_it_was_found(elf, polling):
    names = "[lsort [lsearch -all -inline -not [concat [info globals] [info procs]] errorCode]]"
    settings = f"list [regexp -inline {{polling: \\w+}} [poll]] [adapter speed] {names}"
    settings += " [chip.dap apsel] [chip.dap apcsw]"
    debug_registers = "list [expr {[read_memory 0xe000edf0 32 1] & 15}] [mdw 0xe000edfc]"
    with Board(elf) as board, board.openocd() as openocd:
        tcl(openocd.port, f"poll {polling}")
        before = tcl(openocd.port, settings), tcl(openocd.port, debug_registers)
        board.fpprof(*SAMPLE, "--elf", elf, "--openocd", openocd.port, "--speed", 2000)
        assert tcl(openocd.port, "chip.core0 curstate") == "running"
        assert (tcl(openocd.port, settings), tcl(openocd.port, debug_registers)) == before
        assert tcl(openocd.port, "halt; chip.core0 curstate") == "halted"
        tcl(openocd.port, "resume")
    assert f"polling: {polling}" in before[0]


def test_the_settings_of_a_killed_run_are_restored_by_the_next(elf):
    settings = "list [regexp -inline {polling: \\w+} [poll]] [adapter speed] [chip.dap apcsw]"
    with Board(elf) as board, board.openocd() as openocd:
        before = tcl(openocd.port, settings)
        target = ["--elf", elf, "--openocd", openocd.port, "--speed"]
        command = [FPPROF, "sample", "--mode", "pc", "--duration", 120, *target, 2000]
        csw = tcl(openocd.port, "chip.dap apcsw")
        with subprocess.Popen(list(map(str, command)), env=ENVIRONMENT) as killed:
            while tcl(openocd.port, "chip.dap apcsw") == csw:
                assert killed.poll() is None
            killed.kill()
        assert "polling: off" in tcl(openocd.port, settings)
        board.fpprof(*SAMPLE, *target, 1000)
        assert tcl(openocd.port, settings) == before and "polling: on" in before


def before_each(port, command, script):
    """Makes OpenOCD run `script`, which sees `args`, whenever the core gets `command`."""
    name = f"{{chip.core0 {command}}}"
    tcl(port, f"rename {name} real; proc {name} {{args}} {{{script}; real {{*}}$args}}")


@pytest.mark.parametrize("command, refused", [("write_memory", "0xe000edf0 *"), ("get_reg", "*")])
def test_an_adapter_that_refuses_the_quick_way_is_sampled_all_the_same(elf, command, refused):
    refuse = f"if {{[string match {{{refused}}} $args]}} {{incr ::refusals; error refused}}"
    with Board(elf) as board, board.openocd() as openocd:
        before_each(openocd.port, command, refuse)
        result = board.fpprof(*SAMPLE, "--elf", elf, "--openocd", openocd.port)
        assert int(tcl(openocd.port, "set ::refusals")) > 0
    assert_ten_true_stacks(result, board.report)


def test_a_stack_is_read_through_the_data_cache_whatever_the_config(elf):
    with Board(elf, "--chip", "stm32h7") as board, board.openocd() as openocd:
        result = board.fpprof(*SAMPLE, "--elf", elf, "--openocd", openocd.port)
    assert_ten_true_stacks(result, board.report)


@pytest.mark.parametrize("ccr, status", [(1 << 16, 3), (0, 0)])
def test_an_adapter_that_hides_the_access_port_is_refused_if_the_cache_is_on(elf, ccr, status):
    with Board(elf, "--cpu", "m7", "--poke", f"0xE000ED14:{ccr}") as board:
        with board.openocd() as openocd:
            before_each(openocd.port, "cget", "if {$args eq {-dap}} {error hidden}")
            result = board.fpprof(*SAMPLE, "--elf", elf, "--openocd", openocd.port, status=status)
    assert ("stlink-dap.cfg" in result.stderr) == (status == 3)


def test_samples_outlive_an_openocd_that_dies_during_a_halt(elf):
    die = "if {$args eq {-force pc} && [incr ::samples] == 6} {exec sh -c {kill -9 $PPID}}"
    with Board(elf) as board, board.openocd() as openocd:
        before_each(openocd.port, "get_reg", die)
        result = board.fpprof(*SAMPLE, "--elf", elf, "--openocd", openocd.port, status=3)
    assert sum(parse_folded(result.stdout).values()) == 5
    assert "lost OpenOCD" in result.stderr and "the core may be halted" in result.stderr
    assert board.report["cores"][0]["state"] == "halted"


def test_an_openocd_that_gives_up_is_quoted(elf):
    with Board(elf) as board:
        result = board.fpprof(*SAMPLE, "--elf", elf, "--openocd-config", "no-such.cfg", status=3)
    assert "Can't find no-such.cfg" in result.stderr and "hint:" in result.stderr


def test_openocd_is_quoted_with_its_tabs(elf):
    command = ["--openocd-command", 'echo "one\\ttwo\\033"; error stop']
    assert "one\ttwo\ufffd" in fpprof(*SAMPLE, "--elf", elf, *command, status=3).stderr


def test_a_missing_openocd_is_named(elf, tmp_path):
    options = ["--elf", elf, "--openocd-config", "board.cfg"]
    result = fpprof(*SAMPLE, *options, status=3, env={**ENVIRONMENT, "PATH": str(tmp_path)})
    assert "install OpenOCD" in result.stderr


@contextlib.contextmanager
def impostor(replies):
    """Yields a port that answers each script with the next of `replies`, and the scripts."""
    scripts = []

    def serve(listener):
        with listener.accept()[0] as connection, contextlib.suppress(ConnectionError):
            for reply in replies:
                scripts.append(connection.recv(65536))
                connection.sendall(reply + END)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=serve, args=[listener], daemon=True)
        thread.start()
        yield listener.getsockname()[1], scripts
        thread.join()


GREETING = [b"0read_memory", b"0chip.cpu", b"00", b"00", b"00", b"01"]


@pytest.mark.parametrize(
    "replies, cause",
    [
        ([b"Open On-Chip Debugger\r\n> "], "its Tcl port"),
        ([b"0"], "too old"),
        ([b"0read_memory", b"0", b"00"], "no Cortex-M core"),
        ([b"0read_memory", b"0a;[exec reboot]", b"00", b"0"], "not safe in a script"),
        ([*GREETING, b"01 \x1b[2Jtext"], "makes no sense"),
        ([*GREETING, b"099 0x1"], "makes no sense"),
        ([*GREETING, b"01 0x123456789"], "makes no sense"),
        ([b"0" * (5 << 20)], "lost OpenOCD"),
    ],
    ids=["telnet", "old", "no core", "name", "text", "count", "word", "endless"],
)
def test_a_strange_reply_is_an_error_and_stays_text(elf, replies, cause):
    with impostor(replies) as (port, scripts):
        result = fpprof(*SAMPLE, "--elf", elf, "--openocd", port, status=3)
    assert cause in result.stderr and "hint:" in result.stderr
    assert "\x1b" not in result.stderr
    assert not any(b"reboot" in script for script in scripts)


def test_a_port_with_no_openocd_is_named(elf):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
        result = fpprof(*SAMPLE, "--elf", elf, "--openocd", port, status=3)
    assert f"cannot reach OpenOCD at 127.0.0.1:{port}" in result.stderr
