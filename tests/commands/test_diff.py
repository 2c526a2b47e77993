"""The gate's rules. test_gate_*.c have the trials of its statistics."""

import json
import re

import pytest
from harness.board import on_board
from harness.chips import build_for_chip
from harness.profiles import shuffled, write_folded, write_recording
from harness.run import fpprof

EVEN = {"main;a": 2000, "main;b": 8000, "main;c": 10000}
A_SLOWER = {"main;a": 3000, "main;b": 8000, "main;c": 10000}
C_FASTER = {"main;a": 2000, "main;b": 8000, "main;c": 5000}
ALL_SLOWER = {stack: count * 11 // 10 for stack, count in EVEN.items()}


def diff(*arguments, status):
    return json.loads(fpprof("diff", *arguments, "--format", "json", status=status).stdout)


def named(result, verdict, scope="own"):
    rows = result["functions"]
    return {row["name"] for row in rows if (row["verdict"], row["scope"]) == (verdict, scope)}


def folded_pair(folder, base, new):
    return write_folded(folder / "base.folded", base), write_folded(folder / "new.folded", new)


def with_passes(path, counts):
    return write_recording(path, shuffled(counts), passes=[sum(counts.values())] * 10)


def with_sleep(path, counts):
    return write_folded(path, {**counts, "main;[sleep]": 50000 - sum(counts.values())})


def with_idle_task(path, counts):
    return write_folded(path, {**counts, "[task IDLE];spin": 50000 - sum(counts.values())})


@pytest.mark.parametrize("write", [with_passes, with_sleep, with_idle_task, write_folded])
@pytest.mark.parametrize(
    "new, status, total, regressions, faster",
    [
        (EVEN, 0, 0, set(), set()),
        (A_SLOWER, 1, 5, {"a"}, set()),
        (ALL_SLOWER, 1, 10, set(), set()),
        (C_FASTER, 0, -25, set(), {"c"}),
    ],
    ids=["unchanged", "one slower", "all slower", "one faster"],
)
def test_a_total_tells_slower_from_faster(tmp_path, write, new, status, total, regressions, faster):
    paths = write(tmp_path / "base", EVEN), write(tmp_path / "new", new)
    result = diff(*paths, *["--same-work"] * (write is write_folded), status=status)
    assert result["total"]["change_percent"] == pytest.approx(total)
    assert (result["total"]["verdict"] == "regression") == (total > 5)
    assert named(result, "regression") == regressions
    assert named(result, "faster") == faster
    costs = {row["name"]: row["new_cost_percent"] for row in result["functions"]}
    assert costs["a"] == pytest.approx(100 * new["main;a"] / 20000)


@pytest.mark.parametrize("new", [EVEN, ALL_SLOWER, C_FASTER, A_SLOWER])
def test_without_a_total_there_is_no_verdict(tmp_path, new):
    paths = folded_pair(tmp_path, EVEN, new)
    result = fpprof("diff", *paths, status=4)
    assert "no total" in result.stderr and "--from" in result.stderr
    assert not re.search("slower|faster|egression", result.stdout)
    assert bool(re.search(r"^rose .* a$", result.stdout, re.M)) == (new in (C_FASTER, A_SLOWER))
    assert diff(*paths, status=4)["samples_needed"] is None


@pytest.mark.parametrize("write", [write_folded, with_passes])
def test_a_gate_on_shares_speaks_of_shares(tmp_path, write):
    base, new = write(tmp_path / "base", EVEN), write(tmp_path / "new", C_FASTER)
    result = fpprof("diff", base, new, "--shares", status=1)
    assert "the shares of b and a rose" in result.stderr
    assert not re.search("slower|faster", result.stdout)
    assert diff(base, base, "--shares", status=0)["headline"] == "No regression in shares."


def test_counts_are_totals_only_at_one_rate(tmp_path):
    base = write_recording(tmp_path / "base", shuffled(EVEN), rate=100)
    for settings in {"rate": 50}, {"rate": 100, "seconds": 30}:
        new = write_recording(tmp_path / "new", shuffled(EVEN), **settings)
        assert "different rates" in fpprof("diff", base, new, "--same-work", status=2).stderr
    new = write_recording(tmp_path / "new", shuffled(ALL_SLOWER), rate=100)
    assert diff(base, new, "--same-work", status=1)["total"]["new"] == pytest.approx(22000)


def test_runs_in_different_phases_of_one_firmware_are_undecided(tmp_path):
    def record(name, busy, **settings):
        stacks = shuffled({f"main;{name}": busy, "main;[sleep]": 5000 - busy})
        return write_recording(tmp_path / name, stacks, **settings)

    diff(record("connect", 5000), record("stream", 5000), status=4)
    diff(record("connect", 1000, elf_id="1"), record("stream", 4000, elf_id="1"), status=4)
    diff(record("connect", 1000, elf_id="1"), record("stream", 4000, elf_id="2"), status=1)


def test_a_rise_spread_over_callees_is_found_in_their_caller(tmp_path):
    def counts(each):
        return {**{f"main;parse;f{i}": each for i in range(5)}, "main;rest": 50000 - 5 * each}

    result = diff(*folded_pair(tmp_path, counts(1000), counts(1500)), "--shares", status=1)
    assert named(result, "regression") == set()
    assert named(result, "regression", "inclusive") == {"parse"}
    assert len(named(result, "slower")) == 5
    assert "the share of parse rose" in result["headline"]


def test_recursion_counts_once(tmp_path):
    paths = folded_pair(tmp_path, {"f;f;g": 9000, "h": 9000}, {"f;f;f;f;g": 9000, "h": 9000})
    assert {row["verdict"] for row in diff(*paths, "--shares", status=0)["functions"]} == {"same"}


def test_a_new_function_is_named(tmp_path):
    result = diff(*folded_pair(tmp_path, EVEN, {**EVEN, "main;log": 1000}), "--shares", status=1)
    assert named(result, "regression") == {"log"}


@pytest.mark.parametrize(
    "new, options, status",
    [
        (A_SLOWER, ["--share-threshold", "4.5"], 0),
        (A_SLOWER, ["--share-threshold", "4"], 1),
        (ALL_SLOWER, ["--threshold", "10%"], 0),
        (ALL_SLOWER, ["--threshold", "9.9"], 1),
        (EVEN, ["--threshold", "0"], 0),
        (EVEN, ["--share-threshold", "0"], 4),
    ],
)
def test_thresholds(tmp_path, new, options, status):
    paths = with_passes(tmp_path / "base", EVEN), with_passes(tmp_path / "new", new)
    fpprof("diff", *paths, *options, status=status)


@pytest.mark.parametrize("counts", [{"a": 25, "b": 25}, {"a": 50}, {"a": 40, "[sleep]": 960}])
def test_the_number_of_samples_asked_for_is_enough_and_not_lavish(tmp_path, counts):
    options = [] if "[sleep]" in counts else ["--shares"]
    message = fpprof("diff", *folded_pair(tmp_path, counts, counts), *options, status=4).stderr
    needed = int(re.search(r"About ([\d,]+) samples", message)[1].replace(",", ""))
    for samples, status in (needed, 0), (needed / 10, 4):
        scaled = {name: count * samples / sum(counts.values()) for name, count in counts.items()}
        fpprof("diff", *folded_pair(tmp_path, scaled, scaled), *options, status=status)


def test_a_large_gain_is_announced_and_needs_few_samples(tmp_path):
    base = {"main;divide": 50, "main;sort": 5, "[sleep]": 45}
    result = diff(*folded_pair(tmp_path, base, {"main;sort": 5, "[sleep]": 95}), status=0)
    assert "total fell by 90.9%" in result["headline"]


def test_a_large_gain_passes_and_lists_what_got_slower(tmp_path):
    base = {"main;divide": 1000, "main;sort": 100, "[sleep]": 900}
    new = {"main;sort": 100 + 66, "[sleep]": 1834}
    assert named(diff(*folded_pair(tmp_path, base, new), status=0), "slower") == {"sort"}


@pytest.mark.parametrize("base, new", [({}, EVEN), (EVEN, {}), ({}, {})])
def test_an_empty_side_is_undecided(tmp_path, base, new):
    paths = folded_pair(tmp_path, base, new)
    outputs = [word for end in ("svg", "json", "md") for word in ("-o", tmp_path / f"out.{end}")]
    assert "no samples" in fpprof("diff", *paths, *outputs, status=4).stderr
    assert json.loads((tmp_path / "out.json").read_text())["outcome"] == "undecided"


def test_firmware_that_stops_sleeping_regresses(tmp_path):
    diff(*folded_pair(tmp_path, {"a": 5000, "[sleep]": 5000}, {"a": 10000}), status=1)
    diff(*folded_pair(tmp_path, {"[sleep]": 10000}, {"a": 5000, "[sleep]": 5000}), status=1)


def test_a_target_that_cannot_see_sleep_gives_no_load(tmp_path):
    base = write_recording(tmp_path / "base", shuffled({"a": 5000, "[sleep]": 5000}))
    new = write_recording(tmp_path / "new", shuffled({"a": 5000, "b": 5000}), sleep_visible=False)
    assert diff(base, new, status=4)["total"] is None


def test_the_spread_between_runs_counts(tmp_path):
    def options(base_shares, new_shares):
        yield "--shares"
        for side, shares in ("base", base_shares), ("new", new_shares):
            for share in shares:
                counts = {"a": 200 * share, "b": 200 * (100 - share)}
                yield from (f"--{side}", write_folded(tmp_path / f"{side}{share}", counts))

    diff(*options([10, 16, 22], [14, 20, 26]), status=4)
    diff(*options([15.9, 16, 16.1], [19.9, 20, 20.1]), status=1)


def test_a_burst_counts_as_one_sample(tmp_path):
    def record(name, share, burst):
        stacks = shuffled({"a": share, "b": 100 - share})
        events = [stack for stack in stacks for _ in range(20)] * 8
        return write_recording(tmp_path / name, events, burst=burst, mode="pc")

    diff(record("base", 10, 1), record("new", 13, 1), "--shares", status=1)
    diff(record("base", 10, 20), record("new", 13, 20), "--shares", status=4)


@pytest.mark.parametrize("start_to_exit, status", [(False, 4), (True, 1)])
def test_phases_matter_unless_the_run_covers_them_all(tmp_path, start_to_exit, status):
    def record(name, count):
        events = ["a"] * count + ["b"] * (10000 - count)
        return write_recording(tmp_path / name, events, start_to_exit=start_to_exit)

    diff(record("base", 4000), record("new", 5000), "--shares", status=status)


@pytest.mark.parametrize("passes", [1, 3, 12])
def test_phases_inside_a_pass_do_not_matter(tmp_path, passes):
    events = (["a"] * (6000 // passes) + ["b"] * (6000 // passes) + [1000]) * passes
    path = write_recording(tmp_path / "run", events)
    diff(path, path, status=0)


@pytest.mark.parametrize("unit, status", [("cycles", 4), ("instructions", 1)])
def test_uneven_passes_are_noise_unless_they_repeat(tmp_path, unit, status):
    def record(name, scale):
        costs = [scale * cost for cost in (10, 30, 20, 50, 10, 40)]
        return write_recording(tmp_path / name, shuffled(EVEN), passes=costs, unit=unit)

    result = fpprof("diff", record("base", 10), record("new", 11), status=status)
    assert ("passes a side" in result.stderr) == (status == 4)


@pytest.mark.parametrize(
    "settings, cause",
    [
        ({"mode": "pc"}, "different modes"),
        ({"mode": "trace"}, "different units"),
        ({"unit": "instructions"}, "different units"),
        ({"passes": [100]}, "different passes"),
        ({"unwind": "fp"}, "different unwind methods"),
    ],
)
def test_unlike_runs_are_refused(tmp_path, settings, cause):
    base = write_recording(tmp_path / "base", ["a"], unwind="auto")
    new = write_recording(tmp_path / "new", ["a"], **settings)
    for sides in [base, new], ["--base", base, "--base", new, "--new", base]:
        assert cause in fpprof("diff", *sides, status=2).stderr


def test_the_core_and_the_place_of_interrupts_are_stored(tmp_path):
    elf = build_for_chip("two_cores.c", "rp2040")
    paths = [tmp_path / "0", tmp_path / "1"]
    for core, path in enumerate(paths):
        options = ["--core", core, "--samples", 3, "--interrupts", "nested", "--save", path]
        on_board(elf, "sample", *options, board=["--chip", "rp2040"])
        fpprof("report", path, "--stats", tmp_path / "stats")
        stats = json.loads((tmp_path / "stats").read_text())
        assert (stats["cores"], stats["interrupts"]) == (str(core), "nested")
    assert "different cores" in fpprof("diff", *paths, status=2).stderr


@pytest.mark.parametrize("setting", ["counter", "task_variable"])
def test_unlike_traces_are_refused(tmp_path, setting):
    base = write_recording(tmp_path / "base", ["a"], mode="trace", **{setting: "auto"})
    new = write_recording(tmp_path / "new", ["a"], mode="trace", **{setting: "given"})
    assert f"different {setting.replace('_', ' ')}s" in fpprof("diff", base, new, status=2).stderr


def test_one_core_is_not_compared_with_several(tmp_path):
    paths = folded_pair(tmp_path, {"a": 9}, {"[core 0];a": 9, "[core 1];b": 9})
    assert "different cores" in fpprof("diff", *paths, status=2).stderr


def test_nested_handlers_meet_those_at_the_root(tmp_path):
    base = with_passes(tmp_path / "base", {"main;f": 7000, "[interrupt];tick": 3000})
    new = with_passes(tmp_path / "new", {"main;f": 7000, "main;f;[interrupt];tick": 3000})
    assert {row["verdict"] for row in diff(base, new, status=0)["functions"]} == {"same"}
    assert "f;[interrupt]" in fpprof("diff", new, new, "--format", "folded").stdout


def test_a_repeat_of_an_emulated_run_counts_once(tmp_path):
    def record(name, seed):
        stacks = shuffled({"a": 50, "b": 50}, seed)
        return write_recording(tmp_path / name, stacks, unit="instructions", elf_id="1")

    runs = [f"--base={record(name, seed)}" for name, seed in (("x", 1), ("y", 1), ("z", 2))]
    assert diff(*runs, "--new", tmp_path / "x", status=4)["base"]["samples"] == 200


def test_build_specific_suffixes_are_no_change(tmp_path):
    base = {"f.constprop.0": 9000, "g.llvm.123": 9000, "_ZN1a1b17h0123456789abcdefE": 9000}
    new = {"f": 9000, "g.llvm.456": 9000, "_ZN1a1b17hfedcba9876543210E": 9000}
    result = diff(*folded_pair(tmp_path, base, new), "--shares", status=0)
    assert named(result, "same") == {"f", "g", "a::b"}


def test_folded_output_has_both_counts(tmp_path):
    paths = folded_pair(tmp_path, {"m;old": 2, "m;a": 1}, {"m;a": 3, "m;new": 0.5})
    result = fpprof("diff", *paths, "--format", "folded", status=4)
    assert result.stdout == "m;a 1 3\nm;new 0 0.5\nm;old 2 0\n"


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ([], "one base and one new"),
        (["p"], "one base and one new"),
        (["p", "p", "p"], "one base and one new"),
        (["--base", "p", "p", "--new", "p"], "one base and one new"),
        (["-", "-"], "only one run"),
        (["p", "missing"], "cannot read missing"),
        (["p", "p", "--threshold", "-1"], "--threshold cannot be"),
        (["p", "p", "--share-threshold", "nan"], "--share-threshold cannot be"),
        (["p", "p", "--shares", "--same-work"], "choose one"),
        (["p", "p", "--format", "pprof"], "--format cannot be"),
        (["p", "p", "--format", "folded", "-o", "p"], "both an input and an output"),
    ],
)
def test_wrong_usage(tmp_path, arguments, cause):
    (tmp_path / "p").write_text("a 1\n")
    assert cause in fpprof("diff", *arguments, status=2, cwd=tmp_path, input="a 1\n").stderr
    assert (tmp_path / "p").read_text() == "a 1\n"
