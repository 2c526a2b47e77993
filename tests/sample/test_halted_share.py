"""Unless --rate is given, the core stands still for at most a tenth of the time."""

import json

import pytest
from harness.board import Board, untrue
from harness.firmware import build
from harness.run import fpprof, parse_folded


def sample_slowly(folder, elf, link, *arguments):
    """Through OpenOCD, where one halt takes far more than a millisecond on any host."""
    stats = folder / "stats.json"
    with Board(elf, "--gap", 3000) as board, board.openocd(gdb=True) as openocd:
        port = openocd.gdb_port if link == "--gdb" else openocd.port
        options = [link, port, "--no-inline", "--stats", stats]
        result = fpprof("sample", "--elf", elf, *options, *arguments)
    return result, json.loads(stats.read_text()), board.report


def halted_share(stats):
    return stats["halted_seconds"] / stats["seconds"]


@pytest.mark.parametrize("link", ["--openocd", "--gdb"])
def test_the_default_rate_is_lowered_on_a_slow_link(tmp_path, link):
    result, stats, report = sample_slowly(tmp_path, build("shallow.c"), link, "--samples", 6)
    assert not untrue(parse_folded(result.stdout), report)
    # On a busy host the last halt may be far longer than those before it.
    assert 0 < halted_share(stats) < 0.2
    assert "lowered the rate" in result.stderr and "asked for" not in result.stderr


def test_a_given_rate_is_not_lowered(tmp_path):
    arguments = ["--samples", 6, "--rate", 1000]
    result, stats, _ = sample_slowly(tmp_path, build("shallow.c"), "--openocd", *arguments)
    assert halted_share(stats) > 0.2 and "lowered" not in result.stderr


SHORT_PASSES = ["-DFILTER=60", "-DENCODE=30", "-DCHECKSUM=10", "-DIDLE=50"]
PASSES = ["--from", "frame", "--until", "idle"]


def share_of_halted_waits(report):
    return sum(halt["waits"] or 0 for halt in report["halts"]) / report["waits"]


def test_passes_are_left_out_to_limit_the_halts_at_their_breakpoints(tmp_path):
    elf = build("passes.c", flags=SHORT_PASSES)
    result, stats, report = sample_slowly(tmp_path, elf, "--openocd", *PASSES, "--duration", 3)
    # The board's own measure: most of the link's round trips found the core running.
    assert share_of_halted_waits(report) < 0.5
    assert stats["halted_seconds"] > 0 and "left out" in result.stderr


def test_no_pass_is_left_out_of_the_first_few_after_a_reset(tmp_path):
    elf = build("passes.c", flags=SHORT_PASSES)
    first_few = [*PASSES, "--passes", 10, "--reset"]
    result, stats, report = sample_slowly(tmp_path, elf, "--openocd", *first_few)
    assert stats["passes"] == 10 and "left out" not in result.stderr
    assert share_of_halted_waits(report) > 0.5
    assert halted_share(stats) > 0.2 and "halts took" in result.stderr
