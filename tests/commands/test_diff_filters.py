"""`diff` on a part of the firmware, whose true change the tests construct."""

import json
import random

import pytest
from harness.profiles import shuffled, write_folded, write_recording
from harness.run import fpprof

BASE = {"main;dsp;fir": 8000, "main;dsp;mix": 4000, "main;log;put": 8000}
FIR_SLOWER = {**BASE, "main;dsp;fir": 11000}
LOG_SLOWER = {**BASE, "main;log;put": 16000}
LOG_FASTER = {**BASE, "main;log;put": 1000}
# The whole got faster, which hides the rest from an unfiltered gate.
BOTH = {**FIR_SLOWER, "main;log;put": 1000}


def passes(path, counts, **run):
    return write_recording(path, shuffled(counts), passes=[sum(counts.values())] * 10, **run)


def load(path, counts):
    return write_folded(path, {**counts, "main;[sleep]": 40000 - sum(counts.values())})


def counted(path, counts):
    return passes(path, counts, mode="count", unit="instructions")


def diff(write, folder, base, new, *options, status):
    paths = write(folder / "base", base), write(folder / "new", new)
    return json.loads(fpprof("diff", *paths, "--format=json", *options, status=status).stdout)


def blamed(result):
    own = [row for row in result["functions"] if row["scope"] == "own"]
    return {row["name"] for row in own if row["verdict"] == "regression"}


@pytest.mark.parametrize("write", [passes, load, counted, write_folded])
@pytest.mark.parametrize(
    "option, new, percent",
    [("--focus=dsp", LOG_SLOWER, 0), ("--ignore=log", LOG_FASTER, 0), ("--focus=dsp", BOTH, 25),
     ("--ignore=log", BOTH, 25)],
)
def test_the_total_is_the_cost_of_what_is_left(write, option, new, percent, tmp_path):
    options = [option, *["--same-work"] * (write is write_folded)]
    result = diff(write, tmp_path, BASE, new, *options, status=int(percent > 0))
    assert result["total"]["change_percent"] == pytest.approx(percent)
    assert result["total"]["base"] == pytest.approx({load: 30, counted: 1200}.get(write, 12000))
    assert blamed(result) == ({"fir"} if percent else set())
    assert "put" not in {row["name"] for row in result["functions"]}
    assert result["filter"] == option.replace("=", " ")


def test_a_gate_on_shares_sees_the_focus_grow_and_not_what_is_ignored(tmp_path):
    result = diff(write_folded, tmp_path, BASE, FIR_SLOWER, "--shares", "--focus=fir", status=1)
    assert blamed(result) == {"fir"}
    diff(write_folded, tmp_path, BASE, LOG_FASTER, "--shares", "--ignore=log", status=0)


def test_a_small_part_has_the_margin_of_its_own_samples(tmp_path):
    """The passes' cost is exact, and the share of the part is not."""
    def drawn(path, seed):
        stacks = random.Random(seed).choices(["main;rare", "main;rest"], [1, 99], k=5000)
        return write_recording(path, stacks, passes=[1000] * 10)

    totals = [diff(drawn, tmp_path, n, n + 9, "--focus=rare", status=4)["total"] for n in range(6)]
    assert max(total["change_percent"] for total in totals) > 5


@pytest.mark.parametrize("write", [passes, load, counted])
@pytest.mark.parametrize("focus", ["fri", "fir", "fast"])
def test_a_focus_that_misses_a_side_does_not_pass(write, focus, tmp_path):
    renamed = {stack.replace("fir", "fast"): count for stack, count in BASE.items()}
    result = diff(write, tmp_path, BASE, renamed, "--focus", focus, status=4)
    assert "the filter leaves" in result["headline"]


@pytest.mark.parametrize("option", ["--focus=dsp", "--ignore=dsp"])
def test_stacks_that_lost_their_callers_decide_nothing(option, tmp_path):
    new = {**BASE, "main;dsp;fir": 4000, "[truncated];fir": 4000}
    assert "truncated" in diff(passes, tmp_path, BASE, new, option, status=4)["headline"]
    diff(passes, tmp_path, new, new, option, status=0)


def test_hidden_frames_move_the_blame_and_not_the_total(tmp_path):
    result = diff(load, tmp_path, BASE, FIR_SLOWER, "--hide=fir|sleep", status=1)
    assert blamed(result) == {"dsp"}
    assert (result["total"]["base"], result["total"]["new"]) == pytest.approx((50, 57.5))


def test_no_idle_leaves_waiting_out_of_a_pass_and_the_load_alone(tmp_path):
    base, new = ({**BASE, "main;[sleep]": count} for count in (5000, 15000))
    diff(passes, tmp_path, base, new, status=1)
    diff(passes, tmp_path, base, new, "--ignore=log", status=1)
    assert diff(passes, tmp_path, base, new, "--no-idle", status=0)["total"]["new"] == 20000
    totals = [diff(load, tmp_path, BASE, BOTH, *more, status=0) for more in ([], ["--no-idle"])]
    assert totals[0]["total"] == totals[1]["total"]
