"""--focus, --ignore, --hide, --no-idle, --time and --callers."""

import json
import random
import re
from collections import Counter

import pytest
from harness.board import on_board, true_stacks
from harness.counts import count, function_rows
from harness.firmware import build, build_for_qemu, source_file
from harness.profiles import HOSTILE_NAMES, shuffled, write_folded, write_recording
from harness.remote import MACHINE
from harness.run import fpprof, parse_folded, run

STACKS = {
    "main;parse;memcpy": 30,
    "main;send;memcpy": 10,
    "main;send;memcpy;check": 5,
    "main;send": 15,
    "[interrupt];uart;memcpy": 5,
    "[truncated];check": 5,
    "main;wait;[sleep]": 130,
}


@pytest.fixture
def recording(tmp_path):
    return write_recording(tmp_path / "run.fpprof", shuffled(STACKS))


def report(*arguments, **options):
    return parse_folded(fpprof("report", *arguments, **options).stdout)


def tables(*arguments):
    return json.loads(fpprof("report", *arguments, "--format", "json").stdout)


def filtered(stacks, focus=None, ignore=None, hide=None):
    """What pprof's manual says of its three options."""
    kept = Counter()
    for stack, weight in stacks.items():
        def has(pattern):
            return any(re.search(pattern, name) for name in stack)

        if (not focus or has(focus)) and not (ignore and has(ignore)):
            shown = tuple(name for name in stack if not (hide and re.search(hide, name)))
            kept[shown or ("[hidden]",)] += weight
    return kept


@pytest.mark.parametrize("seed", range(8))
def test_patterns_keep_what_their_definitions_say(seed, tmp_path):
    draw = random.Random(seed)
    names = [first + second for first in "abcd" for second in "xyz"]
    stacks = Counter(";".join(draw.choices(names, k=draw.randint(1, 4))) for _ in range(300))
    patterns = {
        kind: draw.choice(["^a", "z$", "bx|cy", "[cd]x"])
        for bit, kind in enumerate(["focus", "hide"])
        if seed >> bit & 1
    } | ({"ignore": "dy|by"} if seed & 4 else {})
    options = [f"--{kind}={pattern}" for kind, pattern in patterns.items()]
    folded = write_folded(tmp_path / "a.folded", stacks)
    expected = filtered(parse_folded(folded.read_text()), **patterns)
    assert report(folded, *options) == expected
    assert report(write_recording(tmp_path / "a", shuffled(stacks)), *options) == expected


def test_patterns_add_up_and_a_pasted_name_is_found(tmp_path):
    stacks = {"[task dsp];fir": 1, "[task ui];draw(int)": 2, "[task ui];poll": 4, "spin": 8}
    path = write_folded(tmp_path / "a", stacks)
    assert report(path, "--focus", "[task dsp]").total() == 1
    assert report(path, "--focus", "draw(int)", "--focus", "^spin$").total() == 10


def test_every_output_has_only_what_is_left(recording, tmp_path):
    endings = ["folded", "txt", "md", "json", "svg", "speedscope.json", "json.gz", "pb.gz"]
    outputs = [f"--output={tmp_path}/out.{ending}" for ending in endings]
    fpprof("report", recording, "--focus=mem", "--ignore=^ua", "--hide=^se", *outputs)
    for ending in endings:
        text = run(["gzip", "-cdf", tmp_path / f"out.{ending}"], errors="replace").stdout
        assert "parse" in text and not re.search("uart|send", text), ending


@pytest.mark.parametrize(
    "option, kept",
    [("--no-idle", 70), ("--focus=memcpy", 50), ("--ignore=main", 10), ("--hide=sleep|trunc", 200)],
)
def test_the_run_and_a_functions_time_stay_as_they_were(recording, tmp_path, option, kept):
    whole, part = tables(recording), tables(recording, option, "--stats", tmp_path / "stats")
    assert part["run"] == {**whole["run"], "filter": option.replace("=", " "), "kept": kept}
    assert part["run"] == json.loads((tmp_path / "stats").read_text())
    assert part["run"]["cpu_load_percent"] == pytest.approx(35)
    for row in part["functions"]:
        assert row["self_seconds"] == pytest.approx(row["self"] / 1000)
        assert row["self_percent"] == pytest.approx(100 * row["self"] / kept)


