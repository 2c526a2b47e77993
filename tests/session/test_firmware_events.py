"""What firmware does to a profiler: sleep, breakpoints, semihosting and lock-ups."""

import pytest
from harness.board import (
    Board, assert_share, assert_unharmed, on_board, sample, true_stacks, untrue,
)
from harness.firmware import build, build_for_qemu, source_file
from harness.run import parse_folded, share

BOTH_WAYS = pytest.mark.parametrize("via", ["usb", "openocd"])

# `event` comes a while after DFSR has shown the first halt.
PROGRAM = """
#include <stdio.h>
#include "cortex_m.h"

volatile uint32_t sink;
%s

NOINLINE void work(void)
{
    for (unsigned i = 0; i < 20000; i++)
        sink += i;
}

NOINLINE void event(void)
{
    %s
}

int main(void)
{
    while (!(REGISTER(0xE000ED30) & 1))
        work();
    for (unsigned i = 0; i < 4; i++)
        work();
    event();
    for (;;)
        work();
}
"""


def firmware(event, definitions=""):
    return build(source_file(PROGRAM % (definitions, event)))


def calls(report, function):
    return report["cores"][0]["functions"][function]["calls"]


@pytest.mark.parametrize("via, samples", [("usb", 300), ("openocd", 100)])
def test_sleep_has_its_true_share_and_gives_the_cpu_load(via, samples):
    # Long gaps, because each halt wakes the core, which then works out of turn.
    result = sample(build("sleepy.c"), samples, via=via, board=["--gap", 50000])
    core = result.report["cores"][0]
    asleep = share(result.stacks, "[sleep]")
    assert_share(asleep, core["cycles_asleep"] / core["cycles"], samples)
    assert result.stats["cpu_load_percent"] == pytest.approx(100 * (1 - asleep), abs=0.1)
    sleeps = {stack: count for stack, count in result.stacks.items() if "[sleep]" in stack}
    assert max(sleeps, key=sleeps.get) == ("Reset_Handler", "main", "idle", "[sleep]")


@pytest.mark.parametrize(
    "trouble, mode, samples",
    [
        ("--sleep-reads-zero", "halt", 100),
        ("--sleep-reads-zero", "pc", 2000),
        ("--sleep-stalls", "halt", 100),
    ],
)
def test_a_bus_that_stops_in_sleep_still_shows_the_sleep(trouble, mode, samples):
    result = sample(build("sleepy.c"), samples, "--mode", mode, board=[trouble, "--gap", 50000])
    core = result.report["cores"][0]
    assert {stack[-1] for stack in result.stacks} <= {"[sleep]", *core["functions"]}
    assert_share(share(result.stacks, "[sleep]"), core["cycles_asleep"] / core["cycles"], 100)
    assert_unharmed(result.report)


@pytest.mark.parametrize("trouble", ["--sleep-reads-zero", "--sleep-stalls"])
def test_firmware_that_never_wakes_is_verified_and_sampled(trouble):
    program = '#include "cortex_m.h"\nint main(void) { for (;;) wait_for_interrupt(); }'
    result = sample(build(source_file(program)), 10, board=[trouble])
    assert result.stacks == {("Reset_Handler", "main", "[sleep]"): 10}
    assert_unharmed(result.report)


def test_reads_that_stall_behind_openocd_do_not_refuse_the_right_elf():
    result = sample(build("sleepy.c"), 5, via="openocd", board=["--sleep-stalls"])
    assert result.stacks.total() == 5 and not untrue(result.stacks, result.report)


def test_sleep_does_not_excuse_code_where_the_chip_has_no_memory():
    with Board(build("sleepy.c")) as board, board.reach("openocd") as target:
        other = build_for_qemu("sleepy.c", "mps2-an505")
        refusal = board.fpprof("sample", *target, "--elf", other, status=2)
    assert "cannot be read" in refusal.stderr


def test_sleep_does_not_excuse_the_wrong_elf():
    with Board(build("sleepy.c"), "--sleep-reads-zero") as board:
        refusal = board.fpprof("sample", "--elf", build("sleepy.c", opt="-O0"), status=2)
    assert "does not run" in refusal.stderr


@BOTH_WAYS
def test_a_bkpt_is_reported_and_the_core_left_on_it(via):
    result = sample(firmware('__asm__("bkpt 1");'), 1000, via=via, status=3)
    assert "BKPT" in result.stderr and "in event" in result.stderr
    assert result.stacks.total() > 0 and not untrue(result.stacks, result.report)
    core = result.report["cores"][0]
    assert (core["state"], core["stack"][0]["function"]) == ("halted", "event")


def test_resume_goes_on_past_a_bkpt():
    result = sample(firmware('__asm__("bkpt 1");'), 100, "--resume")
    assert "BKPT" in result.stderr
    assert result.stacks == true_stacks(result.report)
    assert calls(result.report, "work") > 8
    assert_unharmed(result.report)


@BOTH_WAYS
def test_semihosting_output_reaches_stderr_and_an_exit_ends_the_run(via):
    elf = firmware('printf("pi\\n"); semihosting_print("is \\033[2J3\\n"); semihosting_exit(0);')
    result = on_board(elf, "sample", "--duration", "inf", "--rate", "max", via=via)
    assert "pi\nis " in result.stderr and "\033" not in result.stderr
    assert share(parse_folded(result.stdout), "work") > 0.5


@pytest.mark.parametrize("mode", ["halt", "pc"])
def test_after_a_reset_a_call_before_the_first_sample_is_served(mode):
    greet = '#include "cortex_m.h"\nint main(void) { semihosting_print("hello\\n"); for (;;); }'
    result = sample(build(source_file(greet)), 5, "--reset", "--mode", mode)
    assert "hello" in result.stderr and share(result.stacks, "main") == 1
    assert_unharmed(result.report)


def test_a_failing_semihosting_exit_fails_the_run_and_keeps_the_samples():
    result = sample(firmware("semihosting_exit(1);"), 1000, status=3)
    assert result.stacks.total() > 0 and "exit" in result.stderr


OPEN_A_FILE = """
    static const char path[] = "%s";
    uint32_t block[] = { (uint32_t)path, 4, sizeof path - 1 };
    register uint32_t r0 __asm__("r0") = 1;
    register uint32_t *r1 __asm__("r1") = block;
    __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
    semihosting_exit(r0 != UINT32_MAX);
"""


def test_semihosting_opens_none_of_the_hosts_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert calls(sample(firmware(OPEN_A_FILE % "log.txt"), 1000).report, "semihosting_exit") == 1
    assert list(tmp_path.iterdir()) == []


def test_a_fault_in_the_fault_handler_is_a_lock_up():
    elf = firmware("__builtin_trap();", "void HardFault_Handler(void) { __builtin_trap(); }")
    result = sample(elf, 1000, status=3)
    assert "locked up" in result.stderr
    assert result.stacks.total() > 0 and not untrue(result.stacks, result.report)


def test_a_reset_by_the_firmware_is_reported_and_sampling_goes_on():
    result = sample(firmware("SCB_AIRCR = 0x05FA0004;"), 120)
    assert result.stats["resets"] == result.report["resets"] > 0
    assert "reset" in result.stderr
    assert result.stacks.total() == 120 and not untrue(result.stacks, result.report)
