"""Trouble on the wire and in the chip, at every position of a sample's traffic."""

import functools
import itertools
import random

import pytest
from harness.board import assert_unharmed, sample, untrue
from harness.chips import build_for_chip
from harness.firmware import build

RECOVERABLE = [
    "wait", "stall", "fault", "parity", "lost-link", "lost-ack", "slow-register", "short-reply",
    "reset", "power-cycle",
]
# The probe's own retries absorb the first; the second does harm only at some positions.
UNSEEN = ("wait", "slow-register")

DFSR, DEMCR = 0xE000ED30, 0xE000EDFC
WARM_UP = 10
# Resumes from one fault to the next, so that each meets a sampler that has got over the last.
SPACING = 3


@functools.cache
def transfers_per_sample():
    short, long = (sample(build("shallow.c"), count).report["transfers"] for count in (20, 40))
    return (long - short) // 20 + 2


def faults(kinds_and_positions):
    """Returns the board's options, and how many samples it takes to meet them all."""
    options = []
    for turn, (kind, position) in enumerate(kinds_and_positions):
        options += ["--fault", f"{kind}@{WARM_UP + SPACING * turn}+{position}"]
    return options, WARM_UP + SPACING * (len(options) // 2 + 2)


def assert_recovered(result, samples, injected):
    assert result.report["faults_injected"] == injected
    assert result.stacks.total() == samples
    assert not untrue(result.stacks, result.report)
    assert {write["address"] for write in result.report["writes"]} <= {DFSR, DEMCR}
    assert result.report["register_writes"] == 0
    assert_unharmed(result.report)


@pytest.mark.parametrize("kind", RECOVERABLE)
def test_a_fault_at_every_position_of_a_sample_is_survived(kind):
    positions = range(transfers_per_sample())
    board, samples = faults((kind, position) for position in positions)
    result = sample(build("shallow.c"), samples, board=[*board, "--gap", 2000])
    assert_recovered(result, samples, len(positions))
    if kind in ("reset", "power-cycle"):
        assert result.stats["resets"] == len(positions)
    elif kind not in UNSEEN:
        assert result.stats["faults"] >= len(positions)


@pytest.mark.parametrize(
    "chip, probe",
    [("generic", "debugprobe"), ("generic", "daplink"), ("rp2040", "mcu-link"),
     ("rp2350", "debugprobe-2.2")],
)
def test_a_storm_of_faults_in_samples_of_several_bursts_is_survived(chip, probe):
    chance = random.Random(f"{chip} {probe}")
    # Some overlap, so that recoveries are struck too.
    board, samples = faults((chance.choice(RECOVERABLE), chance.randrange(250)) for _ in range(60))
    board += ["--chip", chip, "--probe", probe]
    result = sample(build_for_chip("layouts.c", chip), samples + 10, board=board)
    assert_recovered(result, samples + 10, 60)


@pytest.mark.parametrize("kind", [kind for kind in RECOVERABLE if kind not in UNSEEN])
@pytest.mark.parametrize("chip", ["stm32f4", "rp2040"])
def test_faults_while_attaching_and_detaching_are_survived(kind, chip):
    chance = random.Random(f"{kind} {chip}")
    places = [f"0+{chance.randrange(40)}", f"0+{chance.randrange(100, 200)}", "3+4"]
    board = [word for place in places for word in ("--fault", f"{kind}@{place}")]
    result = sample(build_for_chip("shallow.c", chip), 3, board=[*board, "--chip", chip])
    assert result.report["faults_injected"] == len(places)
    assert result.stacks.total() == 3 and not untrue(result.stacks, result.report)
    assert chip[:6].upper() in result.stats["target"]
    assert_unharmed(result.report)


@pytest.mark.parametrize(
    "probe, waits",
    # An ST-Link absorbs 100 by itself.
    [("debugprobe", 40), ("jlink", 40), ("stlink-v2", 350), ("stlink-v3-j3", 350)],
)
def test_a_slow_access_behind_another_error_is_waited_for_and_a_hung_one_aborted(probe, waits):
    errors = ["fault", "parity", "lost-link", "lost-ack", "short-reply"]
    cases = itertools.product(errors, [f"wait={waits}", "stall"], [0, 2])
    # The first is an earlier client's.
    board = [f"--fault=wait={waits}@0+0"]
    for turn, (error, delay, lag) in enumerate(cases, 1):
        board += [f"--fault={error}@{2 * turn}+8", f"--fault={delay}@{2 * turn}+{8 + lag}"]
    result = sample(build("shallow.c"), 45, board=[*board, "--probe", probe, "--gap", 2000])
    assert_recovered(result, 45, len(board))
    assert result.report["hasty_aborts"] == 0


@pytest.mark.parametrize("kind", ["fault", "parity", "lost-link", "slow-register", "reset"])
def test_faults_behind_openocd_are_survived(kind):
    positions = range(0, 70, 5)
    board, samples = faults((kind, position) for position in positions)
    result = sample(build("shallow.c"), samples, board=board, via="openocd")
    assert result.report["faults_injected"] == len(positions)
    assert result.stacks.total() == samples and not untrue(result.stacks, result.report)
    assert result.report["cores"][0]["state"] == "running"


@pytest.mark.parametrize("via", ["usb", "openocd"])
@pytest.mark.parametrize("delay", [1, 6])
def test_a_core_that_is_always_slow_with_its_registers(delay, via):
    result = sample(build("layouts.c"), 25, board=["--register-delay", delay], via=via)
    assert result.stacks.total() == 25 and not untrue(result.stacks, result.report)


@pytest.mark.parametrize("kind, cause", [("unplug", "unplugged"), ("cut-cable", "answering")])
@pytest.mark.parametrize("position", [1, 25])
def test_a_lost_board_ends_the_run_and_keeps_the_samples(kind, cause, position):
    result = sample(build("shallow.c"), 100, board=["--fault", f"{kind}@20+{position}"], status=3)
    assert result.stacks.total() >= 19 and not untrue(result.stacks, result.report)
    assert cause in result.stderr
    if result.report["cores"][0]["state"] == "halted":
        assert "may be halted" in result.stderr


@pytest.mark.parametrize("via", ["usb", "openocd"])
def test_a_lock_up_ends_the_run_and_keeps_the_samples(via):
    result = sample(build("shallow.c"), 100, board=["--fault", "lockup@20+0"], via=via, status=3)
    assert result.stacks.total() >= 19 and not untrue(result.stacks, result.report)
    assert "locked up" in result.stderr
    assert not any("[unknown]" in stack for stack in result.stacks)
    # OpenOCD halts such a core as soon as it polls.
    assert via == "openocd" or result.report["cores"][0]["state"] == "locked up"
