"""At `--rate max` only round trips separate two samples. If their number depended on what the first
showed, some code would be sampled more than its share."""

import statistics
from collections import defaultdict

import pytest
from harness import board, firmware, rtos


def gaps_after(report, functions):
    """For each function, the median of the waits from a halt in it to the next halt."""
    gaps = defaultdict(list)
    halts = report["halts"][20:]
    for halt, following in zip(halts, halts[1:]):
        waits = following["waits_before"] - halt["waits_before"] - halt["waits"]
        for function in functions & set(board.fold(halt["stack"])):
            gaps[function].append(waits)
    return {function: statistics.median(waits) for function, waits in gaps.items()}


def test_a_handler_whose_vector_is_read_is_followed_as_soon_as_a_thread():
    """The dispatcher jumps to its task, so only the vector shows who called."""
    elf = firmware.build("rtos/rtic.c", flags=["-DTAIL_CALL"])
    gaps = gaps_after(board.sample(elf, 80, board=["--gap", 3001]).report, {"fir", "main"})
    assert gaps["fir"] == gaps["main"]


@pytest.mark.parametrize("probe", ["debugprobe", "stlink-v3"])
def test_a_task_that_is_read_again_is_followed_as_soon_as_the_idle_task(probe):
    elf = rtos.build("rtos/shares.c", None, "PERIOD_TICKS=15")
    report = board.sample(elf, 80, board=["--probe", probe, "--gap", 3001]).report
    gaps = gaps_after(report, {"control_task", "prvIdleTask"})
    assert gaps["control_task"] == gaps["prvIdleTask"]