def test_no_idle_keeps_the_handlers_that_interrupt_idle_time(tmp_path):
    stacks = {"[task IDLE];nap": 1, "main;spin;now": 2, "main;spin;[interrupt];tick": 4, "main": 8}
    path = write_recording(tmp_path / "a", shuffled(stacks))
    assert report(path, "--no-idle", "--idle", "spin").total() == 12
    assert "CPU load 80.0%; --no-idle keeps 12 (80.0%)" in fpprof(
        "report", path, "--no-idle", "--idle=spin", "--format=table"
    ).stdout


def test_a_waiting_tasks_share_is_still_of_the_time(tmp_path):
    stacks = {"[task a];work": 10, "[task b];take;[waiting]": 8, "[task b];poll;[ready]": 2}
    path = write_recording(tmp_path / "a", shuffled(stacks), wall=True)
    rows = {row["name"]: row for row in tables(path, "--focus", "[waiting]")["functions"]}
    assert rows["take"]["total_percent"] == 80 and set(rows) == {"take", "[waiting]"}


@pytest.mark.parametrize(
    "span, first, last",
    [("6s..8s", 6000, 7999), ("..1500ms", 1, 1499), ("9.5..", 9500, 10000), ("0..1m", 1, 10000)],
)
def test_a_span_has_the_samples_and_the_load_of_its_time(span, first, last, tmp_path):
    def stack_at(ms):
        return "[sleep]" if ms < 6000 and ms % 2 else f"main;tenth{ms // 100}"

    path = write_recording(tmp_path / "a", map(stack_at, range(1, 10001)))
    expected = Counter(tuple(stack_at(ms).split(";")) for ms in range(first, last + 1))
    assert report(path, "--time", span) == expected
    summary = tables(path, "--time", span, "--no-idle")["run"]
    busy = expected.total() - expected[("[sleep]",)]
    assert (summary["samples"], summary["kept"]) == (expected.total(), busy)
    assert summary["cpu_load_percent"] == pytest.approx(100 * busy / expected.total())
    assert summary["seconds"] == pytest.approx(expected.total() / 1000, abs=0.0011)


def test_a_span_has_its_own_passes(tmp_path):
    events = [event for cost in (10, 20, 90, 40) for event in ["step"] * 10 + [cost]]
    summary = tables(write_recording(tmp_path / "a", events), "--time", "15ms..35ms")["run"]
    assert (summary["passes"], summary["pass_cost"], summary["pass_max"]) == (2, 55, 90)


@pytest.mark.parametrize(
    "option, status, message",
    [
        ("--focus=(", 2, "needs a regular expression"),
        ("--focus=memcyp", 4, "matches no frame"),
        ("--ignore=.", 4, "no sample is left"),
        ("--callers=memcyp", 4, "did you mean 'memcpy'"),
        ("--time=5s..", 4, "the last is at 0.2 s"),
        ("--time=8s..6s", 2, "is empty"),
        *((f"--time={span}", 2, "cannot be") for span in ["6s", "s..", "-1..2", "1...2", "nan.."]),
    ],
)
def test_a_filter_that_cannot_work_replaces_no_file(recording, tmp_path, option, status, message):
    old = tmp_path / "old.txt"
    old.write_text("old")
    result = fpprof("report", recording, option, "-o", old, status=status)
    assert message in result.stderr and "hint: " in result.stderr and old.read_text() == "old"


def test_a_folded_file_has_no_times(recording, tmp_path):
    folded = write_folded(tmp_path / "a", STACKS)
    for inputs in [folded], [recording, folded]:
        assert "needs times" in fpprof("report", *inputs, "--time=..1s", status=2).stderr


def neighbours(document, side, column="total"):
    return {row["name"]: row[column] for row in document[side]}


def test_callers_and_callees(recording):
    document = tables(recording, "--callers", "memcpy")
    assert neighbours(document, "callers") == {"parse": 30, "send": 15, "uart": 5}
    assert neighbours(document, "callers", "percent") == {"parse": 60, "send": 30, "uart": 10}
    assert neighbours(document, "callees", "percent_of_all") == {"[self]": 22.5, "check": 2.5}
    text = fpprof("report", recording, "--callers", "memcpy", "--top", 1).stdout
    assert re.search(r"60.0% +15.0% +30 +parse", text) and "send" not in text
    assert report(recording, "--callers=memcpy", "--format=folded").total() == 50
    hidden = tables(recording, "--callers", "memcpy", "--hide", "parse|send")
    assert neighbours(hidden, "callers") == {"main": 45, "uart": 5}


