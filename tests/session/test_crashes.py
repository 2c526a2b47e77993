"""A firmware that dies or hangs fails every command, and one that only looks so does not."""

import pytest
from harness import stub
from harness.board import assert_unharmed, on_board, sample, untrue
from harness.firmware import build
from harness.remote import backtrace_functions, on_qemu, qemu_firmware, qemu_server
from harness.run import fpprof, parse_folded

FAULT = "END=fault()"
LOOP = ["--from", "frame", "--until", "frame"]
CALLERS = ["check", "main", "Reset_Handler"]


def for_board(*macros, **options):
    return build("dies.c", flags=[f"-D{macro}" for macro in macros], **options)


def for_qemu(*macros):
    return qemu_firmware("dies.c", *macros)


def assert_fault_is_shown(stderr):
    assert "has crashed" in stderr and "HardFault" in stderr and "UNDEFINSTR" in stderr
    assert backtrace_functions(stderr)[-5:] == [None, "fault", *CALLERS]


@pytest.mark.parametrize(
    "arguments",
    [
        ["sample", "--samples", 40],
        ["sample", "--duration", "inf", "--rate", 100],
        ["sample", "--from", "frame", "--until", "rest", "--samples", 5000],
        ["stack", "--limit", "90%", "--rate", 100],
    ],
)
def test_a_fault_fails_each_command_on_qemu(arguments):
    assert_fault_is_shown(on_qemu(arguments[0], for_qemu(FAULT), *arguments[1:], status=3).stderr)


@pytest.mark.parametrize(
    "via, arguments",
    [
        ("usb", ["top"]),
        ("usb", ["sample", "--mode", "pc", "--rate", 50, "--duration", "inf"]),
        ("usb", ["stack", "--duration", "inf"]),
        ("openocd", ["sample", *LOOP, "--samples", 5000]),
    ],
)
def test_a_fault_before_the_first_sample_fails_each_command_on_a_board(via, arguments):
    result = on_board(for_board(FAULT, "FRAMES=0" if via == "usb" else "FRAMES=1"), *arguments,
                      via=via, status=3)
    assert_fault_is_shown(result.stderr)
    assert result.report["cores"][0]["state"] == "running"


def test_a_fault_fails_the_stub_mode():
    elf = stub.build("dies.c", "sampler", FAULT, "SAMPLER")
    assert_fault_is_shown(sample(elf, 5000, "--mode", "stub", status=3).stderr)


def test_a_fault_fails_a_trace():
    elf = stub.build("dies.c", "trace", FAULT, "FRAMES=0")
    result = on_board(elf, "trace", "--events", 100000, status=3)
    assert "has crashed" in result.stderr and "UNDEFINSTR" in result.stderr


def test_a_crashed_run_is_saved_and_fails_the_gate(tmp_path):
    saved = tmp_path / "run.fpprof"
    result = on_qemu("sample", for_qemu(FAULT), *LOOP, "--samples", 40, "--save", saved, status=3)
    assert "work" in result.stdout + fpprof("report", saved).stdout
    assert "crashed" in fpprof("diff", saved, saved, status=3).stderr


def test_a_fault_fails_a_run_through_a_gdb_server():
    elf = for_qemu(FAULT)
    with qemu_server(elf) as port:
        result = fpprof("sample", "--gdb", port, "--elf", elf, *LOOP, "--passes", 9, status=3)
    assert_fault_is_shown(result.stderr)


@pytest.mark.parametrize(
    "macros, place",
    [
        (["END=abort()", "TICKS"], "abort"),
        (["END=Error_Handler()", "TICKS"], "Error_Handler"),
        (["END=fatal_stop()", "TICKS"], "fatal_stop"),
        (["END=mask()", "TICKS", "UNCONDITIONAL"], "check"),
        (["END=spin()"], "check"),
        (["END=stray_interrupt()"], "the handler of IRQ 3"),
        ([FAULT, "ON_FAULT=blink()"], "the handler of HardFault"),
        ([FAULT, "ON_FAULT=wait()"], "the handler of HardFault"),
    ],
)
def test_each_kind_of_dead_end_is_a_crash(macros, place):
    result = on_qemu("sample", for_qemu(*macros), "--duration", "inf", "--rate", 20, status=3)
    assert f"it is stuck in {place}\n" in result.stderr
    assert backtrace_functions(result.stderr)[-2:] == CALLERS[1:]


