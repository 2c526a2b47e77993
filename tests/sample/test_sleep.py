"""Sleep and the CPU load, on links and chips that make them hard to see."""

import pytest
from harness.board import Board, assert_unharmed, sample, true_stacks, untrue
from harness.firmware import build, source_file
from harness.run import fpprof, parse_folded, share

PROGRAM = """
#include "cortex_m.h"

volatile uint32_t sink, never;

NOINLINE void work(void)
{
    for (unsigned i = 0; i < 400; i++)
        sink += i;
}

void SysTick_Handler(void)
{
    work();
    sink++;
}

int main(void)
{
    systick_start(10007);
    %s
}
"""

# A WFE that returns at once, as an event is always pending.
NEVER_SLEEPS = 'for (;;) __asm volatile("sev; wfe");'
SLEEPS_ON_EXIT = "REGISTER(0xE000ED10) = 2; for (;;) sink++;"
# A copy of `wfi; bx lr` stands in for a ROM, which is in no ELF.
SLEEPS_IN_ROM = """
    static volatile uint32_t code;
    code = 0x4770BF30;
    for (;;)
        ((void (*)(void))((uintptr_t)&code | 1))();
"""


def firmware(main):
    return build(source_file(PROGRAM % main))


@pytest.mark.parametrize("via", ["usb", "openocd"])
def test_a_core_that_wakes_or_dozes_off_just_before_the_halt_is_judged_by_the_halt(via):
    gap = {"usb": 100, "openocd": 3700}[via]
    result = sample(build("sleepy.c"), 60, via=via, board=["--gap", gap])
    assert result.stacks == true_stacks(result.report)
    assert share(result.stacks, "[sleep]") > 0 and share(result.stacks, "measure") > 0


@pytest.mark.parametrize("main", [SLEEPS_ON_EXIT, SLEEPS_IN_ROM], ids=["on exit", "in a ROM"])
def test_sleep_with_no_wfi_in_the_elf(main):
    result = sample(firmware(main), 30, via="openocd", board=["--gap", 3700])
    # Left alone, the core sleeps whenever it is not in the handler.
    working = share(true_stacks(result.report), "[interrupt]")
    assert 0 < working < 0.6
    assert share(result.stacks, "[interrupt]") == working
    assert share(result.stacks, "[sleep]") == pytest.approx(1 - working, abs=0.07)


def test_a_wfe_that_returns_at_once_is_no_sleep():
    result = sample(firmware(NEVER_SLEEPS), 40)
    assert not untrue(result.stacks, result.report)
    assert result.stats["cpu_load_percent"] is None and "CPU load unknown" in result.stderr


def test_pc_mode_claims_no_load_from_a_wfe_that_returns_at_once():
    result = sample(firmware(NEVER_SLEEPS), 5000, "--mode", "pc", board=["--gap", 1000])
    assert result.stats["cpu_load_percent"] is None


def test_pc_mode_claims_no_load_where_reads_wait_for_the_core_to_wake():
    result = sample(build("sleepy.c"), 2000, "--mode", "pc", board=["--sleep-stalls"])
    assert result.stats.get("cpu_load_percent") is None and "no CPU load" in result.stderr
    assert share(result.stacks, "measure") > 0.9
    assert_unharmed(result.report)


def test_pc_mode_takes_no_samples_from_reads_that_openocd_gives_up_on():
    arguments = ["--mode", "pc", "--no-verify"]
    options = {"via": "openocd", "board": ["--sleep-stalls"], "status": 3}
    result = sample(build("sleepy.c"), 400, *arguments, **options)
    assert "in sleep" in result.stderr and not result.stacks


def test_a_gdb_server_shows_sleep_too():
    elf = build("sleepy.c")
    with Board(elf, "--gap", 3700) as board, board.openocd(gdb=True) as openocd:
        arguments = ["--gdb", openocd.gdb_port, "--samples", 10, "--rate", "max", "--no-inline"]
        result = fpprof("sample", "--elf", elf, *arguments)
    stacks = parse_folded(result.stdout)
    assert not untrue(stacks, board.report)
    assert share(stacks, "[sleep]") > 0 and "CPU load" in result.stderr
