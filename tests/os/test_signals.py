"""Whatever ends or stops fpprof, and whenever, the core runs on and the samples are kept."""

import contextlib
import json
import os
import random
import signal
import subprocess
import time

import pytest
from harness import stub
from harness.board import Board, assert_unharmed, on_board, untrue
from harness.firmware import build, symbols
from harness.paths import FPPROF
from harness.run import TIMEOUT_SECONDS, fpprof, parse_folded

FOREVER = ["sample", "--duration", "inf", "--rate", "max", "--no-inline"]
# A probe that takes one packet at a time, so that fpprof gets to run while the core is halted.
SLOW_PROBE = ["--probe", "daplink"]
MID_HALT = 25
PASSES = ["--from", "frame", "--until", "idle"]


def strike(number, resumes, transfers):
    return ["--fault", f"signal={int(number)}@{resumes}+{transfers}"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("via, seed", [("usb", seed) for seed in range(5)] + [("openocd", 5)])
def test_a_signal_ends_the_run_cleanly(number, via, seed):
    chance = random.Random(f"{int(number)} {seed}")
    resumes = chance.randrange(3, 12)
    board = [*(SLOW_PROBE if seed % 2 else []), *strike(number, resumes, chance.randrange(120))]
    result = on_board(build("layouts.c"), *FOREVER, board=board, via=via)
    stacks = parse_folded(result.stdout)
    assert stacks.total() >= resumes - 2 and not untrue(stacks, result.report)
    assert result.report["cores"][0]["state"] == "running"
    if via == "usb":
        assert stacks.total() == len(result.report["halts"])
        assert_unharmed(result.report)


@pytest.mark.parametrize("name", ["USR1", "ALRM", "XCPU", "ABRT", "RTMAX"])
def test_any_other_signal_in_a_halt_ends_the_run_as_cleanly(name):
    board = [*SLOW_PROBE, *strike(getattr(signal, f"SIG{name}"), 5, 8)]
    result = on_board(build("shallow.c"), *FOREVER, board=board)
    assert parse_folded(result.stdout).total() == len(result.report["halts"]) >= 5
    assert_unharmed(result.report)


def test_nohup_holds():
    elf = build("shallow.c")
    with Board(elf, *strike(signal.SIGHUP, 3, 8)) as board:
        command = ["nohup", FPPROF, *FOREVER, "--samples", 20, "--elf", elf]
        result = board.run(board.signalled(command))
    assert board.report["faults_injected"] == 1 and parse_folded(result.stdout).total() == 20


@pytest.mark.parametrize("transfers", range(0, 300, 43))
def test_a_signal_while_attaching_leaves_the_chip_as_it_was(transfers):
    board = ["--chip", "stm32f4", *strike(signal.SIGINT, 0, transfers)]
    assert_unharmed(on_board(build("shallow.c"), *FOREVER, board=board).report)


def test_an_impatient_second_ctrl_c_does_not_strand_the_core():
    board = [*SLOW_PROBE, *strike(signal.SIGINT, 5, 8), *strike(signal.SIGINT, 5, MID_HALT)]
    result = on_board(build("layouts.c"), *FOREVER, board=board, status=None)
    assert result.report["faults_injected"] == 2
    assert_unharmed(result.report)


@contextlib.contextmanager
def suspended(board, *arguments):
    """A run that the board's signal has suspended, in a process group of its own as a job is."""
    with subprocess.Popen(
        board.signalled([FPPROF, *arguments]),
        env=board.environment, stdout=subprocess.PIPE, text=True, process_group=0,
    ) as process:
        try:
            assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
            yield process
        finally:
            process.kill()


def foreground(process):
    process.send_signal(signal.SIGCONT)
    output, _ = process.communicate(timeout=TIMEOUT_SECONDS)
    assert process.returncode == 0
    return parse_folded(output)


@pytest.mark.parametrize("number", [signal.SIGTSTP, signal.SIGTTIN])
def test_ctrl_z_waits_until_the_core_runs(number):
    elf = build("shallow.c")
    with Board(elf, *SLOW_PROBE, *strike(number, 10, 8)) as board:
        with suspended(board, *FOREVER, "--elf", elf):
            pass
    assert board.report["cores"][0]["state"] == "running"


def test_after_ctrl_z_the_run_has_the_rest_of_its_time():
    elf, seconds = build("shallow.c"), 2
    arguments = ["sample", "--samples", 5, "--duration", seconds, "--rate", "max", "--elf", elf]
    with Board(elf, *SLOW_PROBE, *strike(signal.SIGTSTP, 2, 8)) as board:
        with suspended(board, *arguments) as process:
            time.sleep(seconds)
            assert foreground(process).total() == 5
    assert_unharmed(board.report)


def test_ctrl_z_suspends_a_trace_whose_ring_is_always_full():
    elf, transfers = stub.build("stub/split.c", "trace", "UNIT=1"), 4000
    with Board(elf, "--probe", "mcu-link", *strike(signal.SIGTSTP, 0, transfers)) as board:
        with suspended(board, "trace", "--events", 10000, "--elf", elf):
            pass
    assert board.report["transfers"] < 2 * transfers


@pytest.mark.parametrize("transfers", [0, 9, 20])
def test_ctrl_z_in_a_pass_leaves_no_breakpoint(transfers):
    elf = build("passes.c")
    with Board(elf, *strike(signal.SIGTSTP, 6, transfers)) as board:
        with suspended(board, *FOREVER, *PASSES, "--elf", elf):
            pass
    assert board.report["cores"][0]["state"] == "running"
    assert not any(value & 1 for name, value in breakpoints(board.report).items() if "COMP" in name)


@pytest.mark.parametrize("resumes", [2, 3])
def test_the_pass_that_ctrl_z_cuts_is_not_counted(resumes, tmp_path):
    elf, recording = build("passes.c"), tmp_path / "run.fpprof"
    arguments = ["sample", *PASSES, "--passes", 6, "--rate", 0.01, "--save", recording]
    with Board(elf, "--gap", 3000, *strike(signal.SIGTSTP, resumes, 2)) as board:
        with suspended(board, *arguments, "--elf", elf) as process:
            foreground(process)
    lines = recording.read_text().splitlines()
    costs = {int(line.split()[1]) for line in lines if line.endswith(("timed", "exact"))}
    stops = "".join(halt["stack"][0]["function"][0] for halt in board.report["halts"])
    assert json.loads(lines[-1].removeprefix("end "))["passes"] == stops.count("fi") == 6
    assert len(costs) == 1 and 0 < costs.pop() - 2 * (6000 + 3000 + 1000) < 40
    assert_unharmed(board.report)


def test_after_sigkill_the_next_run_says_what_it_found_and_resume_mends_it(tmp_path):
    elf, recording = build("shallow.c"), tmp_path / "run.fpprof"
    with Board(elf, *SLOW_PROBE, *strike(signal.SIGKILL, 10, 8)) as board:
        board.fpprof(*FOREVER, "--elf", elf, "--save", recording, status=-signal.SIGKILL)
        refusal = board.fpprof("sample", "--elf", elf, status=3).stderr
        mended = board.fpprof("sample", "--elf", elf, "--resume", "--samples", 5).stdout
    assert "is halted" in refusal and "killed" in refusal and "--resume" in refusal
    assert parse_folded(mended).total() == 5
    assert board.report["cores"][0]["state"] == "running"
    saved = parse_folded(fpprof("report", recording).stdout)
    assert saved.total() >= 9 and not untrue(saved, board.report)


def breakpoints(report, when="after"):
    return {name: value for name, value in report[f"registers_{when}"].items() if "FP_" in name}


@pytest.mark.parametrize(
    "way_out, cpu, transfers",
    [("--resume", "m4f", 3), ("--reset", "m33", 3), ("--reset", "m4f", 30)],
)
def test_after_sigkill_in_a_pass_only_our_breakpoint_is_cleared(way_out, cpu, transfers):
    elf = build("passes.c", cpu=cpu)
    debuggers = ["--poke", "0xe0002000:3", "--poke", "0xe0002008:0x48100001"] * (cpu == "m33")
    with Board(elf, "--cpu", cpu, *debuggers, *strike(signal.SIGKILL, 6, transfers)) as board:
        board.fpprof(*FOREVER, *PASSES, "--elf", elf, status=-signal.SIGKILL)
        result = board.fpprof("sample", "--elf", elf, way_out, "--samples", 20, "--duration", 60)
    assert parse_folded(result.stdout).total() == 20
    assert board.report["cores"][0]["state"] == "running"
    assert breakpoints(board.report) == breakpoints(board.report, "before")


@pytest.mark.parametrize("way_out", ["--resume", "--reset"])
def test_the_way_out_also_clears_a_debuggers_breakpoint_that_holds_the_core(way_out):
    elf = build("passes.c", cpu="m33")
    pokes = {0xE000EDF0: 0xA05F0001, 0xE0002000: 3, 0xE0002008: symbols(elf)["frame"] | 1}
    debugger = [word for item in pokes.items() for word in ("--poke", "%#x:%#x" % item)]
    with Board(elf, "--cpu", "m33", "--gap", 20_000, *debugger) as board:
        assert way_out in board.fpprof("sample", "--elf", elf, status=3).stderr
        result = board.fpprof("sample", "--elf", elf, way_out, "--samples", 5, "--duration", 20)
    assert parse_folded(result.stdout).total() == 5
    assert board.report["cores"][0]["state"] == "running"


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_closed_pipe_costs_no_other_output(stream, tmp_path):
    elf, stats = build("shallow.c"), tmp_path / "stats.json"
    reader, writer = os.pipe()
    os.close(reader)
    with Board(elf) as board, open(writer, "w") as pipe:
        arguments = ["sample", "--elf", elf, "--samples", 5, "--stats", stats]
        result = board.fpprof(*arguments, status=None, **{stream: pipe})
    assert result.returncode >= 0, "died of a signal"
    assert json.loads(stats.read_text())["samples"] == 5
    assert_unharmed(board.report)


def test_a_full_disk_is_reported_and_costs_no_other_output(tmp_path):
    elf, recording = build("shallow.c"), tmp_path / "run.fpprof"
    with Board(elf) as board, open("/dev/full", "w") as full:
        arguments = ["sample", "--elf", elf, "--samples", 5, "--save", recording]
        result = board.fpprof(*arguments, status=2, stdout=full)
    assert "No space left" in result.stderr
    assert parse_folded(fpprof("report", recording).stdout).total() == 5
    assert_unharmed(board.report)


def test_a_recording_that_outgrows_its_room_in_mid_run_costs_no_sample(tmp_path):
    elf = build("shallow.c")
    arguments = ["sample", "--elf", elf, "--samples", 150, "--rate", "max"]
    with Board(elf) as board:
        limited = ["prlimit", "--fsize=2048", FPPROF]
        result = board.run([*limited, *arguments, "--save", tmp_path / "run.fpprof"], status=2)
    assert "run.fpprof" in result.stderr
    assert parse_folded(result.stdout).total() == len(board.report["halts"]) > 0
    assert_unharmed(board.report)