@pytest.mark.parametrize(
    "macros",
    [
        ["END=idle()", "UNCONDITIONAL"],
        ["END=spin()", "TICKS"],
        ["END=stray_interrupt()", "ON_IRQ=blink()"],
        [FAULT, "ON_FAULT=RECOVER_AFTER(100000)"],
        [FAULT, "ON_FAULT=RECOVER_AFTER(100000000)"],
    ],
)
def test_idle_loops_long_handlers_and_recovered_faults_are_no_crash(macros):
    result = on_qemu("sample", for_qemu(*macros), "--samples", 60, "--rate", 20)
    assert parse_folded(result.stdout).total() == 60


def test_a_fault_that_its_handler_does_not_cure_is_a_crash():
    result = on_board(for_board(FAULT, "ON_FAULT="), "sample", "--duration", "inf", status=3)
    assert_fault_is_shown(result.stderr)


def test_watching_for_crashes_does_not_halt_an_idle_loop():
    elf = for_board("END=idle()", "UNCONDITIONAL", "TICKS")
    assert on_board(elf, "sample", "--mode", "pc", "--duration", "500ms").report["halts"] == []


def test_a_bkpt_that_comes_just_before_a_halt_is_no_sample():
    elf = for_board("END=break_often()", "FRAMES=0")
    result = sample(elf, 60, "--resume", board=["--gap", 300])
    assert not untrue(result.stacks, result.report)


def test_a_lockup_comes_with_its_backtrace():
    result = on_qemu("sample", for_qemu(FAULT, "ON_FAULT=fault()"), "--samples", 50, status=3)
    assert "locked up" in result.stderr and backtrace_functions(result.stderr)[-3:] == CALLERS


@pytest.mark.parametrize(
    "limits", [[*LOOP, "--samples", 40], ["--from", "frame", "--until", "rest", "--passes", 9]]
)
def test_a_hang_ends_a_run_that_waits_for_passes(limits):
    result = on_qemu("sample", for_qemu("END=count()"), *limits, status=4)
    assert "hangs" in result.stderr and backtrace_functions(result.stderr) == ["count", *CALLERS]


@pytest.mark.parametrize("limit", [["--samples", 10, "--timeout", "0.2s"], ["--duration", "0.2s"]])
def test_a_hang_in_a_pass_fails_the_run_although_interrupts_go_on(limit):
    elf = for_qemu("END=count()", "TICKS")
    result = on_qemu("sample", elf, *LOOP, *limit, "--rate", 100, status=4)
    assert "timed out" in result.stderr and backtrace_functions(result.stderr)[-3:] == CALLERS


def test_a_slow_pass_that_gives_the_last_samples_is_awaited_and_counted():
    result = on_qemu("sample", for_qemu("END=work(200000)", "TICKS"), *LOOP, "--samples", 20)
    assert "3 passes" in result.stderr


def test_a_pass_that_may_still_come_is_awaited_until_the_timeout():
    elf = for_board("END=blink()")
    result = on_board(elf, "sample", *LOOP, "--passes", 9, "--timeout", "300ms", status=4)
    assert "timed out" in result.stderr and backtrace_functions(result.stderr)[-3:] == CALLERS
    assert_unharmed(result.report)


def test_slow_passes_are_awaited():
    elf = for_qemu("END=work(5000000)", "FRAMES=1")
    result = on_qemu("sample", elf, "--from", "frame", "--until", "rest", "--passes", 2)
    assert "2 passes" in result.stderr
