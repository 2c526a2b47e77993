"""The spread of passes, --slowest, --limit and --worst-threshold, on frames of known costs."""

import json
from collections import Counter

import pytest
from harness.board import assert_unharmed, on_board
from harness.counts import count
from harness.firmware import build
from harness.profiles import write_folded, write_recording
from harness.remote import on_qemu, qemu_firmware
from harness.run import fpprof, parse_folded

USUAL, CLEANUP = 2 + 2 * 500, 2 + 2 * 20000
FRAME = 6 + USUAL
LATE_FRAME = FRAME + 1 + CLEANUP
LATE_PROFILE = Counter(frame=7, usual=USUAL, cleanup=CLEANUP)


def leaves(folded):
    weights = Counter()
    for stack, weight in parse_folded(folded).items():
        weights[stack[-1]] += weight
    return weights


def summary(*arguments, **options):
    return json.loads(fpprof("report", *arguments, "--format=json", **options).stdout)["run"]


def spread(run):
    return [run[f"pass_{name}"] for name in ("min", "median", "p99", "max")]


@pytest.fixture(scope="module")
def counted(tmp_path_factory):
    """200 frames, of which one is late."""
    folder = tmp_path_factory.mktemp("worst")

    def record(*macros):
        path = folder / "_".join([*macros, "run"])
        elf = qemu_firmware("worst_case.c", "PERIOD=150", *macros)
        if not path.exists():
            count(elf, "--call", "frame", "--passes", 200, "--save", path)
        return path

    return record


def test_the_spread_is_by_nearest_rank_also_of_merged_runs(tmp_path):
    odd, even = (
        write_recording(tmp_path / str(first), ["main"], passes=range(first, 1001, 2)[::-1])
        for first in (1, 2)
    )
    assert spread(summary(odd, even)) == [1, 500, 990, 1000]
    table = fpprof("report", odd, "--format=table").stdout
    assert "min 1, median 499, p99 989, max 999" in table


def test_slowest_shows_why_a_frame_was_late(counted):
    assert spread(summary(counted())) == [FRAME, FRAME, FRAME, LATE_FRAME]
    assert leaves(fpprof("report", counted(), "--slowest", 0.5).stdout) == LATE_PROFILE
    two = summary(counted(), "--slowest", "1%")
    assert (two["passes"], two["samples"]) == (2, FRAME + LATE_FRAME)
    assert summary(counted(), "--slowest", 100)["samples"] == 199 * FRAME + LATE_FRAME
    focused = fpprof("report", counted(), "--slowest", 1, "--focus", "usual").stdout
    assert leaves(focused) == {"usual": 2 * USUAL}
    assert summary(counted(), "--slowest=1", "--time=..1ms")["pass_max"] == FRAME


def test_slowest_in_a_sampled_run_keeps_the_recording_whole(tmp_path):
    arguments = ["--call=frame", "--passes=16", "--slowest=10", "--save", tmp_path / "run"]
    weights = leaves(on_qemu("sample", qemu_firmware("worst_case.c"), *arguments).stdout)
    assert weights["cleanup"] > 0.8 * weights.total()
    assert summary(tmp_path / "run", "--slowest=10")["pass_min"] == LATE_FRAME
    assert spread(summary(tmp_path / "run")) == [FRAME, FRAME, LATE_FRAME, LATE_FRAME]


@pytest.mark.parametrize(
    "limits, status, message",
    [
        ([f"frame={LATE_FRAME}"], 0, f"the costliest call took {LATE_FRAME:,} instructions"),
        ([f"frame={LATE_FRAME - 1}"], 1, "over --limit frame="),
        ([f"usual={USUAL}", f"cleanup={CLEANUP}", "descend=199"], 0, "took 199 "),
        (["main=1e9", f"usual={USUAL - 1}"], 1, "over --limit usual="),
        (["main=1e9"], 4, "not followed to its end"),
        (["usul=5"], 4, "did you mean 'usual'?"),
        *(([text], 2, "cannot be") for text in ["frame", "=5", "frame=", "frame=2ms", "frame=-1"]),
    ],
)
def test_a_limit_is_exact_on_a_count(counted, limits, status, message):
    options = [f"--limit={limit}" for limit in limits]
    result = fpprof("report", counted(), *options, status=status)
    assert message in result.stderr and ("Per call" in result.stdout) == (status != 2)


def test_a_limit_is_on_the_span_of_time(counted):
    fpprof("report", counted(), "--time=..1ms", f"--limit=frame={FRAME}")


@pytest.mark.parametrize("mode", ["halt", "count"])
def test_a_limit_alone_measures_its_function(mode):
    elf = qemu_firmware("worst_case.c", "FRAMES=8")
    for limit, status in (LATE_FRAME, 0), (LATE_FRAME - 1, 1):
        on_qemu("sample", elf, "--mode", mode, f"--limit=frame={limit}", status=status)