def test_recursion_counts_once(tmp_path):
    path = write_folded(tmp_path / "a", {"main;walk;walk;walk": 3, "main;walk;visit;walk;visit": 2})
    document = tables(path, "--callers", "walk")
    assert neighbours(document, "callers") == {"main": 5, "visit": 2}
    assert neighbours(document, "callees") == {"[self]": 3, "visit": 2}


@pytest.mark.parametrize(
    "typed, callers",
    [("read", "a"), ("Uart::read", "b"), ("Iter::next", "c"), ("next", "cd"), ("write", "e"),
     ("fmt::write", "f"), ("blink", "g"), *((name, "h") for name in HOSTILE_NAMES[:2])],
)
def test_a_function_goes_by_the_name_that_a_table_shows(typed, callers, tmp_path):
    names = [
        "read",
        "hal::Uart<3>::read",
        "<core::slice::iter::Iter<T> as core::iter::Iterator>::next",
        "app::Ring::next",
        "app::write",
        "core::fmt::write",
        "app::__blink_task::{{closure}}",
    ]
    stacks = {f"{caller};{name}": 1 for caller, name in zip("abcdefg", names)}
    path = write_folded(tmp_path / "a", stacks | {f"h;{name}": 1 for name in HOSTILE_NAMES[:2]})
    assert set(neighbours(tables(path, "--callers", typed), "callers")) == set(callers)


CALLS = """
volatile int sink;
#define FUNCTION(name, body) __attribute__((noipa)) void name(void) { body; sink = 0; }
FUNCTION(copy, )
FUNCTION(twice, copy(); copy())
FUNCTION(once, copy())
FUNCTION(step, twice(); once())
int main(void) { for (;;) step(); }
"""


def test_a_count_keeps_its_calls(tmp_path):
    path, elf = tmp_path / "run", build_for_qemu(source_file(CALLS), MACHINE)
    options = ["--from=step", "--until=step", "--passes=10", "--format=json", "--save", path]
    live = function_rows(count(elf, *options, "--ignore=once", "--hide=copy").stdout)
    whole = function_rows(fpprof("report", path, "--format=json").stdout)
    assert live["twice"]["calls"] == 10 and live["twice"]["self"] == whole["twice"]["total"]
    assert live["twice"]["self_per_pass"] == pytest.approx(whole["twice"]["total"] / 10)
    callers = tables(path, "--callers=copy")
    assert neighbours(callers, "callers", "calls") == {"twice": 20, "once": 10}
    summary = tables(path)["run"]
    half = tables(path, "--time", f"{summary['seconds'] / 2}..")["run"]
    assert 0 < half["passes"] < 10 and half["samples"] == half["passes"] * summary["pass_cost"]
    lines = json.loads(
        fpprof("annotate", path, "copy", "--elf", elf, "--focus=once", "--format=json").stdout
    )
    assert {row["self"] for row in lines["instructions"]} - {0} == {10}


@pytest.mark.parametrize("command, focus, status", [("sample", "twice", 0), ("top", "nothing", 4)])
def test_a_recording_loses_no_sample_to_a_filter(command, focus, status, tmp_path):
    options = ["--samples=30", "--rate=max", "--format=folded", "--save", tmp_path / "run"]
    result = on_board(build(source_file(CALLS)), command, *options, "--focus", focus, status=status)
    truth = true_stacks(result.report)
    assert report(tmp_path / "run") == truth and truth.total() == 30
    assert parse_folded(result.stdout) == filtered(truth, focus)


def test_a_pattern_that_matches_only_in_another_part_of_the_run_is_not_called_a_slip(tmp_path):
    path = write_recording(tmp_path / "a", ["early"] * 10 + [10] + ["late"] * 10 + [90])
    text = fpprof("report", path, "--time=15ms..", "--focus=early", status=4).stderr
    assert "matches no frame" not in text and "no sample is left after" in text
    assert "matches no frame" in fpprof("report", path, "--time=15ms..", "--ignore=erly").stderr
