"""At `--rate max` only round trips separate two samples. If their number depended on what the first
showed, some code would be sampled more than its share."""

import math

import pytest
from harness import board, firmware, rtos


def gaps_after(elf, function, *options):
    """The fewest waits to the next halt, by whether one was in `function`. Polls add to others."""
    halts = board.sample(elf, 70, board=["--gap", 3001, *options]).report["halts"][30:]
    gaps = {}
    for halt, following in zip(halts, halts[1:]):
        waits = following["waits_before"] - halt["waits_before"] - halt["waits"]
        is_in = function in board.fold(halt["stack"])
        gaps[is_in] = min(gaps.get(is_in, math.inf), waits)
    return gaps


def test_a_handler_whose_vector_is_read_is_followed_as_soon_as_a_thread():
    """The dispatcher jumps to its task, so only the vector shows who called."""
    gaps = gaps_after(firmware.build("rtos/rtic.c", flags=["-DTAIL_CALL"]), "fir")
    assert gaps[True] == gaps[False]


@pytest.mark.parametrize("probe", ["debugprobe", "stlink-v3"])
def test_a_task_is_followed_as_soon_as_the_idle_task(probe):
    elf = rtos.build("rtos/shares.c", None, "PERIOD_TICKS=15")
    gaps = gaps_after(elf, "prvIdleTask", "--probe", probe)
    assert gaps[True] == gaps[False]