def test_a_cycle_of_tail_calls_passes_no_limit_by_its_parts():
    elf = qemu_firmware("count/known.S")
    count(elf, "--limit=ping=17", status=4)
    count(elf, "--limit=ping=17", "--call=ping", status=1)


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["--limit=frame=1", "--limit=usual=1"], "only the passes of frame"),
        (["--slowest=1"], "--slowest needs passes"),
        (["--slowest=0", "--call=frame"], "--slowest cannot be"),
        (["--slowest=101", "--call=frame"], "--slowest cannot be"),
    ],
)
def test_what_cannot_be_answered_is_refused_before_the_run(arguments, message):
    result = on_qemu("sample", qemu_firmware("worst_case.c"), *arguments, status=2)
    assert message in result.stderr and "samples in" not in result.stderr


def test_a_file_without_passes_passes_no_limit(tmp_path):
    folded = write_folded(tmp_path / "a", {"frame": 5})
    fpprof("report", folded, "--limit=frame=9", status=4)
    fpprof("report", folded, "--slowest=1", status=2)
    fpprof("diff", folded, folded, "--shares", "--worst-threshold=1", status=4)


def test_the_worst_threshold_catches_what_the_mean_hides(counted):
    base, new = counted(), counted("LATE_TURNS=22000")
    rise = 100 * 2 * 2000 / LATE_FRAME
    assert json.loads(fpprof("diff", base, new, "--format=json").stdout)["worst"] is None
    fpprof("diff", base, new, "--worst-threshold", rise + 0.01)
    fpprof("diff", base, base, "--worst-threshold", 0)
    result = fpprof("diff", base, new, "--worst-threshold", rise - 0.01, status=1).stdout
    assert "Regression: the costliest pass rose by 9.8%." in result
    assert f"Costliest pass: {LATE_FRAME:,} → {LATE_FRAME + 4000:,} instructions" in result


def test_the_worst_threshold_also_fails_a_build_that_is_faster_on_the_whole(counted):
    new = counted("TURNS=100", "LATE_TURNS=30000")
    result = fpprof("diff", counted(), new, "--worst-threshold=5", "--format=json", status=1)
    document = json.loads(result.stdout)
    assert (document["total"]["verdict"], document["worst"]["verdict"]) == ("faster", "regression")


def board_recording(path, passes, all_timed=True):
    """Each of `passes` is the end of a record, such as "100 0 0 timed"."""
    settings = {"mode": "halt", "unit": "cycles", "from": "frame", "passes_are_calls": True}
    lines = ["#fpprof recording v4", f"run {json.dumps(settings)}", 'frame {"name":"frame"}']
    lines += ["stack 0", "raw 0"]
    for text in ["100 0 0 sampled", "100 0 0 timed"] * 200 + passes:
        lines += ["s 0 1000"] * 10 * ("sampled" in text) + [f"pass {text}"]
    path.write_text("\n".join([*lines, f"end {json.dumps({'all_passes_timed': all_timed})}", ""]))
    return path


@pytest.mark.parametrize(
    "last, all_timed, status",
    [
        ("150 0 0 sampled 150", True, 0),
        ("151 0 0 timed", True, 1),
        ("151 0 0 timed", False, 1),
        ("160 0 0 sampled 9", True, 1),
        ("160 0 0 sampled 10", True, 4),
        ("100 0 0 timed", False, 4),
    ],
)
def test_a_verdict_is_true_or_undecided(tmp_path, last, all_timed, status):
    base = board_recording(tmp_path / "base", [])
    new = board_recording(tmp_path / "new", [last], all_timed)
    fpprof("report", new, "--limit=frame=150", status=status)
    fpprof("diff", base, new, "--worst-threshold=50", status=status)


def test_a_base_that_may_have_missed_its_worst_proves_no_rise(tmp_path):
    base = board_recording(tmp_path / "base", [], all_timed=False)
    new = board_recording(tmp_path / "new", ["200 0 0 timed"])
    fpprof("diff", base, new, "--worst-threshold=50", status=4)
    fpprof("diff", base, new, "--worst-threshold=100")
    assert "was not sampled" in fpprof("report", new, "--slowest=1").stderr


@pytest.mark.parametrize(
    "mode, via",
    [("halt", "usb"), ("pc", "usb"), pytest.param("halt", "openocd", marks=pytest.mark.long)],
)
def test_a_board_times_every_frame_and_profiles_the_late_one(tmp_path, mode, via):
    arguments = ["--mode", mode, "--call=frame", "--passes=8", "--reset", "--rate=max"]
    arguments += ["--slowest=1", f"--limit=frame={LATE_FRAME}", "--save", tmp_path / "run"]
    arguments += ["--format=folded"]
    result = on_board(build("worst_case.c"), "sample", *arguments, via=via, board=["--gap", 500])
    assert spread(summary(tmp_path / "run")) == [FRAME, FRAME, LATE_FRAME, LATE_FRAME]
    weights = leaves(result.stdout)
    assert weights["cleanup"] > 0.8 * weights.total()
    if via == "usb":
        assert_unharmed(result.report)


def test_a_limit_keeps_a_boards_loop_from_running_free():
    loop = ["--from=frame", "--until=frame", "--samples=20", "--rate=max", "--limit=frame=1e6"]
    result = on_board(build("worst_case.c"), "sample", *loop, board=["--gap", 500])
    assert "within --limit" in result.stderr
